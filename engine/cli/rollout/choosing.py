"""Finds the sets that a rollout command is about."""

from collections.abc import Iterable
from operator import attrgetter

from engine.errors import UserError
from projections.wording import did_you_mean
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet


def bare(name: str) -> str:
    """People also write machineset/web, as for oc."""
    kind, _, rest = name.partition("/")
    return rest if rest and kind.lower().startswith("machineset") else name


def no_such_set(name: str, known: Iterable[str], where: str) -> UserError:
    return UserError(f"There is no MachineSet {name} in {where}.{did_you_mean(name, set(known))}")


def chosen_sets(fleet: Fleet, name: str | None, origin: str) -> list[MachineSet]:
    sets = sorted(fleet.sets.values(), key=attrgetter("name", "id"))
    found = [machine_set for machine_set in sets if name is None or machine_set.name == bare(name)]
    if name is not None and not found:
        raise no_such_set(bare(name), (machine_set.name for machine_set in sets), origin)
    if not found:
        raise UserError(f"There are no MachineSets in {origin}.")
    return found
