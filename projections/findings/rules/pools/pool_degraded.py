"""A MachineConfigPool has degraded Nodes, or its rendering or image build is degraded.

Its update cannot finish. The finding gives the reason that each Node reports.

Confirm: Describe the pool. For a Node, read the logs of its machine config daemon and of the machine config
controller.

Fix: Fix the error that they report, or free the [pod that holds a drain](#drains). The update then goes on by
itself.
"""

from projections.findings import commands, subjects
from projections.findings.evidence import MOST_NAMED, drains
from projections.findings.rule import Problem, Problems, Rule
from projections.status import pool_status
from projections.wording import counted, some
from statecharts.state.entities import Pool

RULE = Rule("PoolDegraded", __doc__)


@RULE.check(subjects.pools)
def pool_is_degraded(pool: Pool, context: subjects.Context) -> Problems:
    fleet, conditions = context.fleet, pool.view.degraded_conditions
    reasons = pool_status.degraded_nodes(fleet, pool)
    nodes, confirm = list(reasons), [commands.on("describe", pool.view)]
    pods = drains.explain(fleet, (node for node, why in reasons.items() if "drain" in why))
    if nodes:
        cause = f"{counted(len(nodes), 'Node')} cannot apply {pool.view.target or 'a configuration'}."
        evidence = [f"{node}: {reasons[node] or 'no reason given'}" for node in nodes[:MOST_NAMED]]
        if rest := nodes[MOST_NAMED:]:
            evidence.append(f"And {some(rest)}")
        confirm = [commands.get_daemon(nodes[0]), commands.MCO_LOGS]
    elif "RenderDegraded" in conditions:
        cause, evidence = "Its MachineConfigs cannot be rendered.", ["RenderDegraded=True"]
    elif pool_status.build_has_failed(fleet, pool):
        cause, evidence = "The build of its OS image failed.", ["ImageBuildDegraded=True"]
    elif "NodeDegraded" in conditions and not fleet.sources.can_trust_absence("Node"):
        cause, evidence = "Its status says that Nodes are degraded.", ["NodeDegraded=True"]
    else:
        return
    yield Problem(
        related=nodes,
        headline=f"Pool {pool.name} is degraded, so its update cannot finish",
        cause=cause,
        evidence=[*evidence, *pods.evidence],
        confirm=[*pods.confirm, *confirm],
        fix=[*pods.fix, "Fix the error that it reports. The update goes on by itself."],
    )
