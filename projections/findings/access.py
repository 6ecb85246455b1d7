"""An API that cannot be read, credentials that AWS refuses, and webhooks or policies that refuse our writes.

Each is one cause that may hold up many objects, so each is one finding.
"""

import re
from collections.abc import Iterator

from projections.findings import commands
from projections.findings.blocked import KINDS
from projections.findings.finding import Finding, Keyed
from projections.requests import request
from projections.wording import sentence, some
from statecharts.model.aws import REFUSED_CREDENTIALS
from statecharts.model.records import SourceChanged
from statecharts.state.entities import Entity
from statecharts.state.fleet import Fleet
from statecharts.state.sources import CAPI_KINDS

# As the API server words them.
WEBHOOK_IS_DOWN = re.compile(r'failed calling webhook "([\w.-]+)"')
WEBHOOK_DENIES = re.compile(r'admission webhook "([\w.-]+)" denied')
POLICY_DENIES = re.compile(r"ValidatingAdmissionPolicy '([\w.-]+)'")
CONFIGURATIONS = "mutatingwebhookconfigurations,validatingwebhookconfigurations"


def of_sources(fleet: Fleet) -> Iterator[Keyed]:
    groups: dict[tuple[bool, str], list[SourceChanged]] = {}
    for source in (each for _, scopes in sorted(fleet.sources.items()) for each in scopes.values()):
        if source.kind == "Instance" and source.code in REFUSED_CREDENTIALS:
            if fleet.reads_secrets or source.code != "NoCredentials":  # watching works without any
                yield _credentials(source.scope, source.code, source.reason, "List the cluster's instances")
        elif source.code:
            code = "Http500" if source.code == "Http429" else source.code
            groups.setdefault((source.kind == "Instance", code), []).append(source)
    for (is_ec2, _), sources in groups.items():
        yield None, _ec2_is_unavailable(sources) if is_ec2 else _kinds_are_unavailable(fleet, sources)


def of_entity(fleet: Fleet, entity: Entity) -> Iterator[Keyed]:
    failing = [(request(each.effect), each.error_code, each.error) for each in entity.requests.values()]
    for action, code, error in [*failing, ("Update its status", "", entity.publish_error)]:
        is_reported = any(each.code == code for each in fleet.sources.get("Instance", {}).values())
        if (
            code in REFUSED_CREDENTIALS and not is_reported and not code.startswith("Secret")
        ):  # its own finding
            key, finding = _credentials(entity.name, code, error, action)
            finding.kind = KINDS[type(entity)]
            yield key, finding
        elif refusal := _refusal(entity, action, error):
            yield refusal
            return


def _kinds_are_unavailable(fleet: Fleet, sources: list[SourceChanged]) -> Finding:
    first, kinds = sources[0], [each.kind for each in sources]
    if not fleet.can_decide:
        effect = "machinelog decides nothing meanwhile"
    elif set(kinds) <= set(CAPI_KINDS):
        effect = "Objects of the Cluster API and their mirrors wait. Other Machines are not affected"
    else:
        effect = "Only what depends on those kinds waits"
    confirm, fix = [commands.oc("get", "clusteroperator", "kube-apiserver")], ["Repair the API server."]
    if first.code in ("Http401", "Http403"):
        confirm = ["machinelog preflight"]
        fix = [
            "Give machinelog's account valid credentials, and the permission to list and watch those kinds."
        ]
    elif set(kinds) <= set(CAPI_KINDS):
        confirm = [commands.oc("-n", "openshift-cluster-api", "get", "deployments,endpointslices")]
        fix = [
            "The likely cause is a conversion webhook that is down. The Cluster API's controllers serve it.",
            "Start them again. They must run until every object is stored in the newest version.",
        ]
    return Finding(
        code="APIUnavailable",
        kind="API",
        name=kinds[0],
        headline=f"machinelog cannot list {some(kinds, 6)}",
        cause=sentence(first.reason),
        evidence=[effect],
        confirm=confirm,
        fix=fix,
        related=kinds,
    )


def _ec2_is_unavailable(sources: list[SourceChanged]) -> Finding:
    return Finding(
        code="APIUnavailable",
        kind="API",
        name="EC2",
        headline=f"machinelog cannot list instances in {some([each.scope for each in sources])}",
        cause=sentence(sources[0].reason),
        evidence=["No instance is taken for lost meanwhile"],
        confirm=["machinelog preflight"],
        fix=["Check the region, the proxy and the route to the EC2 endpoint. machinelog keeps trying."],
    )


def _credentials(name: str, code: str, error: str, action: str) -> Keyed:
    if code == "UnauthorizedOperation":
        fix = "Allow that action in the IAM policy of these credentials."
    elif code == "RoleNotAssumed":
        fix = "Let the role's trust policy name machinelog's service account."
    elif code == "RequestExpired":
        fix = "Correct the clock of the host on which machinelog runs, or renew its temporary credentials."
    else:
        fix = "Put valid credentials in place."
    return (code, action.partition(" ")[0]), Finding(
        code="CredentialsRefused",
        kind="Credentials",
        name=name,
        headline=f"machinelog has no credentials that AWS accepts for {name}",
        cause=sentence(error),
        evidence=[f"{action}: {code}"],
        confirm=["machinelog preflight"],
        fix=[f"{fix} machinelog needs no restart."],
    )


def _refusal(entity: Entity, action: str, error: str) -> Keyed | None:
    columns = "custom-columns=KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name"
    confirm = [commands.oc("get", CONFIGURATIONS, "-o", columns), "That shows which configuration has it."]
    if found := WEBHOOK_IS_DOWN.search(error):
        headline = f"The webhook {found[1]} is down, and blocks machinelog's writes"
        fix = [
            "Start the controller that serves it.",
            "If machinelog has replaced that controller, delete the webhook's configuration instead, as "
            "docs/deploying.md shows.",
        ]
    elif found := WEBHOOK_DENIES.search(error):
        headline = f"The webhook {found[1]} refuses machinelog's writes"
        fix = ["Correct what it objects to, or exempt machinelog's service account from it."]
    elif found := POLICY_DENIES.search(error):
        headline = f"The admission policy {found[1]} refuses machinelog's writes"
        confirm = [commands.oc("get", f"validatingadmissionpolicy/{found[1]}", "-o", "yaml")]
        fix = [
            "Correct what it objects to.",
            "If it protects mirrors, add machinelog's service account to its exemptions, as "
            "docs/deploying.md shows.",
        ]
    else:
        return None
    return found[1], Finding(
        code="WriteRefused",
        kind=KINDS[type(entity)],
        name=entity.name,
        headline=headline,
        cause=sentence(error),
        evidence=[f"It blocks this for {KINDS[type(entity)]} {entity.name}: {action}"],
        confirm=confirm,
        fix=fix,
    )
