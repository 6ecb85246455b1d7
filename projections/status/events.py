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


def _by_stored_name(reasons: dict[type[e.BaseEffect], str]) -> dict[str, str]:
    return {type.stored_name(): reason for type, reason in reasons.items()}


GAVE_UP = "Gave up draining"
SUCCESS_REASONS = _by_stored_name(
    {
        e.Launch: "Create",
        e.Drain: "DrainSucceeded",
        e.Terminate: "Delete",
        e.ReleaseHost: "DedicatedHost",
        e.AssociateAddress: "ElasticIPAssociated",
        e.DelegateRemediation: "RemediationDelegated",
        e.Evacuate: "SpotInterrupted",
        e.SetProviderId: "ProviderIDSet",
        e.RepairBootImage: "BootImageRepaired",
        e.ReplaceMachines: "MachineReplaced",
        e.CreateReplacements: "ReplacementCreated",
        e.SwapMachines: "MachineReplaced",
        e.DeleteReplacements: "ReplacementDeleted",
        e.CheckWorkloads: "WorkloadsRecovered",
        e.RecheckWorkloads: "WorkloadsRecovered",
        e.CompleteRollout: "RolloutComplete",
    }
)
FAILURE_REASONS = _by_stored_name(
    {
        e.Resolve: "FailedCreate",
        e.Launch: "FailedCreate",
        e.Drain: "DrainRequeued",
        e.Terminate: "FailedDelete",
        e.RemoveNode: "FailedDelete",
        e.Release: "FailedDelete",
        e.ReleaseHost: "FailedReleaseHost",
        e.AssociateAddress: "FailedAssociateEIP",
        e.CreateMachine: "ReconcileError",
        e.AdoptMachine: "ReconcileError",
        e.ScaleDown: "ReconcileError",
        e.Mirror: "SynchronizationWarning",
    }
)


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
        case r.EffectFailed() if (
            record.code in ("PodsLeaving", "VolumesAttached") or record.key == e.InspectBoot.stored_name()
        ):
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
