"""The `rollout` chart: replaces the Machines of one set that are due, new before old.

A replacement is created outside the set. Once it is available, the old Machine is marked for deletion and the
replacement gets the set's labels. The set then has one too many, and removes the marked one. So nothing here
writes `spec.replicas`, and it works the same beside the stock controllers. The next Machine goes only once
the pods of the last one run again.
"""

from datetime import datetime, timedelta

from statecharts.charts.chart import Chart, Edge, State, detour, forward, when
from statecharts.charts.rollout_actions import ACTIONS, Path
from statecharts.policies.rollouts.scope import RolloutScope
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


def edges() -> list[Edge[Path, RolloutScope]]:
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


def _is_under_way(r: RolloutScope) -> bool:
    """While it cannot tell what is due, a rollout neither ends nor begins of its own accord."""
    if r.missing_source:
        return r.has_work and bool(r.in_flight or r.due or not r.settings.invalid)
    if r.settings.drain and not r.view.deleted:
        return True
    return bool(r.due or r.swapped_out or r.joining) or (bool(r.settings.request) and not _has_started(r))


def _has_started(r: RolloutScope) -> bool:
    return r.settings.start is None or r.settings.start <= r.fleet.now


@when("no Machine is due")
def nothing_is_due(r: RolloutScope) -> bool:
    return not _is_under_way(r)


@when("nothing is left, or another rollout begins")
def nothing_is_left(r: RolloutScope) -> bool:
    return not something_is_left_over(r)


@when("a rollout has left something behind")
def something_is_left_over(r: RolloutScope) -> bool:
    return nothing_is_due(r) and r.has_work and not r.missing_source


@when("it is paused")
def rollout_is_paused(r: RolloutScope) -> bool:
    return _is_under_way(r) and r.settings.is_paused


@when("a replacement fails, or pods do not come back")
def replacement_has_stalled(r: RolloutScope) -> bool:
    return _is_under_way(r) and not r.settings.is_paused and bool(r.stall)


@when("an update, an unready Machine or a hold is in the way")
def rollout_is_blocked(r: RolloutScope) -> bool:
    return _is_under_way(r) and not r.settings.is_paused and not r.stall and bool(r.obstacle)


@when("its window is closed")
def it_is_not_the_time(r: RolloutScope) -> bool:
    return _is_under_way(r) and r.may_proceed and not r.may_start and r.in_flight == len(r.late)


@when("a Machine is due and may be replaced")
def rollout_may_go_on(r: RolloutScope) -> bool:
    return _is_under_way(r) and r.may_proceed and not it_is_not_the_time(r)


@when("the old Machine is drained")
def drain_has_ended(r: RolloutScope) -> bool:
    return r.awaits_pods


@when("its workloads are back as they were")
def pods_are_back(r: RolloutScope) -> bool:
    return not r.awaits_pods


@when("another set is draining")
def another_set_drains(r: RolloutScope) -> bool:
    return bool(r.pairs) and not (r.settings.drain or replacement_is_available(r)) and bool(r.sets_ahead)


@when("no other set is draining")
def its_turn_has_come(r: RolloutScope) -> bool:
    return not another_set_drains(r)


@when("a replacement is available")
def replacement_is_available(r: RolloutScope) -> bool:
    return bool(r.swaps or r.swapped_out or r.joining)


@when("a replacement is wanted or starting")
def replacement_is_awaited(r: RolloutScope) -> bool:
    return not replacement_is_available(r) and (len(r.replacements) > len(r.pairs) or bool(r.to_create))


@when("only Machines that are going are left")
def only_removals_are_left(r: RolloutScope) -> bool:
    return not replacement_is_available(r) and not replacement_is_awaited(r)


@when("the surge has room for the next")
def there_is_room_for_more(r: RolloutScope) -> bool:
    return not only_removals_are_left(r)


ROLLOUT = Chart("rollout", states(), edges(), ACTIONS)


def due_at(machine_set: MachineSet) -> datetime | None:
    """When its wait becomes a finding. A replacement's minReadySeconds come on top."""
    deadline, since = ROLLOUT.states[machine_set.rollout_state].deadline, machine_set.rollout_since
    if deadline is None or since is None:
        return None
    more = machine_set.view.min_ready_seconds * (machine_set.rollout_state == "Replacing.Launching")
    return since + timedelta(seconds=deadline + more)
