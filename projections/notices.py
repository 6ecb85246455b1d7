"""Which records become Kubernetes Events. The reasons are the stock controllers' own."""

from msgspec import Struct

from projections.findings.joining import in_short, stall_in_short
from statecharts import records as r
from statecharts.effects import Duty
from statecharts.fleet import Fleet
from statecharts.situation import Situation

SUCCESS_REASONS = {
    "Launch": "Create",
    "Drain": "DrainSucceeded",
    "Terminate": "Delete",
    "Remediate": "MachineDeleted",
    "DelegateRemediation": "RemediationDelegated",
    "Evacuate": "SpotInterrupted",
    "SetProviderId": "ProviderIDSet",
    "RepairBootImage": "BootImageRepaired",
    "ReplaceMachines": "MachineReplaced",
}
FAILURE_REASONS = {
    "Resolve": "FailedCreate",
    "Launch": "FailedCreate",
    "Drain": "DrainRequeued",
    "Terminate": "FailedDelete",
    "RemoveNode": "FailedDelete",
    "Release": "FailedDelete",
    "CreateMachine": "ReconcileError",
    "AdoptMachine": "ReconcileError",
    "ScaleDown": "ReconcileError",
    "Remediate": "MachineDeletionFailed",
    "Mirror": "SynchronizationWarning",
}


class Notice(Struct, frozen=True):
    reason: str
    message: str
    is_warning: bool = False
    duty: Duty = "machines"  # without which it is not ours to say; none for the outcome of our own effect


def notice_for(fleet: Fleet, record: r.Record) -> Notice | None:
    machine = fleet.machines.get(record.entity)
    match record:
        case r.EffectSucceeded() if record.key in SUCCESS_REASONS and record.note:
            return Notice(SUCCESS_REASONS[record.key], record.note, duty="")
        case r.EffectFailed(code="PodsLeaving" | "VolumesAttached") | r.EffectFailed(key="InspectBoot"):
            return None
        case r.EffectFailed(code="DrainBlocked"):
            return Notice("DrainBlocked", record.message, is_warning=True)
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
            return Notice("JoinStalled", stall_in_short(Situation(fleet, machine)), is_warning=True)
        case r.MemberLost(evidence=evidence) if evidence and machine:
            return Notice("JoinStalled", in_short(evidence), is_warning=True)
        case r.Assessed(health="Unhealthy") if machine:
            reason = "DetectedUnhealthy" if machine.view.owner else "SkippedNoController"
            return Notice(reason, f"Unhealthy by {record.check.name}: {record.reason}", True, "health")
        case r.Warned() if record.message:
            reason = "FailedValidate" if record.reason == "InvalidSpec" else record.reason
            return Notice(
                reason, record.message, True, "health" if record.entity in fleet.checks else "machines"
            )
    return None
