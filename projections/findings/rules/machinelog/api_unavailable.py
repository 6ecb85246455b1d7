"""Listing a kind has failed four times in a row, or listing instances three times.

The finding gives the kinds, the error, and what waits meanwhile. `preflight` reports it when EC2 cannot be
reached, a kind cannot be listed, or the Service of a conversion webhook that it needs has no endpoint.

Confirm: For refused credentials or EC2, run `machinelog preflight`. Otherwise look at the ClusterOperator
`kube-apiserver`, or at the Deployments in `openshift-cluster-api` if only the Cluster API's kinds fail.

Fix: Grant `list` and `watch`, repair the API server, or start the controllers that serve the conversion
webhook. For EC2, check the region, the proxy and the route. machinelog keeps trying.
"""

from projections.findings import commands, subjects
from projections.findings.rule import Problem, Problems, Rule
from projections.wording import sentence, some
from statecharts.model.aws import REFUSED_CREDENTIALS
from statecharts.model.records import SourceChanged
from statecharts.state.fleet import Fleet
from statecharts.state.sources import CAPI_KINDS

RULE = Rule("APIUnavailable", __doc__)


@RULE.check(subjects.whole_fleet("API"))
def listing_fails(fleet: Fleet, context: subjects.Context) -> Problems:
    groups: dict[tuple[bool, str], list[SourceChanged]] = {}
    for kind, scopes in sorted(fleet.sources.items()):
        is_ec2 = kind == "Instance"
        for source in scopes.values():
            if source.code and not (is_ec2 and source.code in REFUSED_CREDENTIALS):
                code = "Http500" if source.code == "Http429" else source.code
                groups.setdefault((is_ec2, code), []).append(source)
    for (is_ec2, _), sources in groups.items():
        yield _ec2_is_unavailable(sources) if is_ec2 else _kinds_are_unavailable(fleet, sources)


def _kinds_are_unavailable(fleet: Fleet, sources: list[SourceChanged]) -> Problem:
    first, kinds = sources[0], [source.kind for source in sources]
    if not fleet.can_decide:
        effect = "machinelog decides nothing meanwhile"
    elif set(kinds) <= set(CAPI_KINDS):
        effect = "Objects of the Cluster API and their mirrors wait. Other Machines are not affected"
    else:
        effect = "Only what depends on those kinds waits"
    if first.code in ("Http401", "Http403"):
        confirm = commands.machinelog("preflight")
        needed = "valid credentials, and the permission to list and watch those kinds"
        fix = [f"Give machinelog's account {needed}."]
    elif set(kinds) <= set(CAPI_KINDS):
        confirm = commands.oc("-n", "openshift-cluster-api", "get", "deployments,endpointslices")
        fix = [
            "The likely cause is a conversion webhook that is down. The Cluster API's controllers serve it.",
            "Start them again. They must run until every object is stored in the newest version.",
        ]
    else:
        confirm = commands.oc("get", "clusteroperator", "kube-apiserver")
        fix = ["Repair the API server."]
    return Problem(
        name=kinds[0],
        related=kinds,
        headline=f"machinelog cannot list {some(kinds, 6)}",
        cause=sentence(first.reason),
        evidence=[effect],
        confirm=[confirm],
        fix=fix,
    )


def _ec2_is_unavailable(sources: list[SourceChanged]) -> Problem:
    return Problem(
        name="EC2",
        headline=f"machinelog cannot list instances in {some([source.scope for source in sources])}",
        cause=sentence(sources[0].reason),
        evidence=["No instance is taken for lost meanwhile"],
        confirm=[commands.machinelog("preflight")],
        fix=["Check the region, the proxy and the route to the EC2 endpoint. machinelog keeps trying."],
    )
