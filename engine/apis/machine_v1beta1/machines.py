"""Views of `machine.openshift.io/v1beta1` Machines and MachineSets."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import msgspec

from engine.apis.machine_v1beta1 import provider_spec
from engine.apis.machine_v1beta1.field_names import other_spellings
from engine.apis.meta import (
    Metadata,
    Raw,
    Unreadable,
    Wire,
    WireCondition,
    WireSelector,
    WireTaint,
    by_content,
    digest,
    holds,
    node_digest,
    read,
    view_or_set_aside,
)
from engine.apis.rollout_annotations import rollout_settings
from statecharts.model import names
from statecharts.model.annotations import LONGEST_VALUE, is_read
from statecharts.model.aws import HostAllocation, LaunchPlan
from statecharts.model.ec2 import first_token, instance_in
from statecharts.model.views import (
    UNAPPLIED,
    Address,
    Condition,
    Hook,
    MachineView,
    Ref,
    SetView,
    synchronized_from,
)

MAPI = "machine.openshift.io/v1beta1"
ConversionCheck = Callable[[Raw], str]  # says why an object cannot be mirrored, or nothing
ERROR_REASONS = ("DrainError", "MachineCreationFailed", "ErrorCheckingProvider")
Count = Annotated[int, msgspec.Meta(ge=0, le=2**31)]


class Labelled(Wire, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Hooks(Wire, frozen=True):
    pre_drain: tuple[Hook, ...] = ()
    pre_terminate: tuple[Hook, ...] = ()


class ProviderSpec(Wire, frozen=True):
    value: Any = None


class MachineSpec(Wire, frozen=True):
    metadata: Labelled = Labelled()
    lifecycle_hooks: Hooks = Hooks()
    taints: tuple[WireTaint, ...] = ()
    provider_spec: ProviderSpec = ProviderSpec()
    provider_id: str = msgspec.field(default="", name="providerID")
    authority: str = msgspec.field(default="", name="authoritativeAPI")


class ProviderStatus(Wire, frozen=True):
    instance_id: str = ""
    instance_state: str = ""
    conditions: tuple[WireCondition, ...] = ()


class Status(Wire, frozen=True):
    conditions: tuple[WireCondition, ...] = ()
    authority: str = msgspec.field(default="", name="authoritativeAPI")
    synchronized_generation: int = 0


class MachineStatus(Status, frozen=True):
    phase: str = ""
    error_reason: str = ""
    error_message: str = ""
    node_ref: Ref | None = None
    addresses: tuple[Address, ...] = ()
    provider_status: ProviderStatus = ProviderStatus()


class Template(Wire, frozen=True):
    metadata: Labelled = Labelled()
    spec: MachineSpec = MachineSpec()


class SetSpec(Wire, frozen=True):
    replicas: Count = 1
    min_ready_seconds: Count = 0
    delete_policy: Literal["", "Random", "Newest", "Oldest"] = ""
    selector: WireSelector = WireSelector()
    template: Template = Template()
    authority: str = msgspec.field(default="", name="authoritativeAPI")


def machine_view(raw: Raw, check: ConversionCheck) -> MachineView:
    whole = partial(_machine, check=check)
    return view_or_set_aside(raw, whole, lambda meta, why: MachineView(**shared_fields(meta), set_aside=why))


def set_view(raw: Raw, check: ConversionCheck) -> SetView:
    whole = partial(_set, check=check)
    return view_or_set_aside(raw, whole, lambda meta, why: SetView(**shared_fields(meta), set_aside=why))


def _machine(raw: Raw, meta: Metadata, check: ConversionCheck) -> MachineView:
    spec, status = (
        read(raw.get("spec"), MachineSpec, "spec"),
        read(raw.get("status"), MachineStatus, "status"),
    )
    provider = _provider(spec, meta.namespace, "")
    is_manifest = meta.uid.startswith(UNAPPLIED)  # it is given the label when it is applied
    if "aws" in provider and not meta.labels.get(names.CLUSTER_LABEL) and not is_manifest:
        provider["invalid"] = f"metadata.labels: {names.CLUSTER_LABEL} must name the cluster"
    conditions = [each.view() for each in status.conditions + status.provider_status.conditions]
    return MachineView(
        **shared_fields(meta),
        **provider,
        **_sync_fields(raw, meta, spec.authority, status, check),
        provider_id=spec.provider_id,
        pre_drain=spec.lifecycle_hooks.pre_drain,
        pre_terminate=spec.lifecycle_hooks.pre_terminate,
        node_labels=spec.metadata.labels,
        node_annotations=spec.metadata.annotations,
        node_taints=tuple(each.view() for each in spec.taints),
        launch=launch_of(meta),
        host=host_of(meta),
        phase=status.phase,
        error_reason=status.error_reason,
        error_message=status.error_message[:2000],
        instance_id=instance_in(status.provider_status.instance_id) if "access" in provider else "",
        instance_state=status.provider_status.instance_state,
        addresses=status.addresses,
        node=status.node_ref,
        launched=next(
            (
                each.since
                for each in conditions
                if each.reason == "MachineCreationSucceeded" and each.status == "True"
            ),
            None,
        ),
        drained=next(
            (each.since or meta.deletion_timestamp for each in conditions if _says_drained(each)), None
        ),
        last_error=next((each.message for each in conditions if each.reason in ERROR_REASONS), ""),
    )


def _says_drained(condition: Condition) -> bool:
    return condition.type == "Drained" and condition.status == "True" and "skipped" not in condition.message


def _set(raw: Raw, meta: Metadata, check: ConversionCheck) -> SetView:
    spec, status = read(raw.get("spec"), SetSpec, "spec"), read(raw.get("status"), Status, "status")
    selector, labels = spec.selector.view(), spec.template.metadata.labels
    provider = _provider(spec.template.spec, meta.namespace, "spec.template.")
    if selector.is_empty:
        provider["invalid"] = "spec.selector: must not be empty"
    elif not selector.matches(labels):
        provider["invalid"] = f"spec.template.metadata.labels: do not match spec.selector ({selector})"
    return SetView(
        **shared_fields(meta),
        **provider,
        **_sync_fields(raw, meta, spec.authority, status, check),
        template_authority=spec.template.spec.authority,
        replicas=spec.replicas,
        min_ready_seconds=spec.min_ready_seconds,
        delete_policy=spec.delete_policy,
        selector=selector,
        template_labels=labels,
        node_digest=node_digest(spec.template.spec.taints, spec.template.spec.metadata.labels),
        has_owners=bool(meta.owner_references),
        rollout=rollout_settings(meta, spec.template.metadata, spec.template.spec.metadata),
    )


def _sync_fields(raw: Raw, meta: Metadata, desired: str, status: Status, check: ConversionCheck) -> Raw:
    found: Raw = {"wanted_authority": desired, "authority": status.authority, "generation": meta.generation}
    if not desired:
        return found
    synchronized = next((each.view() for each in status.conditions if each.type == "Synchronized"), None)
    return found | {
        "unconvertible": check(raw),
        "digest": digest(raw),
        "pause_acked": holds(status.conditions, "Paused"),
        "synchronized": synchronized,
        "synchronized_from": synchronized_from(synchronized),
        "synchronized_generation": status.synchronized_generation,
    }


def shared_fields(meta: Metadata) -> Raw:
    # Of the others only the keys count, so that a change of their values makes no record.
    annotations = {
        key: value[:LONGEST_VALUE] if is_read(key) else "" for key, value in meta.annotations.items()
    }
    more = {"labels": meta.labels, "annotations": annotations, "finalizers": meta.finalizers}
    return meta.identity() | more | {"owner": meta.controller}


def _provider(spec: MachineSpec, namespace: str, prefix: str) -> Raw:
    value, path = spec.provider_spec.value, f"{prefix}spec.providerSpec.value"
    if not value or not isinstance(value, dict):
        return {"invalid": f"{path}: must hold an AWSMachineProviderConfig"}
    return dict(_provider_fields(value, (namespace, path)))


@by_content
def _provider_fields(value: Raw, where: tuple[str, str]) -> Raw:
    namespace, path = where
    if kind := provider_spec.other_kind(value):
        return {"other_cloud": kind[:100]}
    found: Raw = {"access": provider_spec.read_access(value, namespace)}
    found["spellings"] = other_spellings(value, provider_spec.ProviderConfig)
    try:
        found["aws"] = provider_spec.read_spec(value, path)
    except Unreadable as error:
        return found | {"invalid": str(error)}
    found["warnings"] = tuple(
        f"{each} is unknown, and ignored" for each in provider_spec.unknown_fields(value, path)
    )
    return found


def launch_of(meta: Metadata) -> LaunchPlan | None:
    if names.LAUNCH_ANNOTATION not in meta.annotations:
        return None
    try:
        plan = msgspec.json.decode(meta.annotations[names.LAUNCH_ANNOTATION], type=LaunchPlan)
    except msgspec.DecodeError:
        raise Unreadable(f"metadata.annotations.{names.LAUNCH_ANNOTATION}: not as we wrote it") from None
    # Under another UID it came with a copied manifest, and says nothing about this Machine.
    return plan if first_token(plan.token) == names.TOKEN_PREFIX + meta.uid else None


def host_of(meta: Metadata) -> HostAllocation | None:
    """Under any UID, since it passes to a mirror. Whose host it is, is for EC2 to say."""
    if names.HOST_ANNOTATION not in meta.annotations:
        return None
    try:
        return msgspec.json.decode(meta.annotations[names.HOST_ANNOTATION], type=HostAllocation)
    except msgspec.DecodeError:
        raise Unreadable(f"metadata.annotations.{names.HOST_ANNOTATION}: not as we wrote it") from None
