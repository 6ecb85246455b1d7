"""A Node matches two custom pools, so it counts in none and gets no updates.

Confirm: Compare the pools' selectors, which the finding gives, with `oc get node NAME --show-labels`.

Fix: Remove the label of one pool from the Node, or change the selectors until it matches only one.
"""

from projections.findings import commands, subjects
from projections.findings.rule import Problem, Problems, Rule, Step
from statecharts.model.views import NodeView

RULE = Rule("NodeInSeveralPools", __doc__, quotes_logs=False)


@RULE.check(subjects.nodes)
def node_matches_several_pools(node: NodeView, context: subjects.Context) -> Problems:
    counts = context.fleet.pool_counts
    if not (pools := counts.contested.get(node.name)):
        return
    selectors = {pool: counts.rules[pool].selector for pool in pools}
    fix: list[Step] = []
    for pool, selector in selectors.items():
        elsewhere = [selectors[other].match_labels for other in pools if other != pool]
        if only_here := sorted(set(selector.match_labels).difference(*elsewhere)):
            removal = commands.on_node("label", node.name, commands.value(f"{only_here[0]}-"))
            fix += [f"To take it out of {pool}:", removal]
    yield Problem(
        related=pools,
        shared_cause=tuple(pools),
        headline=f"Node {node.name} matches the pools {' and '.join(pools)}, so it counts in none",
        cause="A Node may be in only one custom pool. While it is in several, it gets no updates.",
        evidence=[f"Pool {pool} selects {selector}" for pool, selector in selectors.items()],
        fix=fix or ["Change its labels, or the pools' selectors, until it matches only one."],
    )
