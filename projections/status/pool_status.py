"""What a MachineConfigPool's status should say. The counts come from the fleet's running counts."""

import json

from statecharts.model.configs import OsBuildView, OsConfigView
from statecharts.model.names import CONFIG_REASON_ANNOTATION
from statecharts.model.views import Condition, Counts
from statecharts.policies import pool_trust
from statecharts.state import fold_pools
from statecharts.state.entities import Pool
from statecharts.state.fleet import Fleet

CONDITIONS_THAT_HALT_UPDATES = {"RenderDegraded", "NodeDegraded", "PinnedImageSetsDegraded"}


def counts_to_publish(fleet: Fleet, pool: Pool) -> Counts | None:
    is_sure = pool_trust.can_trust_members(fleet) and pool_trust.can_trust_updates(fleet, pool)
    return fleet.pool_counts.counts(pool.name) if is_sure and pool.view.gets_a_status else None


def members(fleet: Fleet, pool: Pool, mark: str = "member") -> list[str]:
    nodes = fleet.pool_counts.members[pool.name]
    return sorted(name for name, marks in nodes.items() if getattr(marks, mark))


def degraded_nodes(fleet: Fleet, pool: Pool) -> dict[str, str]:
    """Each with the reason that it gives."""
    if not fleet.pool_counts.counts(pool.name).degraded_machine_count:
        return {}
    degraded = members(fleet, pool, "degraded")
    return {name: fleet.nodes[name].annotations.get(CONFIG_REASON_ANNOTATION, "") for name in degraded}


def conditions(fleet: Fleet, pool: Pool) -> list[Condition]:
    view = pool.view
    if not view.gets_a_status:
        return []
    config, build = fold_pools.layering(fleet, view)
    target = f"MachineConfig {view.target}" + (f" / Image {config.image}" if config and config.image else "")
    updated = Condition("Updated", "False")
    updating = Condition("Updating", "True", message=f"All nodes are updating to {target}")
    if fold_pools.is_complete(fleet.pool_counts.counts(pool.name)):
        updated = Condition("Updated", "True", message=f"All nodes are updated with {target}")
        updating = Condition("Updating", "False")
    elif view.paused:
        updating = Condition("Updating", "False", message=f"Pool is paused; will not update to {target}")
    if config and not view.paused:
        updating = _building(pool, config, build) or updating
    nodes = _node_degraded(degraded_nodes(fleet, pool))
    degraded = Condition("Degraded", "True" if "RenderDegraded" in view.degraded_conditions else "False")
    if nodes.status == "True":
        degraded = Condition("Degraded", "True", message=nodes.message)
    elif build_has_failed(fleet, pool):
        degraded = Condition("Degraded", "True", message="Custom OS image build failed")
    return [updated, updating, nodes, degraded]


def build_has_failed(fleet: Fleet, pool: Pool) -> bool:
    """The build controller's word holds until another build runs, or that one is removed."""
    if "ImageBuildDegraded" not in pool.view.degraded_conditions:
        return False
    _, build = fold_pools.layering(fleet, pool.view)
    if build:
        return build.state not in ("Building", "Succeeded")
    return not fleet.sources.can_trust_absence(OsBuildView.kind)


def _building(pool: Pool, config: OsConfigView, build: OsBuildView | None) -> Condition | None:
    if CONDITIONS_THAT_HALT_UPDATES.intersection(pool.view.degraded_conditions):
        status, words = "False", "update paused due to degraded condition"
    elif build is None:
        status, words = "True", f"is waiting for a new OS image build to start (mosc: {config.name})"
    elif build.state in ("Prepared", "Building"):
        status, words = "True", f"is waiting for OS image build to complete (mosb: {build.name})"
    elif build.state == "Failed":
        status, words = "False", f"update stopped due to OS image build failure (mosb: {build.name})"
    else:
        return None
    return Condition("Updating", status, message=f"Pool {words}")


def _node_degraded(reasons: dict[str, str]) -> Condition:
    if not reasons:
        return Condition("NodeDegraded", "False")
    quoted = {name: json.dumps(why, ensure_ascii=False) for name, why in reasons.items() if why}
    said = [f"Node {name} is reporting: {why}" for name, why in quoted.items()]
    reason = f"{len(reasons)} nodes are reporting degraded status on sync"
    return Condition("NodeDegraded", "True", reason, ", ".join(said))
