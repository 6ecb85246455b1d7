"""A set with its old and new Machines, as the `rollout` chart reads it.

A replacement is not tied to one old Machine until the two are swapped. All is worked out from the objects,
so that a rollout survives the loss of the log, and a handler can repeat it on fresh reads.
"""

import itertools
import math
from collections.abc import Iterable
from datetime import datetime, timedelta

from statecharts.model import names
from statecharts.model.configs import ClusterVersionView
from statecharts.model.effects import Replacement
from statecharts.model.pairing import may_act_on
from statecharts.model.views import MachineView, Ref, SetView
from statecharts.policies import outdated, window
from statecharts.policies.cached import cached_property
from statecharts.policies.membership import is_member, is_owned
from statecharts.policies.rollout_machines import (
    RolloutMachine,
    replacement_annotations,
    replacement_labels,
    withheld_labels,
)
from statecharts.policies.scaling import machine_name, members_are_synced
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet

MOST_LOST = 3
BACKOFF = timedelta(minutes=15)
EC2_PATIENCE = timedelta(minutes=5)  # a rollout also has to end where EC2 can never be reached


def is_involved(view: MachineView, of: SetView) -> bool:
    own = [each.uid for each in (of, of.mirror) if each]
    is_its = any(obj.owner and obj.owner.uid in own for obj in (view, view.mirror) if obj)
    return is_its or view.replacement_for == of.name


def refusal(of: SetView) -> str:
    """Why the set can never have a rollout as it is, or nothing."""
    if of.rollout.invalid:
        return of.rollout.invalid
    if of.is_control_plane:
        return "machinelog never replaces Machines of the control plane"
    if any(obj.owner and obj.owner.kind == "MachineDeployment" for obj in (of, of.mirror) if obj):
        return "a MachineDeployment owns it, and rolls it out"
    if of.other_cloud:
        return "it is not on AWS"
    if not of.flaw and not withheld_labels(of):
        return (
            "its selector has no label of its own, by which a new Machine could be kept out until it is Ready"
        )
    return ""


def invalid_request(of: SetView) -> str:
    """A malformed annotation, or one that asks for what the set cannot have."""
    if of.rollout.invalid or not (of.rollout.is_auto or of.rollout.request) or not (why := refusal(of)):
        return of.rollout.invalid
    key = names.ROLLOUT_ANNOTATION if of.rollout.is_auto else names.ROLLOUT_START_ANNOTATION
    return f"metadata.annotations.{key}: {why}"


def may_roll(fleet: Fleet, machine_set: MachineSet) -> bool:
    """A quick test that spares all other sets a walk over their Machines."""
    settings = machine_set.view.rollout
    is_asked = settings.is_auto or settings.request or machine_set.rollout_state != "Idle"
    marked = (("marked", each.uid) for each in machine_set.objects.values())
    return bool(is_asked or fleet.machines.find(("replacement", machine_set.name), *marked))


