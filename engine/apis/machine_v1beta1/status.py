"""The merge patches that make a `machine.openshift.io` object say what its projection does."""

from msgspec import to_builtins

from engine.apis.conditions import merged, with_diagnostics
from engine.apis.desired_status import DesiredStatus
from engine.apis.meta import Raw
from engine.apis.patches import difference, with_finalizer
from projections.status.check_status import CheckStatus
from projections.status.machine_status import MachineStatus
from projections.status.set_status import SetStatus
from projections.status.sync_status import AuthorityStatus
from statecharts.model import names
from statecharts.model.views import SetView


def machine_changes(raw: Raw, desired: DesiredStatus[MachineStatus]) -> Raw:
    if (status := desired.status) is None:
        return {}
    annotations: Raw = (
        {names.INSTANCE_STATE_ANNOTATION: status.instance_state} if status.instance_state else {}
    )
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
    authority_status = _authority_fields(present, desired.authority_status, now)
    if status is None:
        return difference(present, authority_status)
    wanted: Raw = {}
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
    if status.dedicated_host:
        provider["dedicatedHost"] = {"id": status.dedicated_host}
    if status.creation:
        conditions = (present.get("providerStatus") or {}).get("conditions") or []
        provider["conditions"] = merged(conditions, [status.creation], now, severities=False)
    changes = difference(present, wanted | {"providerStatus": provider})
    if changes:  # never for a condition alone, since the stock health check times a start from this
        changes["lastUpdated"] = now
    conditions = with_diagnostics(
        merged(authority_status["conditions"], status.conditions, now), status.diagnostics, now
    )
    return changes | difference(present, authority_status | {"conditions": conditions})


def set_changes(raw: Raw, desired: DesiredStatus[SetStatus]) -> Raw:
    annotations = desired.status.annotations if desired.status and not desired.is_mirror else {}
    return difference(raw, {"metadata": {"annotations": annotations}})


def set_status_changes(raw: Raw, desired: DesiredStatus[SetStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    wanted = _authority_fields(present, desired.authority_status, now)
    if status:
        wanted |= set_counts(raw, status) | {"labelSelector": selector_of(desired)}
        wanted["conditions"] = with_diagnostics(wanted["conditions"], status.diagnostics, now)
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
        "conditions": merged(present.get("conditions") or [], [status.allowed], now),
    }
    return difference(present, wanted)


def _authority_fields(present: Raw, authority_status: AuthorityStatus | None, now: str) -> Raw:
    ours = (
        [each for each in (authority_status.paused, authority_status.synchronized) if each]
        if authority_status
        else []
    )
    wanted: Raw = {"conditions": merged(present.get("conditions") or [], ours, now)}
    if authority_status and not present.get("authoritativeAPI"):  # any later one is the migration's to write
        wanted["authoritativeAPI"] = authority_status.first_authority
    if authority_status and authority_status.generation > present.get("synchronizedGeneration", 0):
        wanted["synchronizedGeneration"] = authority_status.generation
    return wanted
