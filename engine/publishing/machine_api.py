"""The merge patches that make a `machine.openshift.io` object say what its projection does."""

from msgspec import to_builtins

from engine.clients.kube import Raw
from engine.publishing.conditions import merged
from projections.check_status import CheckStatus
from projections.machine_status import MachineStatus
from projections.set_status import SetStatus
from statecharts import names
from statecharts.views import Condition

NOT_PAUSED = Condition("Paused", "False", "AuthoritativeAPIMachineAPI", "The Machine API is authoritative")


def machine_changes(raw: Raw, status: MachineStatus) -> Raw:
    meta = raw["metadata"]
    annotations: Raw = (
        {names.INSTANCE_STATE_ANNOTATION: status.instance_state} if status.instance_state else {}
    )
    metadata: Raw = {"labels": status.labels, "annotations": annotations}
    spec: Raw = {}
    if status.instance_id:
        spec["providerID"] = status.provider_id
        annotations[names.LAUNCH_ANNOTATION] = None  # the providerID takes its place in the same write
    if names.INTERRUPTIBLE_LABEL in status.labels:
        spec["metadata"] = {"labels": {names.INTERRUPTIBLE_LABEL: ""}}
    finalizers = meta.get("finalizers") or []
    if status.phase and not meta.get("deletionTimestamp") and names.MACHINE_FINALIZER not in finalizers:
        metadata["finalizers"] = [*finalizers, names.MACHINE_FINALIZER]
    return difference(raw, {"metadata": metadata, "spec": spec})


def machine_status_changes(raw: Raw, status: MachineStatus, now: str) -> Raw:
    present = raw.get("status") or {}
    wanted = _authority_and_conditions(raw, status.conditions, now)
    provider: Raw = {}
    if status.phase:
        wanted["phase"] = status.phase
        wanted["errorReason"] = (status.failure and status.failure.reason) or None
        wanted["errorMessage"] = (status.failure and status.failure.message) or None
    if status.addresses:
        wanted["addresses"] = [to_builtins(each) for each in status.addresses]
    if status.node:
        wanted["nodeRef"] = {"kind": "Node", "name": status.node.name, "uid": status.node.uid or None}
    if status.instance_id:
        provider["instanceId"] = status.instance_id
    if status.instance_state:
        provider["instanceState"] = status.instance_state
    if status.creation:
        conditions = (present.get("providerStatus") or {}).get("conditions") or []
        provider["conditions"] = merged(conditions, [status.creation], now, severities=False)
    changes = difference(present, wanted | {"providerStatus": provider})
    if changes:  # never for a diagnostic, since the stock health check times a start from this
        changes["lastUpdated"] = now
    conditions = _with_diagnostics(wanted["conditions"], status.diagnostics, now)
    return changes | difference(present, {"conditions": conditions})


def set_changes(raw: Raw, status: SetStatus) -> Raw:
    return difference(raw, {"metadata": {"annotations": status.annotations}})


def set_status_changes(raw: Raw, status: SetStatus, now: str) -> Raw:
    wanted: Raw = _authority_and_conditions(raw, (), now) | {
        "replicas": status.replicas,
        "fullyLabeledReplicas": status.fully_labeled or None,
        "readyReplicas": status.ready or None,
        "availableReplicas": status.available or None,
        "observedGeneration": status.generation,
        "labelSelector": status.selector or None,
    }
    wanted["conditions"] = _with_diagnostics(wanted["conditions"], status.diagnostics, now)
    return difference(raw.get("status") or {}, wanted)


def check_status_changes(raw: Raw, status: CheckStatus, now: str) -> Raw:
    present = raw.get("status") or {}
    wanted = {
        "expectedMachines": status.expected,
        "currentHealthy": status.healthy,
        "remediationsAllowed": status.spare,
        "conditions": merged(present.get("conditions") or [], [status.allowed], now),
    }
    return difference(present, wanted)


def _with_diagnostics(conditions: list[Raw], diagnostics: tuple[Condition, ...], now: str) -> list[Raw]:
    shown = {each.get("type") for each in conditions}
    return merged(
        conditions, (each for each in diagnostics if each.status == "False" or each.type in shown), now
    )


def difference(present: Raw, wanted: Raw) -> Raw:
    """The part of the merge patch `wanted` that would change something."""
    changes: Raw = {}
    for key, value in wanted.items():
        old = present.get(key)
        if isinstance(value, dict):
            if inner := difference(old if isinstance(old, dict) else {}, value):
                changes[key] = inner
        elif old != value and (old is not None or value != []):
            changes[key] = value
    return changes


def _authority_and_conditions(raw: Raw, conditions: tuple[Condition, ...], now: str) -> Raw:
    """A cluster whose spec has no authoritativeAPI has no migration, and gets neither field of it."""
    present = raw.get("status") or {}
    migrates = "authoritativeAPI" in raw.get("spec", {})
    ours = [*conditions, NOT_PAUSED] if migrates else conditions
    wanted: Raw = {"conditions": merged(present.get("conditions") or [], ours, now)}
    return wanted | ({"authoritativeAPI": "MachineAPI"} if migrates else {})
