"""The merge patches that make a v1beta2 Machine or MachineSet say what its projection does."""

from collections.abc import Iterator

from engine.apis.cluster_v1beta1 import status as v1beta1
from engine.apis.cluster_v1beta1.status import paused_condition, v1beta2_conditions
from engine.apis.desired_status import DesiredStatus
from engine.apis.machine_v1beta1.status import selector_of
from engine.apis.meta import Raw
from engine.apis.patches import difference
from projections.status.machine_status import MachineStatus
from projections.status.set_status import SetStatus
from statecharts.model.views import Condition, SetView


def machine_status_changes(raw: Raw, desired: DesiredStatus[MachineStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    ours = paused_condition(desired.paused)
    if status is None:
        return difference(present, v1beta2_conditions(present, ours, now))
    wanted = v1beta2_conditions(present, [*ours, *status.capi_conditions], now, status.diagnostics)
    wanted["deprecated"] = {"v1beta1": v1beta1.failure_fields(status)}
    wanted["initialization"] = {"bootstrapDataSecretCreated": True}
    if status.provider_id and status.phase in v1beta1.PROVISIONED_PHASES:
        wanted["initialization"]["infrastructureProvisioned"] = True
    if status.node:
        wanted["nodeRef"] = {"name": status.node.name}
    return difference(present, wanted) | v1beta1.changes_in_any_version(raw, status, now)


def set_status_changes(raw: Raw, desired: DesiredStatus[SetStatus], now: str) -> Raw:
    present, status = raw.get("status") or {}, desired.status
    ours = paused_condition(desired.paused)
    if status is None or not isinstance(desired.obj, SetView):
        return difference(present, v1beta2_conditions(present, ours, now))
    counts = {"readyReplicas": status.ready, "availableReplicas": status.available}
    wanted = {
        "replicas": status.replicas,
        "observedGeneration": raw["metadata"].get("generation"),
        "selector": selector_of(desired),
        # The stock sync controller reads these.
        "deprecated": {"v1beta1": counts | {"fullyLabeledReplicas": status.fully_labeled}},
    }
    ours += _set_conditions(status, desired.obj.replicas)
    return difference(present, wanted | counts | v1beta2_conditions(present, ours, now, status.diagnostics))


def _set_conditions(status: SetStatus, size: int) -> Iterator[Condition]:
    scaling = f"Scaling from {status.replicas} to {size} replicas"
    for type, holds in (("ScalingUp", status.replicas < size), ("ScalingDown", status.replicas > size)):
        yield Condition(type, "True", type, scaling) if holds else Condition(type, "False", f"Not{type}")
    if status.ready < status.replicas:
        message = f"{status.ready} of {status.replicas} are ready"
        yield Condition("MachinesReady", "False", "NotReady", message)
    else:
        yield Condition("MachinesReady", "True", "Ready" if status.replicas else "NoReplicas")
    yield Condition("Deleting", "False", "NotDeleting")
