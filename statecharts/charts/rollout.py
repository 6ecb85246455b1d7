"""The `rollout` chart: replaces the Machines of one set that are due, new before old.

A replacement is created outside the set. Once it is available, the old Machine is marked for deletion and the
replacement gets the set's labels. The set then has one too many, and removes the marked one. So nothing here
writes `spec.replicas`, and it works the same beside the stock controllers. The next Machine goes only once
the pods of the last one run again.

This chart is the set's as a whole. The steps of each swap are the tables in `rollout_steps.py`.
"""

from datetime import datetime, timedelta

from statecharts.charts.chart import Chart, Edge, State, detour, forward, when
from statecharts.charts.rollout_actions import ACTIONS, Path
from statecharts.charts.rollout_steps import Rollout
from statecharts.state.entities import MachineSet

HOUR = 3600


def states() -> list[State[Path]]:
    return [
        State("Idle"),
        State("Replacing.Launching", "a replacement to become available", HOUR),
        State("Replacing.Queued", "another set's drain to end", 24 * HOUR),
        State("Replacing.Swapping", "the set to take in the replacement and remove the old Machine", 600),
        State("Replacing.Draining", "the old Machine to be drained and gone", HOUR),
        State("Replacing.AwaitingPods", "the pods that the drain moved to be Ready again", HOUR),
        State("Waiting.Paused", "the rollout to be resumed"),
        State("Waiting.Stalled", "its replacement or its pods to come up, or a person to step in"),
        State("Waiting.Blocked", "it to be safe to go on", 24 * HOUR),
        State("Waiting.Scheduled", "its start time or its window"),
        State("Finishing", "the last Machines that it removed to be gone", HOUR),
    ]


def edges() -> list[Edge[Path, Rollout]]:
    anywhere: list[Path] = ["Idle", "Replacing", "Waiting"]
    return [
        forward(["Replacing", "Waiting"], "Finishing", nothing_is_due),
        forward(["Finishing"], "Idle", nothing_is_left),
        detour(["Idle"], "Finishing", something_is_left_over),
        detour(anywhere, "Waiting.Paused", rollout_is_paused),
        detour(anywhere, "Waiting.Stalled", replacement_has_stalled),
        detour(anywhere, "Waiting.Blocked", rollout_is_blocked),
        detour(anywhere, "Waiting.Scheduled", it_is_not_the_time),
        forward(["Idle", "Waiting"], "Replacing.Launching", rollout_may_go_on),
        forward(["Replacing"], "Replacing.AwaitingPods", drain_has_ended),
        forward(["Replacing.AwaitingPods"], "Replacing.Launching", pods_are_back),
        detour(["Replacing"], "Replacing.Queued", another_set_drains),
        forward(["Replacing.Queued"], "Replacing.Launching", its_turn_has_come),
        forward(["Replacing.Launching"], "Replacing.Swapping", replacement_is_available),
        forward(["Replacing.Launching", "Replacing.Swapping"], "Replacing.Draining", only_removals_are_left),
        forward(["Replacing.Swapping"], "Replacing.Launching", replacement_is_awaited),
        forward(["Replacing.Draining"], "Replacing.Launching", there_is_room_for_more),
    ]


def _is_under_way(rollout: Rollout) -> bool:
    """While it cannot tell what is due, a rollout neither ends nor begins of its own accord."""
    if rollout.missing_source:
        return rollout.has_work and bool(rollout.in_flight or rollout.due or not rollout.settings.invalid)
    if rollout.settings.drain and not rollout.view.deleted:
        return True
    start = rollout.settings.start if rollout.settings.request else None
    is_scheduled = start is not None and start > rollout.fleet.now
    return bool(rollout.due or rollout.swapped_out or rollout.joining) or is_scheduled


@when("no Machine is due")
def nothing_is_due(rollout: Rollout) -> bool:
    return not _is_under_way(rollout)


@when("nothing is left, or another rollout begins")
def nothing_is_left(rollout: Rollout) -> bool:
    return not something_is_left_over(rollout)


@when("a rollout has left something behind")
def something_is_left_over(rollout: Rollout) -> bool:
    return nothing_is_due(rollout) and rollout.has_work and not rollout.missing_source


@when("it is paused")
def rollout_is_paused(rollout: Rollout) -> bool:
    return _is_under_way(rollout) and rollout.settings.is_paused


@when("a replacement fails, or pods do not come back")
def replacement_has_stalled(rollout: Rollout) -> bool:
    return _is_under_way(rollout) and not rollout.settings.is_paused and bool(rollout.stall)


@when("an update, an unready Machine or a hold is in the way")
def rollout_is_blocked(rollout: Rollout) -> bool:
    is_stopped = not _is_under_way(rollout) or rollout.settings.is_paused or rollout.stall
    return not is_stopped and bool(rollout.obstacle)


@when("its window is closed")
def it_is_not_the_time(rollout: Rollout) -> bool:
    may_only_finish = _is_under_way(rollout) and rollout.may_proceed and not rollout.may_start
    return may_only_finish and rollout.in_flight == rollout.count_at("Late")


@when("a Machine is due and may be replaced")
def rollout_may_go_on(rollout: Rollout) -> bool:
    return _is_under_way(rollout) and rollout.may_proceed and not it_is_not_the_time(rollout)


@when("the old Machine is drained")
def drain_has_ended(rollout: Rollout) -> bool:
    return rollout.awaits_pods


@when("its workloads are back as they were")
def pods_are_back(rollout: Rollout) -> bool:
    return not rollout.awaits_pods


@when("another set is draining")
def another_set_drains(rollout: Rollout) -> bool:
    is_queued = rollout.count_at("Queued") > 0 and not rollout.settings.drain
    return is_queued and not replacement_is_available(rollout) and bool(rollout.sets_ahead)


@when("no other set is draining")
def its_turn_has_come(rollout: Rollout) -> bool:
    return not another_set_drains(rollout)


@when("a replacement is available")
def replacement_is_available(rollout: Rollout) -> bool:
    return rollout.count_at("Swapping", "Marked", "Joining", "Joined") > 0


@when("a replacement is wanted or starting")
def replacement_is_awaited(rollout: Rollout) -> bool:
    awaited = rollout.count_at("Wanted", "Launching", "Late", "Available")
    return awaited > 0 and not replacement_is_available(rollout)


@when("only Machines that are going are left")
def only_removals_are_left(rollout: Rollout) -> bool:
    return not replacement_is_available(rollout) and not replacement_is_awaited(rollout)


@when("the surge has room for the next")
def there_is_room_for_more(rollout: Rollout) -> bool:
    return not only_removals_are_left(rollout)


ROLLOUT = Chart("rollout", states(), edges(), ACTIONS)


def due_at(machine_set: MachineSet) -> datetime | None:
    """When its wait becomes a finding. A replacement's minReadySeconds come on top."""
    deadline, since = ROLLOUT.states[machine_set.rollout_state].deadline, machine_set.rollout_since
    if deadline is None or since is None:
        return None
    if machine_set.rollout_state == "Replacing.Launching":
        deadline += machine_set.view.min_ready_seconds
    return since + timedelta(seconds=deadline)
