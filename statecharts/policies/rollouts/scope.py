"""A set with its old and new Machines, as the `rollout` chart reads it.

Everything here is worked out from the objects. So a rollout survives the loss of the log, and a handler can
work it out again on fresh reads before it acts.

`groups.py` says which part each Machine plays, and this module whether the set as a whole may go on. What
each swap does next is decided in `charts/rollout_steps.py`.

No check of a Node can foresee every way in which it may be useless. So before a Machine with workloads goes,
they are noted on the set, in `settings.drain`. While that note is there, nothing else is drained. It is
removed once those workloads have as many Ready pods as before, or by a person.
"""

import itertools
import math
from datetime import datetime, timedelta
from typing import Self

from statecharts.model.effects import CreateReplacements
from statecharts.model.pairing import may_act_on
from statecharts.model.views import MachineView, SetView
from statecharts.policies.cached import cached_property
from statecharts.policies.membership import is_member
from statecharts.policies.rollouts import obstacles, other_sets
from statecharts.policies.rollouts.groups import RolloutGroups, is_involved
from statecharts.policies.rollouts.machine import RECENT, RolloutMachine
from statecharts.policies.rollouts.members import kept_members
from statecharts.policies.rollouts.requests import current_or_next, refusal
from statecharts.policies.scaling import machine_name, members_are_synced
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet
from statecharts.state.machines import NO_OWNER, REMOVED_BY_ROLLOUTS

MOST_LOST_ROUNDS = 3
BACKOFF = timedelta(minutes=15)
LONG_WAIT = timedelta(minutes=2)
CREATION_IN_FLIGHT = timedelta(seconds=10)  # how long after a request its write may still land


