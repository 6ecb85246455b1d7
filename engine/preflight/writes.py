"""The writes that the duties make, as admission sees them, and dry runs of those that have a safe one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from engine.apis.kind import Kind
from engine.apis.kinds import CSRS, FAMILIES
from engine.apis.meta import read
from engine.clients.kube import ApiError, Raw, ignoring
from engine.errors import Unreachable
from engine.preflight.permissions import Permission, account_for
from engine.preflight.survey import Survey, has_status
from projections.findings.rules.machinelog.write_refused import POLICY_DENIES, WEBHOOK_DENIES, WEBHOOK_IS_DOWN
from statecharts.model.selectors import Selector

OPERATIONS = {"create": "CREATE", "patch": "UPDATE", "update": "UPDATE", "delete": "DELETE"}
NAME = "machinelog-preflight"
# With the prefix of those that we write, which the policies on mirrors guard.
ANNOTATION = f"machine.openshift.io/{NAME}"
REFUSALS = {"down": WEBHOOK_IS_DOWN, "webhook": WEBHOOK_DENIES, "policy": POLICY_DENIES}
NAMESPACE_LABEL = "kubernetes.io/metadata.name"


@dataclass
class Writes:
    needed: list[Permission]
    labels: dict[str, dict[str, str] | None]  # by namespace
    admitted: set[Permission] = field(default_factory=set)
    # The evidence, by a key of REFUSALS and the name of the webhook or policy.
    refusals: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def matching(self, rules: list[Raw] | None, *scopes: Raw) -> list[Permission]:
        """`scopes` may hold a namespaceSelector. Versions are ignored, as under matchPolicy Equivalent."""
        selectors = [read(scope.get("namespaceSelector"), Selector, "selector") for scope in scopes]
        return [
            write
            for write in self.needed
            if any(_covers(rule, write) for rule in rules or ())
            if not (where := write.namespace)
            or all(_may_select(selector, where, self.labels[where]) for selector in selectors)
        ]


async def try_writes(survey: Survey) -> Writes:
    needed = [write for write in survey.needed if write.verb in OPERATIONS]
    writes = Writes([write for write in needed if not write.resource.endswith("/finalizers")], {})
    for namespace in {write.namespace for write in needed} - {""}:
        writes.labels[namespace] = await _labels(survey, namespace)
    kinds = {(kind.group, kind.plural): kind for kind in survey.objects if kind is not CSRS}
    for write in writes.needed:
        if kind := kinds.get((write.group, write.resource.partition("/")[0])):
            outcomes = [await _try(survey, writes, write, *sent) for sent in _requests(survey, kind, write)]
            if outcomes and all(outcomes):
                writes.admitted.add(write)
    return writes


def ask_to_admit(survey: Survey) -> list[str]:
    """An administrator who runs the check is not who will write."""
    if survey.user.startswith("system:serviceaccount:"):
        return [f"Ask its owner to admit the writes of {survey.user}."]
    account = account_for(survey.duties)
    return [
        f"Ask its owner to admit the writes of machinelog's service account, {account}.",
        f"This dry run was made as {survey.who}. To make it as that account, add --as {account}",
    ]


def _covers(rule: Raw, write: Permission) -> bool:
    plural, _, subresource = write.resource.partition("/")
    resources = {write.resource, f"{plural}/*", "*/*", f"*/{subresource}" if subresource else "*"}
    offered = {"apiGroups": {write.group, "*"}, "operations": {OPERATIONS[write.verb], "*"}}
    return not resources.isdisjoint(rule.get("resources") or ()) and all(
        not values.isdisjoint(rule.get(key) or ()) for key, values in offered.items()
    )


async def _labels(survey: Survey, namespace: str) -> dict[str, str] | None:
    with ignoring(403):
        if found := await survey.kube.get(f"/api/v1/namespaces/{namespace}"):
            return dict(found["metadata"].get("labels", {}))
    return None


def _may_select(selector: Selector, namespace: str, labels: dict[str, str] | None) -> bool:
    """Of a namespace that could not be read, only the label with its name is known."""
    if labels is not None:
        return selector.matches(labels)
    return selector.match_labels.get(NAMESPACE_LABEL, namespace) == namespace and all(
        term.holds({NAMESPACE_LABEL: namespace})
        for term in selector.match_expressions
        if term.key == NAMESPACE_LABEL
    )


def _requests(survey: Survey, kind: Kind, write: Permission) -> Iterator[tuple[str, str, Raw]]:
    """None is a DELETE, whose dryRun the API server ignores if it is given in the wrong place."""
    living = [raw for raw in survey.objects[kind] if not raw["metadata"].get("deletionTimestamp")]
    version, subresource = survey.versions[kind], write.resource.partition("/")[2]

    def path(raw: Raw) -> str:
        return kind.path(survey.namespaces, raw["metadata"]["name"], version)

    if not living or write.verb == "delete":
        return
    if subresource:
        yield "PATCH", f"{path(living[0])}/{subresource}", {}
    elif write.verb == "create":
        spec = {k: v for k, v in living[0].get("spec", {}).items() if k not in ("providerID", "instanceID")}
        metadata = {"name": NAME, "labels": living[0]["metadata"].get("labels", {})}
        body = {"apiVersion": version, "kind": kind.manifest_kind, "metadata": metadata, "spec": spec}
        yield "POST", kind.path(survey.namespaces, api_version=version), body
    else:
        mirrors = {view.mirror.uid for view in survey.machines_and_sets if view.mirror}
        is_mirrored = any(kind in family for family in FAMILIES.values())
        samples = {is_mirrored and raw["metadata"]["uid"] in mirrors: raw for raw in living}
        for is_mirror, raw in samples.items():
            if survey.has("sync") or not is_mirror:
                yield "PATCH", path(raw), {"metadata": {"annotations": {ANNOTATION: ""}}}


async def _try(survey: Survey, writes: Writes, write: Permission, method: str, path: str, body: Raw) -> bool:
    try:
        await survey.subject.request(method, path, body, {"dryRun": "All"})
    except (ApiError, Unreachable) as error:
        for by, pattern in REFUSALS.items():
            if found := pattern.search(str(error)):
                words = f"Dry run of {write}: {str(error)[found.start() :]}"
                writes.refusals.setdefault((by, found[1]), []).append(words)
                return False
        if not (has_status(error, 403) and " cannot " in str(error)):  # RBAC
            survey.skip(f"the admission of {write}", error)
        return False
    return True
