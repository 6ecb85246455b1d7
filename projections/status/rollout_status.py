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
    return sum(bool(machine.outdated_by) for machine in RolloutScope.of(fleet, machine_set).members.all)


def rollout_status(fleet: Fleet, machine_set: MachineSet) -> RolloutStatus:
    rollout, state = RolloutScope.of(fleet, machine_set), machine_set.rollout_state
    began = None if state == "Idle" else _began(rollout, machine_set)
    joined = (machine for machine in (*rollout.members.all, *rollout.joining) if machine.has_joined)
    done = [machine for machine in joined if began and machine.view.created >= began]
    left, problem = None, _problem(rollout, machine_set)
    if done and state.startswith("Replacing") and not problem:
        spent = fleet.now - min(machine.view.created for machine in done)
        left = round(spent.total_seconds() / len(done) * len(rollout.due))
    return RolloutStatus(
        name=machine_set.name,
        state=state,
        auto=rollout.settings.is_auto,
        aborted=rollout.settings.is_aborted,
        invalid=bool(invalid_request(rollout.view)),
        outdated=sum(bool(machine.outdated_by) for machine in rollout.members.all),
        replaced=len(done),
        total=len(done) + len(rollout.due),
        replacements=_names(rollout.replacements + rollout.needless),
        leaving=_names(rollout.swapped_out + rollout.leaving),
        began=began,
        seconds_left=left,
        waits_for=waits_for(rollout, machine_set) or None,
        problem=problem or None,
    )


def waits_for(rollout: RolloutScope, machine_set: MachineSet) -> str:
    start, drain = rollout.settings.start, rollout.settings.drain
    match machine_set.rollout_state:
        case "Waiting.Scheduled" if start and start > rollout.fleet.now:
            return f"its start at {moment(start)}"
        case "Waiting.Scheduled" if rollout.window:
            return f"its window, which opens at {moment(rollout.window[0])}"
        case "Replacing.Launching" if rollout.matches and rollout.size != rollout.view.replicas:
            return f"its controller to bring the set from {rollout.size} Machines to {rollout.view.replicas}"
        case "Replacing.Launching" if rollout.replacements:
            awaited = f"{some(_names(rollout.replacements), 3)} to become available"
            return f"{awaited}: {next(iter(rollout.unfit.values()))}" if rollout.unfit else awaited
        case "Replacing.Queued" if rollout.sets_ahead:
            return f"the drain in MachineSet {some(rollout.sets_ahead, 3)} to end, and its pods to be back"
        case "Replacing.Launching" if rollout.fleet.is_dump:
            unless = "unless a pod holds the Machine, as `rollout plan` shows"
            return f"the daemon to create a replacement, {unless}"
        case "Replacing.AwaitingPods" | "Waiting.Stalled" if drain and drain.workloads:
            workloads = [str(count.workload) for count in drain.workloads]
            return f"the pods of {some(workloads, 3)} to be Ready again"
        case "Replacing.Draining" | "Finishing" if rollout.leaving:
            return f"{some(_names(rollout.leaving), 3)} to be drained and gone"
        case "Finishing" if held := [new for new in rollout.needless if new.hold]:
            return f"its spare replacement {held[0].name} to be let go: {held[0].hold}"
        case "Finishing" if rollout.needless and rollout.sets_ahead:
            return f"its turn to drain a spare replacement, after MachineSet {some(rollout.sets_ahead, 3)}"
        case "Finishing" if rollout.awaits_ec2_until:
            return "EC2 to say whether more Machines are due"
    return ROLLOUT.states[machine_set.rollout_state].waits_for


def _names(machines: list[RolloutMachine]) -> list[str]:
    return [machine.name for machine in machines]


def _problem(rollout: RolloutScope, machine_set: MachineSet) -> str:
    state, fleet = machine_set.rollout_state, rollout.fleet
    if state == "Waiting.Blocked":
        return rollout.obstacle
    if state == "Waiting.Stalled":
        return f"{rollout.stall}; see `machinelog diagnose`"
    if state == "Idle":
        aborted = "the last one was aborted" if rollout.settings.is_aborted else ""
        return invalid_request(rollout.view) or aborted
    if not fleet.is_dump and not (fleet.running and "rollouts" in fleet.run.duties):
        return "no daemon runs with the duty rollouts"
    requests = machine_set.requests.values()
    errors = [request.error for request in requests if request.effect.duty == "rollouts"]
    errors += *map(_blocked_drain, rollout.leaving), *map(_slow_launch, rollout.replacements)
    found = next(filter(None, errors), "")
    return f"{found}; meanwhile {lack}" if found and (lack := lacking_pods(rollout)) else found


def still_due(rollout: RolloutScope) -> list[str]:
    due, size = len(rollout.due), len(rollout.members.all)
    return [f"{due} of its {size} Machines are still to be replaced"] if due else []


def lacking_pods(rollout: RolloutScope) -> str:
    return shortfalls(rollout.settings.drain) if rollout.settings.drain else ""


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


def _began(rollout: RolloutScope, machine_set: MachineSet) -> datetime | None:
    """Creation times are whole seconds. Without a log, it began no earlier than its youngest old Machine."""
    if rollout.settings.start:
        return rollout.settings.start
    if rollout.fleet.is_dump:
        old_machines = rollout.due + rollout.swapped_out + rollout.leaving
        return max((old.view.created for old in old_machines), default=None)
    return machine_set.rollout_began and machine_set.rollout_began.replace(microsecond=0)
