"""What the rollouts of the cluster's other sets mean for one set: they drain one at a time."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from statecharts.model.pairing import may_act_on
from statecharts.model.rollouts import RolloutDrain
from statecharts.model.views import MachineView, SetView
from statecharts.policies.membership import is_member
from statecharts.policies.rollouts.machine import PAST_DRAINING, Removable
from statecharts.state.fleet import Fleet

ENDING_GRACE = timedelta(minutes=5)  # for a drained Machine to go. After that its set only waits


def pods_are_due_back(fleet: Fleet, drain: RolloutDrain | None) -> datetime | None:
    """A budget that blocks the drain for one workload must not hide the loss of the others."""
    if drain is None or (since := drain.ended or drain.short_since) is None:
        return None
    return since + timedelta(seconds=fleet.run.settings.join_deadline)


def missing_pods(fleet: Fleet, of: SetView) -> str:
    """Names the workloads that have not come back in time from the set's last drain."""
    drain = of.rollout.drain
    if of.deleted or drain is None or (due := pods_are_due_back(fleet, drain)) is None or fleet.now < due:
        return ""
    what = f"have not come back from the drain of {drain.machine}" if drain.machine else "fail on new Nodes"
    doubt = "" if may_act_on(of) else " (not counted again while the set is paused or migrating)"
    return f"pods {what}: {shortfalls(drain)}{doubt}"


def shortfalls(drain: RolloutDrain, most: int = 3) -> str:
    said = [
        f"{count.workload} has {count.ready} of the {count.ready_before} Ready pods that it had"
        for count in drain.workloads
        if count.ready < count.ready_before
    ]
    more = f"; and {len(said) - most} more workloads lack pods" if len(said) > most else ""
    return "; ".join(said[:most]) + more


def draining_sets(fleet: Fleet, sets: Iterable[SetView], removed: Iterable[MachineView]) -> list[str]:
    """Their names. `removed` has the Machines that any rollout has marked or deleted."""
    by_name = {view.name: view for view in sets if not view.deleted}
    found = {name for name, view in by_name.items() if view.rollout.drain}
    for view in removed:
        owner = view.owner or (view.mirror and view.mirror.owner)
        of = by_name.get(owner.name if owner else view.replacement_for)
        if of is None:
            continue
        if _is_draining(Removable(fleet, view)) if view.deleted else is_member(view, of):
            found.add(of.name)
    return sorted(found)


def stops_counting_at(machine: Removable) -> datetime | None:
    if machine.scope and machine.state in PAST_DRAINING:
        return machine.scope.since + ENDING_GRACE
    return None


def _is_draining(machine: Removable) -> bool:
    if not machine.has_had_a_node or machine.state == "Deleting.PreTerminateHooks":
        return False
    end = stops_counting_at(machine)
    return end is None or machine.fleet.now < end
