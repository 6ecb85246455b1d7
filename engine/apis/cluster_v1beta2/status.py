"""The merge patches that make a v1beta2 Machine or MachineSet say what its projection does."""

from collections.abc import Iterable

from msgspec.structs import replace

from engine.apis.cluster_v1beta1.status import outcome_fields, paused_condition
from engine.apis.conditions import merged
from engine.apis.desired_status import DesiredStatus
from engine.apis.machine_v1beta1.status import selector_of
from engine.apis.meta import Raw
from engine.apis.patches import difference
from projections.status.machine_status import MachineStatus
from projections.status.set_status import SetStatus
from statecharts.model.views import Condition, SetView


def machine_status_changes(raw: Raw, desired: DesiredStatus[MachineStatus], now: str) -> Raw:
    present, status, ours = raw.get("status") or {}, desired.status, paused_condition(desired.paused)
    if status is None:
        return difference(present, _conditions(present, ours, (), now))
    failure = outcome_fields(status)
    is_provisioned = bool(status.provider_id) and status.phase in ("Provisioned", "Running", "Deleting")
    initialization = {"bootstrapDataSecretCreated": True}
    wanted: Raw = {
        "phase": status.phase or "Pending",
        "observedGeneration": raw["metadata"].get("generation"),
        "initialization": initialization | ({"infrastructureProvisioned": True} if is_provisioned else {}),
        **({"addresses": failure.pop("addresses")} if "addresses" in failure else {}),
        **({"nodeRef": {"name": status.node.name}} if status.node else {}),
        "deprecated": {"v1beta1": failure},
    }
    changes = difference(present, wanted)
    if "phase" in changes:
        changes["lastUpdated"] = now
    ours += status.capi_conditions
    return changes | difference(present, _conditions(present, ours, status.diagnostics, now))


def set_status_changes(raw: Raw, desired: DesiredStatus[SetStatus], now: str) -> Raw:
    present, status, ours = raw.get("status") or {}, desired.status, paused_condition(desired.paused)
    if status is None or not isinstance(desired.obj, SetView):
        return difference(present, _conditions(present, ours, (), now))
    size, scaling = desired.obj.replicas, f"Scaling from {status.replicas} to {desired.obj.replicas} replicas"
    for type, holds in (("ScalingUp", status.replicas < size), ("ScalingDown", status.replicas > size)):
        ours.append(
            Condition(type, "True", type, scaling) if holds else Condition(type, "False", f"Not{type}")
        )
    ready = Condition("MachinesReady", "True", "Ready" if status.replicas else "NoReplicas")
    if status.ready < status.replicas:
        ready = Condition(
            "MachinesReady", "False", "NotReady", f"{status.ready} of {status.replicas} are ready"
        )
    counts = {"readyReplicas": status.ready, "availableReplicas": status.available}
    wanted = {
        "replicas": status.replicas,
        "observedGeneration": raw["metadata"].get("generation"),
        "selector": selector_of(desired),
        # The stock sync controller reads these.
        "deprecated": {"v1beta1": counts | {"fullyLabeledReplicas": status.fully_labeled}},
    }
    ours += [ready, Condition("Deleting", "False", "NotDeleting")]
    return difference(present, wanted | counts | _conditions(present, ours, status.diagnostics, now))


def _conditions(present: Raw, ours: list[Condition], diagnostics: Iterable[Condition], now: str) -> Raw:
    """Each must have a reason and a message, and has no severity."""
    before = present.get("conditions") or []
    shown = {each.get("type") for each in before}
    ours = ours + [each for each in diagnostics if each.status == "False" or each.type in shown]
    found = merged(before, (replace(each, reason=each.reason or each.type) for each in ours), now, False)
    return {"conditions": [{"message": ""} | each for each in found]}
