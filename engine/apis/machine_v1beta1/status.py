"""The merge patches that make a `machine.openshift.io` object say what its projection does."""

from msgspec import to_builtins

from engine.apis.conditions import merged
from engine.apis.desired_status import DesiredStatus
from engine.apis.meta import Raw, compact
from engine.apis.patches import difference, with_finalizer
from projections.status.check_status import CheckStatus
from projections.status.machine_status import MachineStatus
from projections.status.set_status import SetStatus
from projections.status.sync_status import AuthorityStatus
from statecharts.model import names
from statecharts.model.views import Condition, SetView


def machine_changes(raw: Raw, desired: DesiredStatus[MachineStatus]) -> Raw:
    if (status := desired.status) is None:
        return {}
    annotations = compact({names.INSTANCE_STATE_ANNOTATION: status.instance_state})
    metadata: Raw = {"labels": status.labels, "annotations": annotations}
    spec: Raw = {}
    if status.instance_id and status.provider_id:
        spec["providerID"] = status.provider_id
        annotations[names.LAUNCH_ANNOTATION] = None  # the providerID takes its place in the same write
    if names.INTERRUPTIBLE_LABEL in status.labels and not desired.is_mirror:
        spec["metadata"] = {"labels": {names.INTERRUPTIBLE_LABEL: ""}}
    if status.phase:
        metadata |= with_finalizer(raw, names.MACHINE_FINALIZER)
    return difference(raw, {"metadata": metadata, "spec": spec})


def machine_status_changes(raw: Raw, desired: DesiredStatus[MachineStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    authority, ours = _authority_fields(present, desired.authority_status)
    if status is None:
        return difference(present, authority | {"conditions": merged(present, ours, now)})
    provider = compact({"instanceId": status.instance_id, "instanceState": status.instance_state})
    if status.dedicated_host:
        provider["dedicatedHost"] = {"id": status.dedicated_host}
    if status.creation:
        before = present.get("providerStatus") or {}
        provider["conditions"] = merged(before, [status.creation], now, severities=False)
    wanted = addresses_field(status) | {"providerStatus": provider}
    if status.phase:
        wanted["phase"] = status.phase
        wanted["errorReason"] = (status.failure and status.failure.reason) or None
        wanted["errorMessage"] = (status.failure and status.failure.message) or None
    if status.node:
        wanted["nodeRef"] = {"kind": "Node", "name": status.node.name, "uid": status.node.uid or None}
    changes = difference(present, wanted)
    if changes:  # never for a condition alone, since the stock health check times a start from this
        changes["lastUpdated"] = now
    conditions = merged(present, [*ours, *status.conditions], now, status.diagnostics)
    return changes | difference(present, authority | {"conditions": conditions})


def addresses_field(status: MachineStatus) -> Raw:
    return compact({"addresses": to_builtins(list(status.addresses))})


def set_changes(raw: Raw, desired: DesiredStatus[SetStatus]) -> Raw:
    annotations = desired.status.annotations if desired.status and not desired.is_mirror else {}
    return difference(raw, {"metadata": {"annotations": annotations}})


def set_status_changes(raw: Raw, desired: DesiredStatus[SetStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    wanted, ours = _authority_fields(present, desired.authority_status)
    wanted["conditions"] = merged(present, ours, now, status.diagnostics if status else ())
    if status:
        wanted |= set_counts(raw, status) | {"labelSelector": selector_of(desired)}
    elif wanted.get("authoritativeAPI"):
        wanted["replicas"] = present.get("replicas", 0)  # older CRDs require it of any status
    return difference(present, wanted)


def set_counts(raw: Raw, status: SetStatus) -> Raw:
    return {
        "replicas": status.replicas,
        "fullyLabeledReplicas": status.fully_labeled or None,
        "readyReplicas": status.ready or None,
        "availableReplicas": status.available or None,
        "observedGeneration": raw["metadata"].get("generation"),
    }


def selector_of(desired: DesiredStatus[SetStatus]) -> str | None:
    return (str(desired.obj.selector) or None) if isinstance(desired.obj, SetView) else None


def check_status_changes(raw: Raw, status: CheckStatus, now: str) -> Raw:
    present = raw.get("status") or {}
    wanted = {
        "expectedMachines": status.expected,
        "currentHealthy": status.healthy,
        "remediationsAllowed": status.spare,
        "conditions": merged(present, [status.allowed], now),
    }
    return difference(present, wanted)


def _authority_fields(present: Raw, status: AuthorityStatus | None) -> tuple[Raw, list[Condition]]:
    """The fields that are to change, and the conditions."""
    if status is None:
        return {}, []
    wanted: Raw = {}
    if not present.get("authoritativeAPI"):  # any later one is the migration's to write
        wanted["authoritativeAPI"] = status.first_authority
    if status.generation > present.get("synchronizedGeneration", 0):
        wanted["synchronizedGeneration"] = status.generation
    return wanted, [condition for condition in (status.paused, status.synchronized) if condition]
