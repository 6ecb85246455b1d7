"""Which records become Kubernetes Events. The reasons are the stock controllers' own."""

from msgspec import Struct

from statecharts import records as r

SUCCESS_REASONS = {"Launch": "Create", "Drain": "DrainSucceeded", "Terminate": "Delete"}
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
}


class Notice(Struct, frozen=True):
    reason: str
    message: str
    is_warning: bool = False


def notice_for(record: r.Record) -> Notice | None:
    match record:
        case r.EffectSucceeded() if record.key in SUCCESS_REASONS and record.note:
            return Notice(SUCCESS_REASONS[record.key], record.note)
        case r.EffectFailed(code="PodsLeaving"):
            return None
        case r.EffectFailed(code="DrainBlocked"):
            return Notice("DrainBlocked", record.message, is_warning=True)
        case r.EffectFailed():
            reason = FAILURE_REASONS.get(record.key.partition(" ")[0], "FailedUpdate")
            return Notice(reason, record.message, is_warning=True)
        case r.Transitioned(dest="Deleting.Draining"):
            return Notice("DrainProceeds", "Draining its Node")
        case r.Transitioned(guard="drain_is_waived"):
            return Notice("DrainSkipped", "It has no Node, or is excluded from draining")
        case r.Transitioned(dest="Failed"):
            return Notice("Failed", "It will not recover: see status.errorMessage", is_warning=True)
        case r.Warned():
            reason = "FailedValidate" if record.reason == "InvalidSpec" else record.reason
            return Notice(reason, record.message, is_warning=True)
    return None
