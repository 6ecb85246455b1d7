"""Keeps the pools' tally in step with the fleet, and says how far it can be trusted."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from statecharts.configs import OsBuildView, OsConfigView
from statecharts.entities import Pool
from statecharts.fleet import Fleet
from statecharts.tally import Rule
from statecharts.views import Counts, PoolView

GRACE = timedelta(seconds=7)  # the stock controller counts 5 s after a change, and then has to write


def layering(fleet: Fleet, pool: PoolView) -> tuple[OsConfigView | None, OsBuildView | None]:
    config = next((each for each in fleet.all_configs(OsConfigView) if each.pool == pool.name), None)
    builds = [
        each
        for each in fleet.all_configs(OsBuildView)
        if config and (each.config, each.target) == (config.name, pool.target)
    ]
    return config, max(builds, key=lambda each: (each.created, each.name), default=None)


def recount(fleet: Fleet) -> None:
    """For after a change to a pool, to what layers it, or to what we can see."""
    follow_rules(fleet)
    _review(fleet, fleet.pools_by_name)


def follow_rules(fleet: Fleet) -> None:
    rules = {}
    for name, pool in sorted(fleet.pools_by_name.items()):
        if pool.view.selector and not pool.view.selector.is_empty:
            config, build = layering(fleet, pool.view)
            image = None if config is None else config.image if build else ""
            rules[name] = Rule(pool.view.selector, pool.view.target, image)
    fleet.tally.follow_rules(rules, fleet.nodes.values())


def count_node(fleet: Fleet, name: str) -> None:
    if fleet.pools:
        left = fleet.tally.pool_of.get(name, "")
        fleet.tally.put(name, fleet.nodes.get(name))
        _review(fleet, {left, fleet.tally.pool_of.get(name, "")} - {""})


def is_complete(counts: Counts) -> bool:
    return counts.ready_machine_count == counts.machine_count and not counts.unavailable_machine_count


def knows_members(fleet: Fleet) -> bool:
    is_readable = not fleet.tally.unread and not any(each.view.set_aside for each in fleet.pools.values())
    return is_readable and fleet.knows("Node") and fleet.knows("MachineConfigPool")


def knows_updates(fleet: Fleet, pool: Pool) -> bool:
    """Whether a Node is updated depends on its pool's image too, if that has one."""
    if fleet.knows(OsConfigView.kind) and fleet.knows(OsBuildView.kind):
        return True
    return fleet.has_tried(OsConfigView.kind) and not (
        fleet.tally.has_layered_nodes(pool.name) or layering(fleet, pool.view)[0]
    )


def stale_from(pool: Pool) -> datetime | None:
    return pool.differs_since and pool.differs_since + GRACE


def _review(fleet: Fleet, names: Iterable[str]) -> None:
    for pool in (fleet.pools_by_name[name] for name in names):
        counts, is_seen = fleet.tally.counts(pool.name), fleet.knows("Node")
        differs = is_seen and pool.view.gets_a_status and pool.view.recorded not in (None, counts)
        pool.differs_since = (pool.differs_since or fleet.now) if differs else None
        if is_seen and pool.view.gets_a_status and is_complete(counts):
            pool.configuration = pool.view.target
