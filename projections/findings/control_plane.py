"""ControlPlaneStalled: the ControlPlaneMachineSet has stopped replacing Machines."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from projections.findings import commands
from projections.findings.finding import Finding, Keyed, Waiting
from projections.wording import sentence
from statecharts.model.configs import ControlPlaneSetView
from statecharts.model.views import Condition
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet

RESOURCE = "controlplanemachinesets.machine.openshift.io"
OPERATOR = "deployment/control-plane-machine-set-operator"
STEP = timedelta(hours=1)  # for one Machine to join etcd, or to leave it
DEGRADED_FOR = timedelta(minutes=15)
NOT_READY = "UnavailableReplicas"  # also said of any reboot, and the Machine's own finding covers the rest


def of_fleet(fleet: Fleet, now: datetime) -> Iterator[Keyed]:
    for view in fleet.configs.all(ControlPlaneSetView):
        machines = _machines(fleet)
        if view.is_active and not view.deleted and (why := _stalled_by(fleet, view, machines, now)):
            yield None, _finding(view, why, machines)


def waiting(fleet: Fleet, now: datetime) -> Iterator[Waiting]:
    for view in fleet.configs.all(ControlPlaneSetView):
        progress = next((each for each in view.conditions if each.type == "Progressing"), None)
        if view.is_active and progress and not _stalled_by(fleet, view, machines := _machines(fleet), now):
            how = "as they are deleted, since its strategy is OnDelete" * (view.strategy == "OnDelete")
            yield Waiting(
                kind=view.kind,
                name=view.name,
                message=f"ControlPlaneMachineSet {view.name} replaces Machines {how or 'one at a time'}",
                since=progress.since,
                evidence=[_state_of(each) for each in machines if each.state != "Running.Ready"],
            )


def _machines(fleet: Fleet) -> list[Machine]:
    return sorted((m for m in fleet.machines.values() if m.view.is_control_plane), key=lambda m: m.name)


def _stalled_by(
    fleet: Fleet, view: ControlPlaneSetView, machines: list[Machine], now: datetime
) -> Condition | None:
    said = {each.type: each for each in view.conditions}
    for each in filter(None, map(said.get, ("Error", "Degraded"))):
        if each.reason != NOT_READY and now >= (each.since or view.created) + DEGRADED_FOR:
            return each
    progress = said.get("Progressing")
    if progress is None or not fleet.sources.can_trust_absence("Machine"):
        return None
    if view.strategy == "OnDelete" and not any(each.view.deleted for each in machines):
        return None  # it waits for a person
    steps = [progress.since or view.created, *(m.view.deleted or m.view.created for m in machines)]
    return progress if now >= max(steps) + STEP else None


def _finding(view: ControlPlaneSetView, why: Condition, machines: list[Machine]) -> Finding:
    unsettled = [each for each in machines if each.state != "Running.Ready"]
    said = sentence(why.message or why.reason or f"it is {why.type}")
    is_slow = why.type == "Progressing"
    return Finding(
        code="ControlPlaneStalled",
        kind=view.kind,
        name=view.name,
        related=[each.name for each in unsettled],
        headline=f"ControlPlaneMachineSet {view.name} "
        + ("does not finish replacing Machines" if is_slow else "cannot replace Machines"),
        cause=f"No control-plane Machine was created or deleted in the last hour. {said}"
        if is_slow
        else said,
        since=why.since,
        evidence=[
            f"{why.type}=True, {why.reason}",
            f"It wants {view.replicas} Machines, and has {view.ready} ready and {view.updated} updated",
            *map(_state_of, unsettled),
        ],
        confirm=[
            commands.in_namespace(view.namespace, "describe", RESOURCE, commands.value(view.name)),
            commands.in_namespace(view.namespace, "logs", OPERATOR, "--tail=50"),
            commands.oc("get", "clusteroperator", "etcd"),
        ],
        fix=[
            *(f"machinelog diagnose {commands.word(each.name)}" for each in unsettled),
            "Mend what that reports." if unsettled else "Mend what the operator's log reports.",
            "Leave the old Machines and their hooks in place: they guard etcd's quorum.",
        ],
    )


def _state_of(machine: Machine) -> str:
    view = machine.view
    hooks = [each.name for each in view.pre_drain] if view.deleted else []
    why = f"held by the preDrain hook {hooks[0]}" if hooks else view.error_message or view.last_error
    state = "not Ready" if machine.phase == "Running" else machine.phase or "not yet started"
    return f"Machine {machine.name} is {state}" + (f": {why}" if why else "")
