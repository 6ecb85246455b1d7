"""Sorts a set's Machines by the part that they play in its rollout.

A Machine is *due* if the set has asked for it to be replaced, and a *candidate* if nothing holds it. For each
candidate, up to the surge, a *replacement* is created *outside* the set. It is not tied to one old Machine
until it can take that Machine's pods: the two are then a *match*. A replacement that no candidate is left for
is *needless*. These are questions about all of the Machines together; `charts/rollout_steps.py` takes each
swap on from here.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from statecharts.model import names
from statecharts.model.pairing import both_sides, may_act_on
from statecharts.model.rollouts import FailedAttempt
from statecharts.model.views import MachineView, Ref, SetView
from statecharts.policies.cached import cached_property
from statecharts.policies.membership import is_joining, is_member
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.policies.rollouts.members import Members
from statecharts.policies.rollouts.replacements import template_hash
from statecharts.state.fleet import Fleet

EC2_ANSWER_GRACE = timedelta(minutes=5)  # a rollout also has to end where EC2 can never be reached
Pair = tuple[RolloutMachine, RolloutMachine]  # new and old


def is_involved(view: MachineView, of: SetView) -> bool:
    own = [obj.uid for obj in both_sides(of)]
    is_its = any(obj.owner and obj.owner.uid in own for obj in both_sides(view))
    return is_its or view.replacement_for == of.name or is_member(view, of)


class RolloutGroups:
    """Caches what it looks up, so make a new one after a fact."""

    def __init__(
        self, fleet: Fleet, of: SetView, machines: Iterable[RolloutMachine], members: Members | None = None
    ) -> None:
        """With `members`, `machines` needs only those that a rollout has created or marked."""
        self.fleet, self.view, self.settings = fleet, of, of.rollout
        self.ref = Ref(of.name, of.uid)
        self.machines = sorted(machines, key=lambda machine: machine.name)
        self._members = members

    def named(self, name: str) -> list[MachineView]:
        """In the whole cluster."""
        return [machine.view for machine in self.fleet.machines.find(("name", name)) if machine.objects]

    @cached_property
    def awaits_ec2_until(self) -> datetime | None:
        """Until a run has had EC2's first answers, more Machines may be due than it knows of."""
        settings, sources = self.settings, self.fleet.sources
        until = self.fleet.run.time + EC2_ANSWER_GRACE
        is_asked = (settings.is_auto or settings.request) and not settings.is_aborted
        if not is_asked or not self.members.all or self.fleet.is_dump or self.fleet.now >= until:
            return None
        scopes, events = sources.get("Instance", {}), sources.get("ScheduledEvent", {})
        heard = {name for name, source in events.items() if source.state != "lost"}
        answered = [name in heard or source.state == "unavailable" for name, source in scopes.items()]
        return None if answered and all(answered) else until

    def _is_member(self, machine: RolloutMachine) -> bool:
        return is_member(machine.view, self.view)

    # The old Machines

    @cached_property
    def members(self) -> Members:
        return self._members or Members(filter(self._is_member, self.machines))

    @cached_property
    def due(self) -> list[RolloutMachine]:
        """In order, with those that are held back."""
        return self.staying(self.members.due)

    @cached_property
    def candidates(self) -> list[RolloutMachine]:
        return self.staying(self.members.candidates)

    def staying(self, machines: list[RolloutMachine]) -> list[RolloutMachine]:
        """Without those that are swapped out. `machines` is in order, so the marked ones come first."""
        marked = len(self.members.marked)
        return [old for old in machines[:marked] if old not in self.swapped_out] + machines[marked:]

    @cached_property
    def swapped_out(self) -> list[RolloutMachine]:
        """The marked Machines that the set is about to remove."""
        surplus = len(self.members.all) + len(self.joining) - self.view.replicas
        marked = sorted(self.members.marked, key=lambda old: (not self._is_replaced(old), old.name))
        return marked[: max(surplus, 0)]

    def _is_replaced(self, old: RolloutMachine) -> bool:
        name = old.view.annotations[names.REPLACED_BY_ANNOTATION]
        return any(view.annotations.get(names.REPLACES_ANNOTATION) == old.name for view in self.named(name))

    @cached_property
    def leaving(self) -> list[RolloutMachine]:
        removed = (machine for machine in self.machines if machine.view.is_removed_by_a_rollout)
        return [machine for machine in removed if machine.view.deleted and not self._is_member(machine)]

    # The new Machines

    @cached_property
    def outside(self) -> list[RolloutMachine]:
        created = (machine for machine in self.machines if machine.view.replacement_for)
        return [new for new in created if not (new.has_joined or new.view.deleted or self._is_member(new))]

    @property
    def failure(self) -> FailedAttempt | None:
        """The one that is noted on the set, while another attempt would be the same."""
        noted = self.settings.failure
        if noted is None or not self.due or noted.request != self.settings.request:
            return None
        return noted if noted.template == template_hash(self.view) else None

    def _is_useless(self, new: RolloutMachine) -> bool:
        """A dead one stays until its cause is noted on the set."""
        return new.is_obsolete or (self.failure is not None and new.is_dead)

    @cached_property
    def replacements(self) -> list[RolloutMachine]:
        """Those that are still needed, the furthest along first."""
        found = (new for new in self.outside if not self._is_useless(new))
        ranked = sorted(found, key=lambda new: (not new.is_available, new.has_stalled, not new.is_ready))
        return ranked[: len(self.candidates)]

    @cached_property
    def needless(self) -> list[RolloutMachine]:
        """An old Machine that is only migrating or unreadable for now still needs its replacement."""
        found = [new for new in self.outside if new not in self.replacements]
        if not found:
            return []
        spared = [new for new in found if not self._is_useless(new)]
        if not self.awaits_ec2_until:
            waiting = sum(not may_act_on(old.view) for old in self.staying(self.members.held))
            spared = spared[:waiting]
        return [new for new in found if new not in spared]

    @cached_property
    def joining(self) -> list[RolloutMachine]:
        return [machine for machine in self.machines if is_joining(machine.view, self.view)]

    @property
    def let_in_by_hand(self) -> list[RolloutMachine]:
        """They are the set's now, and must never again be taken for replacements."""
        created = (new for new in self.machines if names.REPLACEMENT_FOR_ANNOTATION in new.view.annotations)
        inside = (new for new in created if not new.has_joined and self._is_member(new))
        return [new for new in inside if may_act_on(new.view)]

    @cached_property
    def matches(self) -> list[Pair]:
        """The candidates in their order, for as long as each has a replacement that can take its pods."""
        free = [new for new in self.replacements if new.is_available and may_act_on(new.view)]
        found = []
        for old in self.candidates[: len(free)]:
            if (new := next((new for new in free if not new.why_not_for(old)), None)) is None:
                break
            free.remove(new)
            found.append((new, old))
        return found

    @cached_property
    def unfit(self) -> dict[RolloutMachine, str]:
        """The replacements that cannot take the next Machine's pods though their Nodes are Ready, and why."""
        matched = [new for new, _ in self.matches]
        others = (new for new in self.replacements if new not in matched)
        return {new: why for new in others if (why := new.why_not_for(self.candidates[len(matched)]))}
