"""Labels, annotations and lifecycle hooks, both ways."""

import re
from collections.abc import Container, Iterator

from msgspec.structs import astuple

from engine.apis.meta import Raw, read
from statecharts.model import names
from statecharts.model.selectors import Selector
from statecharts.model.views import Hook

Labels = dict[str, str]

# Each says something of one object only.
PRIVATE = {
    "kubectl.kubernetes.io/last-applied-configuration",
    names.PAUSED_ANNOTATION,
    names.LAUNCH_ANNOTATION,
    names.ADDRESS_ANNOTATION,
    names.DRAINED_ANNOTATION,
    names.PROPAGATED_ANNOTATION,
    names.INSTANCE_STATE_ANNOTATION,
}
OBSERVED = {names.INSTANCE_TYPE_LABEL, names.REGION_LABEL, names.ZONE_LABEL}  # published from EC2
RENAMED = {
    names.DELETE_ANNOTATIONS[0]: names.CAPI_DELETE_ANNOTATION,
    names.SKIP_DRAIN_ANNOTATION: names.CAPI_SKIP_DRAIN_ANNOTATION,
}
HOOK_NAME = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_.]{1,61}[A-Za-z0-9]")


def labels_to_capi(labels: Labels) -> Labels:
    roles = {names.NODE_ROLE_PREFIX + labels[key]: "" for key in names.ROLE_LABELS if labels.get(key)}
    return {key: value for key, value in labels.items() if key not in names.ROLE_LABELS} | roles


def labels_to_mapi(labels: Labels) -> Labels:
    """Of several roles the first counts, and the others stay as they are."""
    kept = without_capi(labels)
    if role := min((key for key in kept if key.startswith(names.NODE_ROLE_PREFIX)), default=""):
        del kept[role]
        kept |= dict.fromkeys(names.ROLE_LABELS, role.removeprefix(names.NODE_ROLE_PREFIX))
    return kept


def annotations_to_capi(annotations: Labels) -> Labels:
    return {RENAMED.get(key, key): value for key, value in annotations.items() if key not in PRIVATE}


def annotations_to_mapi(annotations: Labels) -> Labels:
    # The Cluster API heeds a mark whatever its value, and the Machine API only if it has one.
    marks = {ours: annotations[theirs] or "true" for ours, theirs in RENAMED.items() if theirs in annotations}
    return without_capi(annotations) | marks


def without_capi(given: Labels) -> Labels:
    return {key: given[key] for key in given if "cluster.x-k8s.io/" not in key and key not in PRIVATE}


def without_observed(labels: Labels) -> Labels:
    return {key: value for key, value in labels.items() if key not in OBSERVED}


def hooks_to_capi(hooks: Raw) -> Labels:
    return {
        prefix + hook["name"]: hook.get("owner", "")
        for stage, prefix in names.CAPI_HOOK_PREFIXES.items()
        for hook in hooks.get(stage, ())
    }


def unfit_hooks(hooks: Raw, path: str) -> Iterator[str]:
    for stage in names.CAPI_HOOK_PREFIXES:
        for number, hook in enumerate(hooks.get(stage, ())):
            if not HOOK_NAME.fullmatch(hook["name"]):
                yield f"{path}.{stage}[{number}].name: cannot be part of an annotation's key"


def hooks_in(annotations: Labels, stage: str) -> tuple[Hook, ...]:
    """The Cluster API takes the prefix alone for a hook too."""
    prefix = names.CAPI_HOOK_PREFIXES[stage].removesuffix("/")
    keys = (key for key in annotations if key.startswith(prefix))
    hooks = (Hook(key.removeprefix(prefix).removeprefix("/"), annotations[key]) for key in keys)
    return tuple(sorted(hooks, key=astuple))


def hooks_to_mapi(annotations: Labels) -> Raw:
    """The Machine API wants three characters of an owner too."""
    hooks: Raw = {}
    for stage in names.CAPI_HOOK_PREFIXES:
        for hook in hooks_in(annotations, stage):
            owner = hook.owner if len(hook.owner) > 2 else "ClusterAPI"
            hooks.setdefault(stage, []).append({"name": hook.name, "owner": owner})
    return hooks


def unfit_hook_annotations(annotations: Labels, path: str) -> Iterator[str]:
    for stage, prefix in names.CAPI_HOOK_PREFIXES.items():
        for hook in hooks_in(annotations, stage):
            if not HOOK_NAME.fullmatch(hook.name):
                yield f"{path}.{prefix}{hook.name}: a hook's name needs three characters"


def mismatches(selector: Raw, labels: Labels, node_labels: Container[str] = ()) -> Iterator[str]:
    """No webhook may be there to refuse a set that cannot select its own Machines."""
    wanted = read(selector, Selector, "spec.selector")
    for key, value in wanted.match_labels.items():
        if labels.get(key) != value:
            given = repr(labels[key]) if key in labels else "no value"
            if key in node_labels:
                given += ", from spec.template.spec.metadata.labels"
            yield f"spec.selector: wants the label {key} as {value!r}, and the template gives it {given}"
    for term in wanted.match_expressions:
        if not term.holds(labels):
            yield f"spec.selector: the converted template's labels do not match {term}"
