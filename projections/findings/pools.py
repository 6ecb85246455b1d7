"""PoolCountStale, NodeInSeveralPools and PoolDegraded."""

from collections.abc import Iterator

from msgspec import structs

from projections.findings import commands, drains
from projections.findings.finding import Finding, Keyed
from projections.findings.provisioning import invalid
from projections.status import pool_status
from projections.wording import counted, some
from statecharts.model.views import Counts
from statecharts.policies import pool_trust
from statecharts.state.entities import Pool
from statecharts.state.fleet import Fleet

OPERATOR = ("-n", "openshift-machine-config-operator")
MARKS = ("member", "updated", "ready", "unavailable", "degraded")
MOST_NAMED = 10


def of_fleet(fleet: Fleet) -> Iterator[Keyed]:
    for _, pool in sorted(fleet.pools_by_name.items()):
        if pool.view.set_aside:
            yield invalid("MachineConfigPool", pool.view, pool.view.set_aside)
        yield from ((None, each) for each in (_stale(fleet, pool), _degraded(fleet, pool)) if each)
    for name, pools in sorted(fleet.pool_counts.contested.items()):
        yield tuple(pools), _contested(fleet, name, pools)


def _stale(fleet: Fleet, pool: Pool) -> Finding | None:
    recorded, computed, due = (
        pool.view.recorded,
        fleet.pool_counts.counts(pool.name),
        pool_trust.stale_from(pool),
    )
    if recorded is None or due is None or (fleet.now < due and not fleet.is_dump) or fleet.pool_counts.unread:
        return None
    # A pool that we cannot see could take Nodes from this one, but never add any.
    if not pool_trust.can_trust_members(fleet) and recorded.machine_count <= computed.machine_count:
        return None
    compared = MARKS if pool_trust.can_trust_updates(fleet, pool) else ("member", "unavailable", "degraded")
    rows = zip(
        MARKS, structs.fields(Counts), structs.astuple(recorded), structs.astuple(computed), strict=True
    )
    evidence = [
        f"{field.encode_name}: recorded {said}, computed {true} "
        f"({some(pool_status.members(fleet, pool, mark), MOST_NAMED)})"
        for mark, field, said, true in rows
        if said != true and mark in compared
    ]
    if not evidence:
        return None
    finding = Finding(
        code="PoolCountStale",
        kind="MachineConfigPool",
        name=pool.name,
        related=pool_status.members(fleet, pool),
        headline=(
            f"Pool {pool.name} counts {counted(recorded.machine_count, 'Node')}, and has "
            f"{computed.machine_count}"
        ),
        cause=(
            "Likely a Node moved between pools, and the machine config controller missed it. It recounts "
            "only every 20 to 40 minutes."
        ),
        since=None if fleet.is_dump else pool.differs_since,
        evidence=evidence,
        confirm=[
            commands.on("get", pool.view),
            commands.oc("get", "nodes", "-l", commands.value(str(pool.view.selector or ""))),
        ],
        fix=[
            "Any change to the pool makes it count again:",
            commands.on(
                "annotate", pool.view, "--overwrite", f"machinelog.io/recount={fleet.now:%Y%m%dT%H%M%S}"
            ),
        ],
        prevent=commands.run_with(fleet, "pools"),
    )
    if recorded.machine_count == computed.machine_count:
        finding.headline = f"Pool {pool.name} has update counts that its Nodes do not bear out"
        finding.cause = "The machine config controller has not counted since those Nodes changed."
        if fleet.is_dump:
            finding.severity = "warning"
            finding.cause = (
                "Likely an update went on while this was collected: a dump is not taken in one moment."
            )
    if pool.publish_error:
        finding.evidence.append(pool.publish_error)
    return finding


def _degraded(fleet: Fleet, pool: Pool) -> Finding | None:
    reasons, degraded_conditions = pool_status.degraded_nodes(fleet, pool), pool.view.degraded_conditions
    finding = Finding(
        code="PoolDegraded",
        kind="MachineConfigPool",
        name=pool.name,
        related=list(reasons),
        headline=f"Pool {pool.name} is degraded, so its update cannot finish",
        cause="",
        confirm=[commands.on("describe", pool.view)],
        fix=["Fix the error that it reports. The update goes on by itself."],
    )
    if reasons:
        finding.cause = (
            f"{counted(len(reasons), 'Node')} cannot apply {pool.view.target or 'a configuration'}."
        )
        finding.evidence = [f"{name}: {why or 'no reason given'}" for name, why in reasons.items()][
            :MOST_NAMED
        ]
        finding.evidence += [f"And {some(list(reasons)[MOST_NAMED:])}"] * (len(reasons) > MOST_NAMED)
        where = f"--field-selector=spec.nodeName={next(iter(reasons))}"
        finding.confirm = [
            commands.oc(*OPERATOR, "get", "pods", "-l", "k8s-app=machine-config-daemon", where),
            commands.oc(*OPERATOR, "logs", "deployment/machine-config-controller", "--tail=50"),
        ]
        drains.explain(fleet, (name for name, why in reasons.items() if "drain" in why), finding)
    elif "RenderDegraded" in degraded_conditions:
        finding.cause, finding.evidence = "Its MachineConfigs cannot be rendered.", ["RenderDegraded=True"]
    elif pool_status.build_has_failed(fleet, pool):
        finding.cause, finding.evidence = "The build of its OS image failed.", ["ImageBuildDegraded=True"]
    elif "NodeDegraded" in degraded_conditions and not fleet.sources.can_trust_absence("Node"):
        finding.cause, finding.evidence = "Its status says that Nodes are degraded.", ["NodeDegraded=True"]
    return finding if finding.cause else None


def _contested(fleet: Fleet, name: str, pools: list[str]) -> Finding:
    selectors = [fleet.pool_counts.rules[pool].selector for pool in pools]
    labels = [set(each.match_labels) for each in selectors]
    fix = []
    for pool, own in zip(pools, labels, strict=True):
        if only := sorted(own.difference(*(each for each in labels if each is not own))):
            fix += [
                f"To take it out of {pool}:",
                commands.on_node("label", name, commands.value(f"{only[0]}-")),
            ]
    return Finding(
        code="NodeInSeveralPools",
        kind="Node",
        name=name,
        related=list(pools),
        headline=f"Node {name} matches the pools {' and '.join(pools)}, so it counts in none",
        cause="A Node may be in only one custom pool. While it is in several, it gets no updates.",
        evidence=[f"Pool {pool} selects {each}" for pool, each in zip(pools, selectors, strict=True)],
        fix=fix or ["Change its labels, or the pools' selectors, until it matches only one."],
    )
