"""A set's Machines, sorted into the groups that a rollout asks about.

The daemon keeps these from one round to the next, and sorts again only the Machines that have changed. So an
event costs the same in a set of any size. A handler or a command makes them afresh.
"""

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import NamedTuple

from statecharts.model.configs import MachineConfigurationView
from statecharts.policies.membership import is_owned, members_of
from statecharts.policies.rollouts import outdated
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet

RANK = attrgetter("rank")


class _Entry(NamedTuple):
    machine: RolloutMachine
    groups: list[list[RolloutMachine]]
    due_pool: str
    expiry: datetime | None


class Members:
    """Each list is in the order of replacement."""

    def __init__(self, machines: Iterable[RolloutMachine] = ()) -> None:
        self.all: list[RolloutMachine] = []
        self.due: list[RolloutMachine] = []
        self.candidates: list[RolloutMachine] = []  # due, and not held back
        self.held: list[RolloutMachine] = []  # due, and no candidate
        self.due_again: list[RolloutMachine] = []  # due, though a rollout made them from this template
        self.inspected: list[RolloutMachine] = []  # due, with pods that have to be looked at again
        self.unready: list[RolloutMachine] = []
        self.faulty: list[RolloutMachine] = []  # Ready but taking no pods, and no candidate
        self.marked: list[RolloutMachine] = []  # by a rollout
        self.going_first: list[RolloutMachine] = []  # first for the set to remove, by no mark of ours
        self.due_pools = Counter[str]()
        self.basis: object = None  # all that kept groups depend on, besides each Machine itself and the time
        self._entries: dict[str, _Entry] = {}
        self._expiries: list[tuple[datetime, str]] = []  # those still to come
        for machine in machines:
            self.put(machine.view.uid, machine)

    def put(self, id: str, machine: RolloutMachine | None) -> None:
        if former := self._entries.pop(id, None):
            for group in former.groups:
                del group[bisect_left(group, former.machine.rank, key=RANK)]
            self.due_pools -= Counter([former.due_pool])
            if former.expiry:
                del self._expiries[bisect_left(self._expiries, (former.expiry, id))]
        if machine:
            entry = self._entries[id] = self._entry(machine)
            for group in entry.groups:
                insort(group, machine, key=RANK)
            self.due_pools[entry.due_pool] += 1
            if entry.expiry:
                insort(self._expiries, (entry.expiry, id))

    @staticmethod
    def is_candidate(machine: RolloutMachine) -> bool:
        return bool(machine.due_by) and not machine.of.deleted and not machine.hold and is_owned(machine.view)

    @property
    def next_expiry(self) -> datetime | None:
        return self._expiries[0][0] if self._expiries else None

    def expired(self, now: datetime) -> list[str]:
        """The ids of those that have fallen due by their age since they were sorted."""
        return [id for _, id in self._expiries[: bisect_right(self._expiries, now, key=itemgetter(0))]]

    def _entry(self, machine: RolloutMachine) -> _Entry:
        fleet, is_due = machine.fleet, bool(machine.due_by) and not machine.of.deleted
        is_candidate = self.is_candidate(machine)
        tests = (
            (self.all, True),
            (self.due, is_due),
            (self.candidates, is_candidate),
            (self.held, is_due and not is_candidate),
            (self.due_again, is_due and machine.is_of_this_template and bool(machine.due_again_by)),
            (self.inspected, is_due and bool(machine.holding_pods)),
            (self.unready, not machine.is_ready),
            (self.faulty, not is_candidate and bool(machine.fault)),
            (self.marked, machine.is_marked),
            (self.going_first, machine.goes_first and not machine.is_marked),
        )
        pool = fleet.pool_counts.pool_of.get(machine.node.name, "") if is_due and machine.node else ""
        expiry = outdated.expires_at(machine.view, machine.of)
        is_to_come = expiry is not None and expiry > fleet.now
        return _Entry(machine, [group for group, fits in tests if fits], pool, expiry if is_to_come else None)


def kept_members(fleet: Fleet, machine_set: MachineSet) -> Members:
    """Only for deciding, which reports every Machine that a fact has affected."""
    running, view = members_of(fleet, machine_set), machine_set.view
    operator = fleet.configs.one(MachineConfigurationView)
    basis = view, fleet.run.seq, operator, dict(fleet.scheduled_events), fleet.pool_counts.rules
    members = running.derived
    if isinstance(members, Members) and members.basis == basis:
        changed = {*running.changed, *members.expired(fleet.now)}
    else:
        members, changed = Members(), set(running.entries)
        members.basis = basis
    running.derived = None  # until it is whole again, since one Machine may raise
    for id in changed:
        is_member = id in running.entries
        members.put(id, RolloutMachine(fleet, fleet.machines[id].view, view) if is_member else None)
    running.keep(members)
    return members
