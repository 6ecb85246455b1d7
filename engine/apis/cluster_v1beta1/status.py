"""The merge patches that make a Cluster API object (v1beta1, AWS v1beta2) say what its projection does."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from engine.apis.cluster_v1beta1.conversion import CAPI
from engine.apis.conditions import merged
from engine.apis.desired_status import DesiredStatus
from engine.apis.kind import owner_reference
from engine.apis.machine_v1beta1 import status as machine_api
from engine.apis.machine_v1beta1.status import addresses_field, selector_of, set_counts
from engine.apis.meta import Raw
from engine.apis.patches import difference, with_finalizer
from projections.status.capi_conditions import infrastructure_ready
from projections.status.machine_status import MachineStatus
from projections.status.set_status import SetStatus
from statecharts.model import names
from statecharts.model.views import Condition, SetView

PROVISIONED_PHASES = ("Provisioned", "Running", "Deleting")


def machine_changes(raw: Raw, desired: DesiredStatus[MachineStatus]) -> Raw:
    if (status := desired.status) is None:
        return {}
    metadata = with_finalizer(raw, names.CAPI_MACHINE_FINALIZER) if status.phase else {}
    spec = {}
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
    current = [ref | {"apiVersion": version} if ref.get("apiVersion") == CAPI else ref for ref in owners]
    return {"ownerReferences": current} if version and current != owners else {}


def machine_status_changes(raw: Raw, desired: DesiredStatus[MachineStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    newer = paused_condition(desired.paused)
    if status is None:
        return difference(present, _newer_conditions(present, newer, now))
    phase = status.phase or "Pending"
    is_up, is_running = phase in PROVISIONED_PHASES, phase == "Running"
    ours = [_verdict("Ready", is_running, phase), _verdict("InfrastructureReady", is_up, phase)]
    for condition in status.conditions:
        if condition.type == "Drained":
            ours.append(replace(condition, type="DrainingSucceeded"))
    for type in ("Available", "Ready"):
        newer.append(Condition(type, str(is_running), type if is_running else f"Not{type}"))
    wanted: Raw = {
        "bootstrapReady": phase in ("Running", "Deleting") or None,
        "infrastructureReady": is_up or present.get("infrastructureReady"),
        "conditions": merged(present, ours, now, status.diagnostics),
        **_newer_conditions(present, newer, now),
        **failure_fields(status),
    }
    if status.node:
        node = {"name": status.node.name, "uid": status.node.uid or None}
        wanted["nodeRef"] = {"apiVersion": "v1", "kind": "Node", **node}
    return difference(present, wanted) | changes_in_any_version(raw, status, now)


def changes_in_any_version(raw: Raw, status: MachineStatus, now: str) -> Raw:
    wanted = {"phase": status.phase or "Pending", "observedGeneration": raw["metadata"].get("generation")}
    changes = difference(raw.get("status") or {}, wanted | addresses_field(status))
    if "phase" in changes:
        changes["lastUpdated"] = now
    return changes


def aws_machine_changes(raw: Raw, desired: DesiredStatus[MachineStatus]) -> Raw:
    if (status := desired.status) is None:
        return {}
    metadata = with_finalizer(raw, names.AWS_MACHINE_FINALIZER) if status.phase else {}
    spec = {}
    owners = raw["metadata"].get("ownerReferences") or []
    metadata |= _current_owners(raw, desired)
    if not any(owner["kind"] == "Machine" for owner in owners):
        others = [owner for owner in owners if not owner.get("controller")]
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
        wanted = failure_fields(status) | addresses_field(status) | {"ready": state == "running"}
        if state:
            wanted["instanceState"] = state
        if status.dedicated_host:
            wanted["dedicatedHost"] = {"id": status.dedicated_host}
        if names.INTERRUPTIBLE_LABEL in status.labels:
            wanted["interruptible"] = True
    return difference(present, wanted | {"conditions": merged(present, ours, now)})


def set_status_changes(raw: Raw, desired: DesiredStatus[SetStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    wanted = _newer_conditions(present, paused_condition(desired.paused), now)
    if status and isinstance(desired.obj, SetView):
        size = desired.obj.replicas
        direction = "ScalingUp" if status.replicas < size else "ScalingDown"
        ours = [_verdict("Resized", status.replicas == size, direction)]
        for type in ("MachinesReady", "Ready"):
            ours.append(_verdict(type, status.ready == size, "WaitingForMachines"))
        conditions = merged(present, ours, now, status.diagnostics)
        wanted |= set_counts(raw, status) | {"selector": selector_of(desired), "conditions": conditions}
    return difference(present, wanted)


def failure_fields(status: MachineStatus) -> Raw:
    failure = status.failure
    return {
        "failureReason": failure and (failure.reason or "UpdateError"),
        "failureMessage": (failure and failure.message) or None,
    }


def _verdict(type: str, holds: bool, reason: str, message: str = "") -> Condition:
    return Condition(type, "True") if holds else Condition(type, "False", reason, message)


def paused_condition(paused: bool | None) -> list[Condition]:
    return [] if paused is None else [Condition("Paused", str(paused), "Paused" if paused else "NotPaused")]


def _newer_conditions(present: Raw, ours: list[Condition], now: str) -> Raw:
    return {"v1beta2": v1beta2_conditions(present.get("v1beta2") or {}, ours, now)}


def v1beta2_conditions(
    present: Raw, ours: list[Condition], now: str, diagnostics: Iterable[Condition] = ()
) -> Raw:
    """Each must have a reason and a message, even an empty one, and has no severity."""
    found = merged(present, map(_with_reason, ours), now, map(_with_reason, diagnostics), severities=False)
    return {"conditions": [{"message": ""} | condition for condition in found]}


def _with_reason(condition: Condition) -> Condition:
    return replace(condition, reason=condition.reason or condition.type)
