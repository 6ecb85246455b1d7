"""The merge patches that make a Cluster API object (v1beta1, AWS v1beta2) say what its projection does."""

from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from engine.apis.cluster_v1beta1.conversion import CAPI
from engine.apis.conditions import merged, with_diagnostics
from engine.apis.desired_status import DesiredStatus
from engine.apis.kind import owner_reference
from engine.apis.machine_v1beta1 import status as machine_api
from engine.apis.machine_v1beta1.status import selector_of, set_counts
from engine.apis.meta import Raw
from engine.apis.patches import difference, with_finalizer
from projections.status.capi_conditions import infrastructure_ready
from projections.status.machine_status import MachineStatus
from projections.status.set_status import SetStatus
from statecharts.model import names
from statecharts.model.views import Condition, SetView


def machine_changes(raw: Raw, desired: DesiredStatus[MachineStatus]) -> Raw:
    if (status := desired.status) is None:
        return {}
    metadata, spec = with_finalizer(raw, names.CAPI_MACHINE_FINALIZER) if status.phase else {}, {}
    if status.instance_id and status.provider_id:
        spec["providerID"] = status.provider_id
        metadata["annotations"] = {names.LAUNCH_ANNOTATION: None}
    return difference(raw, {"metadata": metadata | _current_owners(raw, desired), "spec": spec})


def set_changes(raw: Raw, desired: DesiredStatus[SetStatus]) -> Raw:
    changes = machine_api.set_changes(raw, desired).get("metadata", {})
    changes |= _current_owners(raw, desired) if desired.status else {}
    return {"metadata": changes} if changes else {}


def _current_owners(raw: Raw, desired: DesiredStatus[Any]) -> Raw:
    """The garbage collector asks for an owner in the version that names it, which may no longer work."""
    owners, version = raw["metadata"].get("ownerReferences") or [], desired.obj.api_version
    current = [each | {"apiVersion": version} if each.get("apiVersion") == CAPI else each for each in owners]
    return {"ownerReferences": current} if version and current != owners else {}


def machine_status_changes(raw: Raw, desired: DesiredStatus[MachineStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    if status is None:
        return difference(present, _next_version(present, paused_condition(desired.paused), now))
    phase = status.phase or "Pending"
    is_up, is_running = phase in ("Provisioned", "Running", "Deleting"), phase == "Running"
    wanted: Raw = {
        "phase": phase,
        "bootstrapReady": phase in ("Running", "Deleting") or None,
        "infrastructureReady": is_up or present.get("infrastructureReady"),
        "observedGeneration": raw["metadata"].get("generation"),
        **outcome_fields(status),
    }
    if status.node:
        node = {"name": status.node.name, "uid": status.node.uid or None}
        wanted["nodeRef"] = {"apiVersion": "v1", "kind": "Node", **node}
    changes = difference(present, wanted)
    if "phase" in changes:
        changes["lastUpdated"] = now
    ours = [_verdict("Ready", is_running, phase), _verdict("InfrastructureReady", is_up, phase)]
    ours += [replace(each, type="DrainingSucceeded") for each in status.conditions if each.type == "Drained"]
    conditions = with_diagnostics(merged(present.get("conditions") or [], ours, now), status.diagnostics, now)
    newer = [
        Condition(type, str(is_running), type if is_running else f"Not{type}")
        for type in ("Available", "Ready")
    ]
    return changes | difference(
        present,
        {"conditions": conditions} | _next_version(present, newer + paused_condition(desired.paused), now),
    )


def aws_machine_changes(raw: Raw, desired: DesiredStatus[MachineStatus]) -> Raw:
    if (status := desired.status) is None:
        return {}
    metadata, spec = with_finalizer(raw, names.AWS_MACHINE_FINALIZER) if status.phase else {}, {}
    owners = raw["metadata"].get("ownerReferences") or []
    metadata |= _current_owners(raw, desired)
    if not any(each["kind"] == "Machine" for each in owners):
        others = [each for each in owners if not each.get("controller")]
        metadata["ownerReferences"] = [*others, owner_reference(CAPI, "Machine", desired.obj)]
    if status.instance_id and status.provider_id:
        spec = {"providerID": status.provider_id, "instanceID": status.instance_id}
    return difference(raw, {"metadata": metadata, "spec": spec})


def aws_machine_status_changes(raw: Raw, desired: DesiredStatus[MachineStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    wanted: Raw = {}
    ours = paused_condition(desired.paused)
    if status and status.phase:
        state = status.instance_state if status.instance_id else ""
        error = status.creation.message if status.creation and status.creation.status == "False" else ""
        reason = infrastructure_ready(state, error).reason
        ours += [_verdict(type, state == "running", reason, error) for type in ("InstanceReady", "Ready")]
        wanted = outcome_fields(status) | {"ready": state == "running"}
        if state:
            wanted["instanceState"] = state
        if status.dedicated_host:
            wanted["dedicatedHost"] = {"id": status.dedicated_host}
        if names.INTERRUPTIBLE_LABEL in status.labels:
            wanted["interruptible"] = True
    return difference(present, wanted | {"conditions": merged(present.get("conditions") or [], ours, now)})


def set_status_changes(raw: Raw, desired: DesiredStatus[SetStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    wanted = _next_version(present, paused_condition(desired.paused), now)
    if status and isinstance(desired.obj, SetView):
        size = desired.obj.replicas
        ours = [
            _verdict(
                "Resized", status.replicas == size, "ScalingUp" if status.replicas < size else "ScalingDown"
            ),
            *(
                _verdict(type, status.ready == size, "WaitingForMachines")
                for type in ("MachinesReady", "Ready")
            ),
        ]
        conditions = with_diagnostics(
            merged(present.get("conditions") or [], ours, now), status.diagnostics, now
        )
        wanted |= set_counts(raw, status) | {"selector": selector_of(desired), "conditions": conditions}
    return difference(present, wanted)


def outcome_fields(status: MachineStatus) -> Raw:
    failure = status.failure
    return {
        "failureReason": failure and (failure.reason or "UpdateError"),
        "failureMessage": (failure and failure.message) or None,
        **({"addresses": [to_builtins(each) for each in status.addresses]} if status.addresses else {}),
    }


def _verdict(type: str, holds: bool, reason: str, message: str = "") -> Condition:
    return Condition(type, "True") if holds else Condition(type, "False", reason, message)


def paused_condition(paused: bool | None) -> list[Condition]:
    return [] if paused is None else [Condition("Paused", str(paused), "Paused" if paused else "NotPaused")]


def _next_version(present: Raw, ours: list[Condition], now: str) -> Raw:
    """These conditions must have a message, even an empty one."""
    found = merged((present.get("v1beta2") or {}).get("conditions") or [], ours, now, severities=False)
    return {"v1beta2": {"conditions": [{"message": ""} | each for each in found]}}
