"""Which records become Kubernetes Events. The reasons are the stock controllers' own."""

from msgspec import Struct

from projections.status.join_summary import in_short, stall_in_short
from statecharts.model import effects as e
from statecharts.model import records as r
from statecharts.model.effects import Duty
from statecharts.model.views import Ref
from statecharts.policies.health import targeted_object
from statecharts.policies.machine_scope import MachineScope
from statecharts.state.fleet import Fleet

GAVE_UP = "Gave up draining"
ONLY_WAITING = ("PodsLeaving", "VolumesAttached")
SUCCESS_REASONS = {
    e.Launch.stored_name(): "Create",
    e.Drain.stored_name(): "DrainSucceeded",
    e.Terminate.stored_name(): "Delete",
    e.ReleaseHost.stored_name(): "DedicatedHost",
    e.AssociateAddress.stored_name(): "ElasticIPAssociated",
    e.DelegateRemediation.stored_name(): "RemediationDelegated",
    e.Evacuate.stored_name(): "SpotInterrupted",
    e.SetProviderId.stored_name(): "ProviderIDSet",
    e.RepairBootImage.stored_name(): "BootImageRepaired",
    e.ReplaceMachines.stored_name(): "MachineReplaced",
    e.CreateReplacements.stored_name(): "ReplacementCreated",
    e.SwapMachines.stored_name(): "MachineReplaced",
    e.DeleteReplacements.stored_name(): "ReplacementDeleted",
    e.CheckWorkloads.stored_name(): "WorkloadsRecovered",
    e.RecheckWorkloads.stored_name(): "WorkloadsRecovered",
    e.CompleteRollout.stored_name(): "RolloutComplete",
}
FAILURE_REASONS = {
    e.Resolve.stored_name(): "FailedCreate",
    e.Launch.stored_name(): "FailedCreate",
    e.Drain.stored_name(): "DrainRequeued",
    e.Terminate.stored_name(): "FailedDelete",
    e.RemoveNode.stored_name(): "FailedDelete",
    e.Release.stored_name(): "FailedDelete",
    e.ReleaseHost.stored_name(): "FailedReleaseHost",
    e.AssociateAddress.stored_name(): "FailedAssociateEIP",
    e.CreateMachine.stored_name(): "ReconcileError",
    e.AdoptMachine.stored_name(): "ReconcileError",
    e.ScaleDown.stored_name(): "ReconcileError",
    e.Mirror.stored_name(): "SynchronizationWarning",
}


class Notice(Struct, frozen=True):
    reason: str
    message: str
    is_warning: bool = False
    duty: Duty = "machines"  # without which it is not ours to say; none for the outcome of our own effect
    machines: tuple[Ref, ...] = ()  # the Machine API objects that get it, in place of the record's entity


def notice_for(fleet: Fleet, record: r.Record) -> Notice | None:
    machine = fleet.machines.get(record.entity)
    match record:
        case r.EffectSucceeded() if record.note.startswith(GAVE_UP):
            return Notice("DrainTimedOut", record.note, is_warning=True, duty="")
        case r.EffectSucceeded() if record.key in SUCCESS_REASONS and record.note:
            return Notice(SUCCESS_REASONS[record.key], record.note, duty="")
        case r.EffectFailed(code=code) if code in ONLY_WAITING or record.key == e.InspectBoot.stored_name():
            return None
        case r.EffectFailed(code="DrainBlocked"):
            return Notice("DrainBlocked", record.message, is_warning=True)
        case r.EffectFailed() if record.key == e.Remediate.stored_name():
            left = _unremediated(fleet, record.entity)
            return Notice("MachineDeletionFailed", record.message, is_warning=True, duty="", machines=left)
        case r.MachineRemediated() if check := fleet.checks.get(record.entity):
            message = f"Deleted by MachineHealthCheck {check.name}: {record.reason}"
            return Notice("MachineDeleted", message, duty="", machines=(record.machine,))
        case r.EffectFailed():
            reason = FAILURE_REASONS.get(record.key.partition(" ")[0], "FailedUpdate")
            return Notice(reason, record.message, is_warning=True, duty="")
        case r.Transitioned(dest="Deleting.Draining"):
            return Notice("DrainProceeds", "Draining its Node")
        case r.Transitioned(guard="drain_is_waived"):
            return Notice("DrainSkipped", "It has no Node, or is excluded from draining")
        case r.Transitioned(dest="Failed"):
            return Notice("Failed", "It will not recover: see status.errorMessage", is_warning=True)
        case r.Transitioned(dest="Provisioned.Stalled") if machine:
            return Notice("JoinStalled", stall_in_short(MachineScope(fleet, machine)), is_warning=True)
        case r.MemberLost(evidence=evidence) if evidence and machine:
            return Notice("JoinStalled", in_short(evidence), is_warning=True)
        case r.Assessed(health="Unhealthy") if machine:
            reason = "DetectedUnhealthy" if machine.view.owner else "SkippedNoController"
            message = f"Unhealthy by {record.check.name}: {record.reason}"
            return Notice(reason, message, is_warning=True, duty="health")
        case r.Warned() if record.message and record.reason.startswith("Rollout"):
            return Notice(record.reason, record.message, is_warning=True, duty="rollouts")
        case r.Warned() if record.message:
            reason = "FailedValidate" if record.reason == "InvalidSpec" else record.reason
            duty: Duty = "health" if record.entity in fleet.checks else "machines"
            return Notice(reason, record.message, is_warning=True, duty=duty)
    return None


def _unremediated(fleet: Fleet, check_id: str) -> tuple[Ref, ...]:
    check = fleet.checks.get(check_id)
    request = check.request_for(e.Remediate) if check else None
    victims = request.effect.victims if request and isinstance(request.effect, e.Remediate) else ()
    machines = fleet.machines.find(*(("uid", victim.uid) for victim in victims))
    return tuple(targeted_object(machine.view) for machine in machines if not machine.view.deleted)
