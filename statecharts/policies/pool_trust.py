"""How far the pools' counts can be trusted."""

from datetime import datetime, timedelta

from statecharts.model.configs import OsBuildView, OsConfigView
from statecharts.state.entities import Pool
from statecharts.state.fleet import Fleet
from statecharts.state.fold_pools import layering

RECOUNT_GRACE = timedelta(seconds=7)  # the stock controller counts 5 s after a change, and then has to write


def can_trust_members(fleet: Fleet) -> bool:
    if fleet.pool_counts.unread or any(pool.view.set_aside for pool in fleet.pools.values()):
        return False
    return all(map(fleet.sources.can_trust_absence, ("Node", "MachineConfigPool")))


def can_trust_updates(fleet: Fleet, pool: Pool) -> bool:
    """Whether a Node is updated depends on its pool's image too, if that has one."""
    if all(map(fleet.sources.can_trust_absence, (OsConfigView.kind, OsBuildView.kind))):
        return True
    if not fleet.sources.has_answered(OsConfigView.kind):
        return False
    return not fleet.pool_counts.has_layered_nodes(pool.name) and not layering(fleet, pool.view)[0]


def stale_from(pool: Pool) -> datetime | None:
    return pool.differs_since and pool.differs_since + RECOUNT_GRACE
