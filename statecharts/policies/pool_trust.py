"""How far the pools' counts can be trusted."""

from datetime import datetime, timedelta

from statecharts.model.configs import OsBuildView, OsConfigView
from statecharts.state.entities import Pool
from statecharts.state.fleet import Fleet
from statecharts.state.fold_pools import layering

GRACE = timedelta(seconds=7)  # the stock controller counts 5 s after a change, and then has to write


def can_trust_members(fleet: Fleet) -> bool:
    is_readable = not fleet.pool_counts.unread and not any(
        each.view.set_aside for each in fleet.pools.values()
    )
    return (
        is_readable
        and fleet.sources.can_trust_absence("Node")
        and fleet.sources.can_trust_absence("MachineConfigPool")
    )


def can_trust_updates(fleet: Fleet, pool: Pool) -> bool:
    """Whether a Node is updated depends on its pool's image too, if that has one."""
    if fleet.sources.can_trust_absence(OsConfigView.kind) and fleet.sources.can_trust_absence(
        OsBuildView.kind
    ):
        return True
    return fleet.sources.has_answered(OsConfigView.kind) and not (
        fleet.pool_counts.has_layered_nodes(pool.name) or layering(fleet, pool.view)[0]
    )


def stale_from(pool: Pool) -> datetime | None:
    return pool.differs_since and pool.differs_since + GRACE