class RolloutScope(RolloutGroups):
    @classmethod
    def of(cls, fleet: Fleet, machine_set: MachineSet, view: SetView | None = None) -> Self:
        """`view` stands for the set's own, to ask what would happen."""
        found = fleet.machines.owned_by(machine_set, ("replacement", machine_set.name), ("owner", NO_OWNER))
        of = view or machine_set.view
        views = (machine.view for machine in found if machine.objects and is_involved(machine.view, of))
        return cls(fleet, of, (RolloutMachine(fleet, view, of) for view in views))

    @classmethod
    def for_deciding(cls, fleet: Fleet, machine_set: MachineSet) -> Self:
        """The same as `of`, at a cost that does not grow with the set."""
        of = machine_set.view
        keys = [("replacement", of.name)]
        for obj in machine_set.objects.values():
            keys += ("marked", obj.uid), ("joining", obj.uid), ("adopted", obj.uid)
        if of.rollout.drain:
            keys.append(("name", of.rollout.drain.machine))
        found = fleet.machines.find(*keys)
        views = (machine.view for machine in found if machine.objects and is_involved(machine.view, of))
        machines = (RolloutMachine(fleet, view, of) for view in views)
        return cls(fleet, of, machines, kept_members(fleet, machine_set))

    # The rest of the cluster. A handler overrides these two with fresh reads.

    @cached_property
    def other_sets(self) -> list[SetView]:
        found = (other.view for other in self.fleet.sets.values() if other.name != self.view.name)
        return sorted(found, key=lambda other: other.name)

    @cached_property
    def removed_anywhere(self) -> list[MachineView]:
        return [machine.view for machine in self.fleet.machines.find(REMOVED_BY_ROLLOUTS) if machine.objects]

    # Stalls

    @cached_property
    def stalled(self) -> list[RolloutMachine]:
        overdue = [new for new in self.unfit if self.fleet.now >= new.given_up_at]
        return [new for new in self.replacements if new.has_stalled or new in overdue]

    @cached_property
    def due_again(self) -> list[RolloutMachine]:
        """They have joined the set, and are due already."""
        return [new for new in self.members.due_again if self.fleet.now < new.is_new_until]

    @cached_property
    def backs_off_until(self) -> datetime | None:
        """Whatever keeps removing replacements before their swap, it must not become a loop of launches."""
        entity = self._entity
        if entity is None or entity.last_replacement is None:
            return None
        has_lost_many = entity.unswapped - len(self.outside) >= MOST_LOST_ROUNDS * self.surge
        until = entity.last_replacement + BACKOFF
        return until if has_lost_many and self.fleet.now < until else None

    @cached_property
    def stall(self) -> str:
        """Why the rollout has stopped, or nothing."""
        if why := other_sets.missing_pods(self.fleet, self.view):
            return why
        if self.failure:
            return self.failure.cause[:1].lower() + self.failure.cause[1:].rstrip(".")
        for new in (*self.due_again, *self.stalled):
            if new.due_again_by and not new.has_failed:
                return f"its new Machine {new.name} is due again"
            return f"its replacement {new.name} does not come up"
        if (until := self.backs_off_until) and not self.replacements:
            next_one = f"the next comes at {until:%H:%M:%SZ}"
            return f"its replacements keep being deleted before their swap; {next_one}"
        return ""

    # The drain that is noted on the set

    @cached_property
    def drained_machine(self) -> RolloutMachine | None:
        """While it is there."""
        name = self.settings.drain.machine if self.settings.drain else ""
        return next((machine for machine in self.machines if machine.name == name), None)

    @property
    def drain_never_began(self) -> bool:
        """What was to follow the note was cut short, or taken back."""
        machine = self.drained_machine
        if machine is None or machine.view.deleted:
            return False
        return not (machine.is_marked and is_member(machine.view, self.view))

    @property
    def awaits_pods(self) -> bool:
        machine = self.drained_machine
        return self.settings.drain is not None and (machine is None or machine.is_drained)

    @property
    def long_wait_from(self) -> datetime | None:
        """From when the noted drain, or the wait after it, no longer looks like ending at any moment."""
        if (drain := self.settings.drain) is None:
            return None
        since = drain.ended or (self.drained_machine and self.drained_machine.view.deleted)
        return since + LONG_WAIT if since else None

    @cached_property
    def sets_ahead(self) -> list[str]:
        """The sets for whose drains this one has to wait."""
        draining = other_sets.draining_sets(self.fleet, self.other_sets, self.removed_anywhere)
        return draining if len(draining) >= self.fleet.run.settings.max_draining_sets else []

    def may_drain(self, machine: RolloutMachine) -> bool:
        if drain := self.settings.drain:
            is_own_turn = drain.machine == machine.name and not self.awaits_pods
        else:  # its pods could land on a Node that is about to be drained with no note
            undrained = (old for old in (*self.swapped_out, *self.leaving) if not old.is_drained)
            is_own_turn = not (machine.drains_alone and any(old.can_have_pods for old in undrained))
        if not is_own_turn or self.sets_ahead:
            return False
        return not any(other_sets.missing_pods(self.fleet, other) for other in self.other_sets)

    # What may happen

    @property
    def surge(self) -> int:
        if self.settings.surge_is_percent:
            return max(math.ceil(self.settings.max_surge * self.view.replicas / 100), 1)
        return self.settings.max_surge

    @property
    def in_flight(self) -> int:
        """A replacement counts until its old Machine is gone, and that Machine's pods are back."""
        is_gone = self.settings.drain is not None and self.drained_machine is None
        return len(self.outside) + len(self.swapped_out) + len(self.leaving) + is_gone

    @property
    def has_work(self) -> bool:
        is_unfinished = self.in_flight or self.joining or self.members.marked
        return not self.view.deleted and bool(self.due or is_unfinished or self.settings.request)

    @property
    def may_proceed(self) -> bool:
        return not (self.settings.is_paused or self.obstacle or self.stall)

    @cached_property
    def window(self) -> tuple[datetime, datetime] | None:
        given = self.settings.window
        return current_or_next(given, self.fleet.now) if given else None

    @property
    def window_is_open(self) -> bool:
        return self.settings.window is None or (self.window is not None and self.window[0] <= self.fleet.now)

    @property
    def may_start(self) -> bool:
        """By the clock."""
        return self.window_is_open and (self.settings.start is None or self.settings.start <= self.fleet.now)

    @property
    def to_replace(self) -> list[RolloutMachine]:
        """The candidates for which a replacement may be created now."""
        if not self.candidates or not self.may_start or self.backs_off_until:
            return []
        first = len(self.replacements)
        return self.candidates[first : first + max(self.surge - self.in_flight, 0)]

    def name_to_replace(self, old: RolloutMachine) -> str:
        """No name is used twice: for an hour, the stock controller would find the first one's instance by it.

        A request that is under way keeps its names, so that a write which lands late doubles nothing.
        """
        fleet, pending = self.fleet, []
        request = self._entity and self._entity.request_for(CreateReplacements)
        if request and isinstance(request.effect, CreateReplacements):
            is_recent = request.seq > fleet.run.seq or fleet.now < request.time + CREATION_IN_FLIGHT
            asked = request.effect.replacements if is_recent else ()
            pending = [replacement.new.name for replacement in asked if replacement.old == old.ref]
        seed = f"{fleet.run.seed}/{self._entity.replacements_seen if self._entity else 0}/{old.view.uid}"
        new_names = (machine_name(self.view.name, f"{seed}/{number}") for number in itertools.count())
        unused = (name for name in itertools.chain(pending, new_names) if not self.named(name))
        return next(name for name in unused if not fleet.instances.find(("name", name)))

    @property
    def size(self) -> int:
        """Once the swaps that have begun are over."""
        return len(self.members.all) + len(self.joining) - len(self.swapped_out)

    @property
    def machines_are_known(self) -> bool:
        is_seen = members_are_synced(self.fleet, self.view) and self.fleet.sources.can_trust_absence("Node")
        return is_seen and may_act_on(self.view)

    @cached_property
    def missing_source(self) -> str:
        """What keeps us from knowing which Machines are due, or nothing."""
        if why := refusal(self.view) or self.view.flaw:
            return why
        if not may_act_on(self.view):
            return "the MachineSet is paused or migrating"
        return "" if self.machines_are_known else "not all Machines and Nodes can be seen"

    @cached_property
    def obstacle(self) -> str:
        """Why no Machine may be replaced just now, or nothing."""
        if why := self.missing_source or obstacles.in_the_cluster(self.fleet, self.members):
            return why
        if not self.due:
            return ""
        is_still = not (self.swapped_out or self.leaving or self.settings.drain)
        if is_still and not self.candidates:
            return obstacles.held_back(self.due)
        held = [new for new in self.needless if new.hold]
        if is_still and len(held) >= self.surge and not self.replacements:
            return obstacles.held_back(held)
        why = obstacles.in_the_set(self.members, self.swapped_out, self.surge)
        return why or obstacles.in_other_sets(self.fleet, self.view, self.other_sets)

    def times(self) -> list[datetime | None]:
        """When the clock alone may change something."""
        found = [self.settings.start, self.backs_off_until, self.long_wait_from]
        if self.due and self.window:
            found += self.window
        found.append(self.awaits_ec2_until if self.has_work else None)
        found.append(self.members.next_expiry if self.settings.is_auto else None)
        found.append(self.settings.awaited.since + RECENT if self.settings.awaited else None)
        found.append(other_sets.pods_are_due_back(self.fleet, self.settings.drain))
        found += map(other_sets.stops_counting_at, self.leaving)
        found += (machine.is_new_until for machine in self.due_again)
        for new in self.replacements:
            found += new.available_at, new.given_up_at, new.dead_from, new.late_from
        return found

    @cached_property
    def _entity(self) -> MachineSet | None:
        return next(iter(self.fleet.sets.find(("uid", self.view.uid))), None)
