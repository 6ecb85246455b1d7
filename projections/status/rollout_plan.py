"""The answer of `machinelog rollout plan`: what a rollout would replace now, and in which order."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from projections.wording import moment
from statecharts.model.pods import Pod, Workloads
from statecharts.policies.evictions import refusing
from statecharts.policies.rollouts import moved_pods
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
    r = RolloutScope.of(fleet, machine_set, replace(machine_set.view, rollout=settings))
    pods = {each.name: workloads.on(each.node.name) for each in r.machines if each.node}
    for each in r.machines:
        holding, summary = moved_pods.summary(pods.get(each.name, []), fleet.now)
        if holding:
            each.holding_pods, each.pods = holding, summary
    why_not, order = refusal(r.view), {each.name: n for n, each in enumerate(r.candidates, 1)}
    machines = [
        PlannedMachine(
            order=None if why_not else order.get(each.name),
            name=each.name,
            node=each.node.name if each.node else None,
            reasons=list(map(_why, each.due_by)),
            held_by=each.hold or None,
            blocked_by=list(_blockers(pods.get(each.name, []), workloads)),
        )
        for each in sorted(r.due, key=lambda each: each.name not in order)
    ]
    waits = "" if why_not or not machines else "it is paused" if settings.is_paused else r.stall or r.obstacle
    if not waits and machines and r.window and r.window[0] > fleet.now:
        waits = f"its window opens at {moment(r.window[0])}"
    return Plan(machine_set.name, r.view.replicas, r.surge, why_not or None, waits or None, machines)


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


def _blockers(pods: list[Pod], workloads: Workloads) -> Iterator[Blocker]:
    for pod in pods:
        if budgets := refusing(workloads, pod):
            yield Blocker(f"{pod.namespace}/{pod.name}", [each.view.name for each in budgets])
