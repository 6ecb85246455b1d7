"""Which Machines are a set's, and how many are ready. An event costs the same in a set of any size."""

from datetime import datetime, timedelta

from statecharts.model.names import REPLACES_ANNOTATION
from statecharts.model.pairing import both_sides, goes_with_mirror_set, is_stray, object_in
from statecharts.model.views import MachineView, SetView
from statecharts.policies.node_link import linked_node
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet
from statecharts.state.machines import NO_OWNER
from statecharts.state.set_members import Entry, SetMembers


def is_member(view: MachineView, of: SetView) -> bool:
    """Its own, or free to adopt. A Failed Machine counts, so it is not replaced; a deleting one does not.

    One whose mirror alone is deleted still counts, since a mirror may go alone.
    """
    if view.deleted and not goes_with_mirror_set(view, of):
        return False
    if is_stray(view, of if of.api == "ClusterAPI" else None):
        return False
    own = (of.uid, of.mirror.uid if of.mirror else "")
    first, second = view.owner, view.mirror and view.mirror.owner
    is_own = (first is not None and first.uid in own) or (second is not None and second.uid in own)
    if view.set_aside and not view.labels:  # they were too large to read
        return is_own
    return (is_own or not (first or second)) and is_selected(view, of)


def is_selected(view: MachineView, of: SetView) -> bool:
    """Labels are written differently under the two APIs, so like is held against like."""
    for side in both_sides(of):
        if obj := object_in(view, side.api):
            return not side.selector.is_empty and side.selector.matches(obj.labels)
    return False


def is_owned(view: MachineView) -> bool:
    return view.owner is not None or (view.mirror is not None and view.mirror.owner is not None)


def members(fleet: Fleet, machine_set: MachineSet) -> list[Machine]:
    return [fleet.machines[id] for id in sorted(members_of(fleet, machine_set).entries)]


def is_joining(view: MachineView, of: SetView) -> bool:
    """A replacement that a rollout has let in, but whose mirror the set cannot select yet."""
    side = object_in(of, view.api)
    if side is None or view.api == of.api or view.deleted or REPLACES_ANNOTATION not in view.annotations:
        return False
    return side.selector.matches(view.labels) and not is_member(view, of)


def count_lacking(fleet: Fleet, machine_set: MachineSet) -> int:
    """How many Machines the set is short of. A replacement counts from when it is let in, as in a rollout."""
    of = machine_set.view
    let_in = fleet.machines.find(("joining", of.mirror.uid)) if of.mirror else []
    joining = sum(is_joining(machine.view, of) for machine in let_in)
    return max(of.replicas - len(members_of(fleet, machine_set).entries) - joining, 0)


def available_times(fleet: Fleet, machine_set: MachineSet) -> list[datetime]:
    wait = timedelta(seconds=machine_set.view.min_ready_seconds)
    entries = members_of(fleet, machine_set).entries.values()
    return [entry.ready_since + wait for entry in entries if entry.ready_since and entry.is_owned]


def members_of(fleet: Fleet, machine_set: MachineSet) -> SetMembers:
    while fleet.sets.changed_machines:
        try:
            _sort_into_sets(fleet, fleet.sets.changed_machines.pop())
        except Exception:  # each is counted afresh, and only a set that has that Machine raises again
            fleet.sets.members.clear()
    rule, found = _rule(machine_set.view), fleet.sets.members.get(machine_set.id)
    if found is None or found.rule != rule:
        found = SetMembers(rule)
        for machine in fleet.machines.owned_by(machine_set, ("owner", NO_OWNER)):
            found.put(machine.id, _entry(fleet, machine, machine_set.view))
        fleet.sets.members[machine_set.id] = found
    return found


def _sort_into_sets(fleet: Fleet, id: str) -> None:
    machine = fleet.machines.get(id)
    owner = fleet.sets.owner_of(machine.view) if machine else None
    for set_id, set_members in fleet.sets.members.items():
        if machine and (id in set_members.entries or owner is None or owner.id == set_id):
            set_members.put(id, _entry(fleet, machine, fleet.sets[set_id].view))
        elif id in set_members.entries:
            set_members.put(id, None)


def _rule(view: SetView) -> object:
    """All that a set's members depend on, besides the Machines."""
    both = both_sides(view)
    return [(obj.uid, obj.selector, obj.template_labels, obj.deleted, obj.resolved_authority) for obj in both]


def _entry(fleet: Fleet, machine: Machine, of: SetView) -> Entry | None:
    """Taints and cordons play no part in readiness, as under the stock controller."""
    view = machine.view
    if not machine.objects or not is_member(view, of):
        return None
    node = linked_node(fleet, machine)
    ready_since = None
    if node and node.is_ready and not view.unmet_gate:
        ready_since = node.condition("Ready").since or node.created
    is_labelled = of.template_labels.items() <= (object_in(view, of.api) or view).labels.items()
    return Entry(is_owned(view), is_labelled, ready_since)
