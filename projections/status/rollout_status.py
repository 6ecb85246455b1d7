"""The answer of `machinelog rollout status`: how far each set's rollout has come."""

from datetime import datetime

from msgspec import Struct

from projections.wording import moment, some
from statecharts.charts.rollout import ROLLOUT
from statecharts.model.effects import Drain, Launch
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.policies.rollouts.other_sets import shortfalls
from statecharts.policies.rollouts.requests import invalid_request
from statecharts.policies.rollouts.scope import RolloutScope
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet


class RolloutStatus(Struct, rename="camel"):
    name: str
    state: str
    auto: bool
    aborted: bool
    invalid: bool
    outdated: int
    replaced: int
    total: int  # those, and the Machines that are still due
    replacements: list[str]  # not in the set yet
    leaving: list[str]
    began: datetime | None
    seconds_left: int | None
    waits_for: str | None
    problem: str | None


def outdated_count(fleet: Fleet, machine_set: MachineSet) -> int:
    return sum(bool(each.outdated_by) for each in RolloutScope.of(fleet, machine_set).members.all)


def rollout_status(fleet: Fleet, machine_set: MachineSet) -> RolloutStatus:
    r, state = RolloutScope.of(fleet, machine_set), machine_set.rollout_state
    began = None if state == "Idle" else _began(r, machine_set)
    done = [e for e in (*r.members.all, *r.joining) if e.has_joined and began and e.view.created >= began]
    left, problem = None, _problem(r, machine_set)
    if done and state.startswith("Replacing") and not problem:
        spent = fleet.now - min(each.view.created for each in done)
        left = round(spent.total_seconds() / len(done) * len(r.due))
    return RolloutStatus(
        name=machine_set.name,
        state=state,
        auto=r.settings.is_auto,
        aborted=r.settings.is_aborted,
        invalid=bool(invalid_request(r.view)),
        outdated=sum(bool(each.outdated_by) for each in r.members.all),
        replaced=len(done),
        total=len(done) + len(r.due),
        replacements=[each.name for each in (*r.replacements, *r.needless)],
        leaving=[each.name for each in (*r.swapped_out, *r.leaving)],
        began=began,
        seconds_left=left,
        waits_for=waits_for(r, machine_set) or None,
        problem=problem or None,
    )


def waits_for(r: RolloutScope, machine_set: MachineSet) -> str:
    match machine_set.rollout_state:
        case "Waiting.Scheduled" if r.settings.start and r.settings.start > r.fleet.now:
            return f"its start at {moment(r.settings.start)}"
        case "Waiting.Scheduled" if r.window:
            return f"its window, which opens at {moment(r.window[0])}"
        case "Replacing.Launching" if r.matches and r.size != r.view.replicas:
            return f"its controller to bring the set from {r.size} Machines to {r.view.replicas}"
        case "Replacing.Launching" if r.replacements:
            names = some([each.name for each in r.replacements], 3)
            return f"{names} to become available" + "".join(f": {why}" for why in list(r.unfit.values())[:1])
        case "Replacing.Queued" if r.sets_ahead:
            return f"the drain in MachineSet {some(r.sets_ahead, 3)} to end, and its pods to be back"
        case "Replacing.Launching" if r.fleet.is_dump:
            return (
                "the daemon to create a replacement, unless a pod holds the Machine, as `rollout plan` shows"
            )
        case "Replacing.AwaitingPods" | "Waiting.Stalled" if (drain := r.settings.drain) and drain.workloads:
            return (
                f"the pods of {some([str(each.workload) for each in drain.workloads], 3)} to be Ready again"
            )
        case "Replacing.Draining" | "Finishing" if r.leaving:
            return f"{some([each.name for each in r.leaving], 3)} to be drained and gone"
        case "Finishing" if held := [each for each in r.needless if each.hold]:
            return f"its spare replacement {held[0].name} to be let go: {held[0].hold}"
        case "Finishing" if r.needless and r.sets_ahead:
            return f"its turn to drain a spare replacement, after MachineSet {some(r.sets_ahead, 3)}"
        case "Finishing" if r.awaits_ec2_until:
            return "EC2 to say whether more Machines are due"
    return ROLLOUT.states[machine_set.rollout_state].waits_for


def _problem(r: RolloutScope, machine_set: MachineSet) -> str:
    state, fleet = machine_set.rollout_state, r.fleet
    if state == "Waiting.Blocked":
        return r.obstacle
    if state == "Waiting.Stalled":
        return f"{r.stall}; see `machinelog diagnose`"
    if state == "Idle":
        return invalid_request(r.view) or ("the last one was aborted" if r.settings.is_aborted else "")
    if not fleet.is_dump and not (fleet.running and "rollouts" in fleet.run.duties):
        return "no daemon runs with the duty rollouts"
    errors = [each.error for each in machine_set.requests.values() if each.effect.duty == "rollouts"]
    found = next(
        filter(None, [*errors, *map(_blocked_drain, r.leaving), *map(_slow_launch, r.replacements)]), ""
    )
    return f"{found}; meanwhile {lack}" if found and (lack := lacking_pods(r)) else found


def still_due(r: RolloutScope) -> list[str]:
    return [f"{len(r.due)} of its {len(r.members.all)} Machines are still to be replaced"] if r.due else []


def lacking_pods(r: RolloutScope) -> str:
    return shortfalls(r.settings.drain) if r.settings.drain else ""


def _slow_launch(machine: RolloutMachine) -> str:
    own = machine.scope and machine.scope.machine.request_for(Launch)
    error = (own.error if own else "") or (machine.view.last_error if not machine.view.provider_id else "")
    return error and f"{machine.name} has no instance yet: {error}"


def _blocked_drain(machine: RolloutMachine) -> str:
    if machine.scope is None or machine.scope.machine.state != "Deleting.Draining":
        return ""
    own = machine.scope.machine.request_for(Drain)
    error = own.error if own and own.error_code == "DrainBlocked" else ""
    error = error if machine.scope.is_managed else machine.view.last_error
    return error and f"the drain of {machine.name} is blocked: {error}"


def _began(r: RolloutScope, machine_set: MachineSet) -> datetime | None:
    """Creation times are whole seconds. Without a log, it began no earlier than its youngest old Machine."""
    if r.settings.start:
        return r.settings.start
    if r.fleet.is_dump:
        return max((each.view.created for each in (*r.due, *r.swapped_out, *r.leaving)), default=None)
    return machine_set.rollout_began and machine_set.rollout_began.replace(microsecond=0)
