"""The answer of `machinelog rollout plan`: what a rollout would replace now, and in which order."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from projections.wording import moment
from statecharts.model.pods import Workloads
from statecharts.policies.drain_plan import plan_drain, refusing_budgets, survey_drain
from statecharts.policies.rollouts import moved_pods
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.policies.rollouts.outdated import Reason
from statecharts.policies.rollouts.requests import refusal
from statecharts.policies.rollouts.scope import RolloutScope
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet


class Why(Struct, rename="camel"):
    code: str
    message: str
    field: str | None
    old: str | None
    new: str | None
    time: datetime | None


class Blocker(Struct, rename="camel"):
    pod: str
    budgets: list[str]


class PlannedMachine(Struct, rename="camel"):
    order: int | None  # none for one that is held back
    name: str
    node: str | None
    reasons: list[Why]
    held_by: str | None
    blocked_by: list[Blocker]


class Plan(Struct, rename="camel"):
    name: str
    replicas: int
    max_surge: int
    refusal: str | None  # why the set cannot have a rollout at all
    waits_because: str | None
    machines: list[PlannedMachine]


def plan(fleet: Fleet, machine_set: MachineSet, workloads: Workloads, replaces_all: bool = False) -> Plan:
    settings = replace(machine_set.view.rollout, is_auto=True, is_aborted=False)
    if replaces_all:
        settings = replace(settings, start=fleet.now + timedelta(seconds=1), replaces_all=True)
    rollout = RolloutScope.of(fleet, machine_set, replace(machine_set.view, rollout=settings))
    pods = {machine.name: workloads.on(machine.node.name) for machine in rollout.machines if machine.node}
    for machine in rollout.machines:
        holding, summary = moved_pods.summary(pods.get(machine.name, []), fleet.now)
        if holding:
            machine.holding_pods, machine.pods = holding, summary
    why_not = refusal(rollout.view)
    order = {old.name: place for place, old in enumerate(rollout.candidates, 1)}
    machines = [
        PlannedMachine(
            order=None if why_not else order.get(machine.name),
            name=machine.name,
            node=machine.node.name if machine.node else None,
            reasons=list(map(_why, machine.due_by)),
            held_by=machine.hold or None,
            blocked_by=list(_blockers(workloads, machine, fleet.now)),
        )
        for machine in sorted(rollout.due, key=lambda old: old.name not in order)
    ]
    waits = ""
    if machines and not why_not:
        waits = "it is paused" if settings.is_paused else rollout.stall or rollout.obstacle
    if not waits and machines and rollout.window and not rollout.window_is_open:
        waits = f"its window opens at {moment(rollout.window[0])}"
    view = machine_set.view
    return Plan(view.name, view.replicas, rollout.surge, why_not or None, waits or None, machines)


def in_words(reason: Reason) -> str:
    when = moment(reason.time) if reason.time else ""
    return {
        "Drifted": f"{reason.field}: {reason.old or '(default)'} -> {reason.new or '(default)'}",
        "Expired": f"it fell due by its age at {when}",
        "ScheduledEvent": f"AWS has scheduled an {reason.field} for {when}",
        "Requested": "every Machine is to be replaced",
    }[reason.code]


def _why(reason: Reason) -> Why:
    message = in_words(reason)
    if reason.code == "Drifted":
        return Why(reason.code, message, reason.field, reason.old, reason.new, None)
    return Why(reason.code, message, None, None, None, reason.time)


def _blockers(workloads: Workloads, machine: RolloutMachine, now: datetime) -> Iterator[Blocker]:
    if (node := machine.node) is None:
        return
    drain = plan_drain(survey_drain(workloads, node, machine.view, now))
    for pod, planned in zip(workloads.all_on(node.name), drain, strict=True):
        if planned.verdict == "Refused":
            budgets = refusing_budgets(workloads, pod)
            yield Blocker(f"{pod.namespace}/{pod.name}", [budget.view.name for budget in budgets])