class RolloutScope:
    """Caches what it looks up, so make a new one after a fact."""

    def __init__(self, fleet: Fleet, of: SetView, views: Iterable[MachineView]) -> None:
        self.fleet, self.view, self.settings = fleet, of, of.rollout
        self.ref = Ref(of.name, of.uid)
        self.machines = sorted((RolloutMachine(fleet, each, of) for each in views), key=lambda m: m.name)

    @classmethod
    def of(cls, fleet: Fleet, machine_set: MachineSet, view: SetView | None = None) -> "RolloutScope":
        """`view` stands for the set's own, to ask what would happen."""
        found = fleet.machines.owned_by(machine_set, ("replacement", machine_set.name))
        return cls(fleet, view or machine_set.view, (each.view for each in found if each.objects))

    # The Machines

    @cached_property
    def members(self) -> list[RolloutMachine]:
        return [each for each in self.machines if is_member(each.view, self.view)]

    @cached_property
    def due(self) -> list[RolloutMachine]:
        """In order, with those that are held back."""
        found = (each for each in self.members if each.due_by and each not in self.swapped_out)
        return [] if self.view.deleted else sorted(found, key=lambda each: each.rank)

    @cached_property
    def candidates(self) -> list[RolloutMachine]:
        return [each for each in self.due if not each.hold and is_owned(each.view)]

    @cached_property
    def _outside(self) -> list[RolloutMachine]:
        found = (each for each in self.machines if each.view.replacement_for and not each.view.deleted)
        return [each for each in found if not is_member(each.view, self.view)]

    @cached_property
    def replacements(self) -> list[RolloutMachine]:
        """Those that are still needed, the furthest along first."""
        found = (each for each in self._outside if not each.has_joined and not each.is_obsolete)
        ranked = sorted(found, key=lambda each: (not each.is_available, each.has_stalled, not each.is_ready))
        return ranked[: len(self.candidates)]

    @cached_property
    def needless(self) -> list[RolloutMachine]:
        """An old Machine that is only migrating or unreadable for now still needs its replacement."""
        found = [each for each in self._outside if not each.has_joined and each not in self.replacements]
        waiting = len(found) if self.awaits_ec2_until else sum(not may_act_on(each.view) for each in self.due)
        spared = [each for each in found if not each.is_obsolete][:waiting]
        return [each for each in found if each not in spared]

    @cached_property
    def joining(self) -> list[RolloutMachine]:
        """Swapped in, but the labels have not reached the object that the set reads."""
        keys = withheld_labels(self.view) - {names.CAPI_SET_LABEL} or {names.CAPI_SET_LABEL}
        found = (each for each in self.machines if each.has_joined and keys <= each.view.labels.keys())
        return [each for each in found if not each.view.deleted and not is_member(each.view, self.view)]

    @cached_property
    def swapped_out(self) -> list[RolloutMachine]:
        """The marked Machines that the set is about to remove."""
        surplus = len(self.members) + len(self.joining) - self.view.replicas
        named = {each.view.annotations.get(names.REPLACES_ANNOTATION) for each in self.machines}
        marked = sorted((each for each in self.members if each.is_marked), key=lambda m: m.name not in named)
        return marked[: max(surplus, 0)]

    @cached_property
    def leaving(self) -> list[RolloutMachine]:
        found = (each for each in self.machines if each.is_marked or each.view.replacement_for)
        return [each for each in found if each.view.deleted and each not in self.members]

    @cached_property
    def stalled(self) -> list[RolloutMachine]:
        return [each for each in self.replacements if each.has_stalled]

    @property
    def stale_marks(self) -> list[RolloutMachine]:
        """A swap was cut short, or the set grew meanwhile. It would remove these in place of others."""
        kept = [*self.swapped_out, *(old for _, old in self.pairs if self.may_proceed)]
        return [each for each in self.members if each.is_marked and each not in kept]

    # What may happen

    @property
    def surge(self) -> int:
        given = self.settings.max_surge
        return (
            max(math.ceil(given * self.view.replicas / 100), 1) if self.settings.surge_is_percent else given
        )

    @property
    def in_flight(self) -> int:
        outside = sum(not each.has_joined for each in self._outside)
        return outside + len(self.swapped_out) + len(self.leaving)

    @property
    def has_work(self) -> bool:
        is_unfinished = self.in_flight or self.joining or any(each.is_marked for each in self.members)
        return not self.view.deleted and bool(self.due or is_unfinished or self.settings.request)

    @property
    def may_proceed(self) -> bool:
        return not (self.settings.is_paused or self.obstacle or self.has_stalled)

    @property
    def has_stalled(self) -> bool:
        return bool(self.stalled or (self.backs_off_until and not self.replacements))

    @cached_property
    def backs_off_until(self) -> datetime | None:
        """Whatever keeps removing replacements before their swap, it must not become a loop of launches."""
        for entity in self.fleet.sets.find(("uid", self.view.uid)):
            last = entity.last_replacement
            if last and entity.unswapped - len(self._outside) >= MOST_LOST * self.surge:
                return last + BACKOFF if self.fleet.now < last + BACKOFF else None
        return None

    @cached_property
    def window(self) -> tuple[datetime, datetime] | None:
        given = self.settings.window
        return window.current_or_next(given, self.fleet.now) if given else None

    @property
    def may_start(self) -> bool:
        """By the clock."""
        is_open = self.settings.window is None or (
            self.window is not None and self.window[0] <= self.fleet.now
        )
        return is_open and (self.settings.start is None or self.settings.start <= self.fleet.now)

    @cached_property
    def to_create(self) -> list[Replacement]:
        """A name follows from the objects alone, so a creation that outlives a crash is not doubled."""
        room = max(self.surge - self.in_flight, 0) if self.may_start and not self.backs_off_until else 0
        template = replacement_annotations(self.view)[names.TEMPLATE_HASH_ANNOTATION]
        found = []
        for old in self.candidates[len(self.replacements) :][:room]:
            choices = (
                machine_name(self.view.name, f"{old.view.uid}/{template}/{n}") for n in itertools.count()
            )
            found.append(Replacement(Ref(next(filter(self._is_free, choices))), old.ref))
        return found

    def _is_free(self, name: str) -> bool:
        is_used = self.fleet.machines.find(("name", name)) or self.fleet.instances.find(("name", name))
        return not is_used and all(each.name != name for each in self.machines)

    @cached_property
    def pairs(self) -> list[tuple[RolloutMachine, RolloutMachine]]:
        """New and old. Only while the set has its size, so that it removes exactly the marked ones."""
        if len(self.members) + len(self.joining) - len(self.swapped_out) != self.view.replicas:
            return []
        available = [each for each in self.replacements if each.is_available and may_act_on(each.view)]
        return list(zip(available, self.candidates, strict=False))

    @cached_property
    def is_unknown(self) -> str:
        """What keeps us from knowing which Machines are due, or nothing."""
        sources = self.fleet.sources
        if why := refusal(self.view) or self.view.flaw:
            return why
        if not may_act_on(self.view):
            return "the MachineSet is paused or migrating"
        if not members_are_synced(self.fleet, self.view) or not sources.can_trust_absence("Node"):
            return "not all Machines and Nodes can be seen"
        return ""

    @cached_property
    def awaits_ec2_until(self) -> datetime | None:
        """Until a run has had EC2's first answers, more Machines may be due than it knows of."""
        settings, sources = self.settings, self.fleet.sources
        until = self.fleet.run.time + EC2_PATIENCE
        is_asked = (settings.is_auto or settings.request) and not settings.is_aborted
        if not is_asked or not self.members or self.fleet.is_dump or self.fleet.now >= until:
            return None
        scopes, events = sources.get("Instance", {}), sources.get("ScheduledEvent", {})
        heard = {name for name, each in events.items() if each.state != "lost"}
        answered = [name in heard or each.state == "unavailable" for name, each in scopes.items()]
        return None if answered and all(answered) else until

    @cached_property
    def obstacle(self) -> str:
        """Why no Machine may be replaced just now, or nothing."""
        return self.is_unknown or self._cluster_obstacle() or self._set_obstacle()

    def _cluster_obstacle(self) -> str:
        fleet = self.fleet
        if fleet.is_paused:
            return "machinelog is paused by its ConfigMap"
        for kind in () if fleet.is_dump else (ClusterVersionView.kind, "MachineConfigPool"):
            if not fleet.sources.is_synced(kind) and not fleet.sources.api_is_missing(kind):
                return f"{kind} objects cannot be seen, so an update may be under way"
        for version in fleet.configs.all(ClusterVersionView):
            if version.is_updating or version.set_aside:
                return f"the cluster is updating to {version.current or 'another version'}"
        pools = {fleet.pool_counts.pool_of.get(each.node.name, "") for each in self.due if each.node}
        return next(
            (f"MachineConfigPool {e} is updating" for e in sorted(pools) if _is_updating(fleet, e)), ""
        )

    def _set_obstacle(self) -> str:
        if self.due and not self.candidates and not self.swapped_out and not self.leaving:
            first, more = self.due[0], f" (so are {len(self.due) - 1} more)" if self.due[1:] else ""
            why = first.hold or "the set does not own it yet"
            return f"Machine {first.name} is held back, since {why}{more}"
        staying = [each for each in self.members if each not in self.swapped_out]
        # Replacing an unready Machine does no harm. But many at once are likelier an outage than many faults.
        unready = [each for each in staying if not each.is_ready]
        own = [each for each in unready if each in self.candidates]
        others = [each for each in unready if each not in own]
        others += [each for each in own if each.can_have_pods][self.surge :]
        if others and self.due:
            return f"Machine {others[0].name} is not Ready, and the rollout does not account for that"
        for each in staying if self.due else ():
            if each.goes_first and not each.is_marked and each not in self.candidates:
                return f"Machine {each.name} is marked for deletion, so the set would remove it instead"
        labels = replacement_labels(self.view)
        for other in (each.view for each in self.fleet.sets.values() if each.name != self.view.name):
            if other.api == self.view.api and not other.selector.is_empty and other.selector.matches(labels):
                return f"MachineSet {other.name} would adopt a replacement, since its selector matches"
        return ""

    @property
    def stall(self) -> str:
        if self.stalled:
            return f"its replacement {self.stalled[0].name} does not come up"
        until = self.backs_off_until
        return (
            f"its replacements keep being deleted before their swap; the next comes at {until:%H:%M:%SZ}"
            if until
            else ""
        )

    def times(self) -> list[datetime | None]:
        """When the clock alone may change something."""
        found = [self.settings.start, self.backs_off_until, *(self.window or () if self.due else ())]
        found.append(self.awaits_ec2_until if self.has_work else None)
        found += (outdated.expires_at(each.view, self.view) for each in self.members if self.settings.is_auto)
        return found + [time for each in self.replacements for time in (each.available_at, each.given_up_at)]


def _is_updating(fleet: Fleet, name: str) -> bool:
    """A paused pool only finishes the Nodes that it has begun. A Node that is new has no config yet."""
    pool, counts = fleet.pools_by_name.get(name), fleet.pool_counts.counts(name)
    if pool is None or counts.updated_machine_count == counts.machine_count:
        return False
    for node, marks in fleet.pool_counts.members[name].items():
        said = fleet.nodes[node].annotations
        current = said.get(names.CURRENT_CONFIG_ANNOTATION)
        is_begun = current != said.get(names.DESIRED_CONFIG_ANNOTATION)
        if current and not marks.updated and (is_begun or not pool.view.paused):
            return True
    return False
