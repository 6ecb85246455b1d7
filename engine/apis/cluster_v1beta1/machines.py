"""Views of the Cluster API's objects (v1beta1), and of its AWS provider's (v1beta2)."""

from datetime import datetime
from typing import Literal

import msgspec

from engine.apis.cluster_v1beta1 import aws_spec, metadata, propagation, to_machine_api
from engine.apis.cluster_v1beta1.conversion import NODE_DELETION_TIMEOUT
from engine.apis.cluster_v1beta1.to_cluster_api import label_for
from engine.apis.machine_v1beta1.machines import Count, Labelled, host_of, launch_of, shared_fields
from engine.apis.meta import (
    Metadata,
    Raw,
    Wire,
    WireCondition,
    WireSelector,
    WireTaint,
    digest,
    holds,
    node_digest,
    read,
    reader,
    seconds_in,
    utc,
    view_or_set_aside,
)
from engine.apis.rollout_annotations import rollout_settings
from statecharts.model import names
from statecharts.model.configs import AwsClusterView, CapiClusterView
from statecharts.model.ec2 import instance_in
from statecharts.model.selectors import Selector
from statecharts.model.views import Address, Condition, InfraView, MachineView, Ref, SetView

NODE_LABEL_DOMAINS = ("node-role.kubernetes.io", "node-restriction.kubernetes.io", "node.cluster.x-k8s.io")
DRAINING = ("DrainingNode", "WaitingForVolumeDetach")
PAST_DRAINING = (
    "WaitingForPreTerminateHook",
    "WaitingForInfrastructureDeletion",
    "WaitingForBootstrapDeletion",
    "DeletingNode",
    "DeletionCompleted",
)
LONGEST_SYNCED_VALUE = 4096
PHASES = {"Pending": "", "Unknown": "", "Deleted": "Deleting"}


class Reference(Wire, frozen=True):
    kind: str = ""
    name: str = ""


class Bootstrap(Wire, frozen=True):
    data_secret_name: str = ""
    config_ref: Reference | None = None


class MachineTaint(WireTaint, frozen=True):
    propagation: Literal["Always", "OnInitialization"] = "Always"


class ReadinessGate(Wire, frozen=True):
    condition_type: str
    polarity: Literal["Positive", "Negative"] = "Positive"


class MachineSpec(Wire, frozen=True):
    cluster_name: str = ""
    bootstrap: Bootstrap = Bootstrap()
    infrastructure_ref: Reference = Reference()
    failure_domain: str = ""
    provider_id: str = msgspec.field(default="", name="providerID")
    node_drain_timeout: str = ""
    node_volume_detach_timeout: str = ""
    node_deletion_timeout: str = NODE_DELETION_TIMEOUT
    min_ready_seconds: Count = 0
    readiness_gates: tuple[ReadinessGate, ...] = ()
    taints: tuple[MachineTaint, ...] = ()


class Deletion(Wire, frozen=True):
    node_drain_start_time: datetime | None = None
    wait_for_node_volume_detach_start_time: datetime | None = None


class Conditions(Wire, frozen=True):
    conditions: tuple[WireCondition, ...] = ()


class Status(Conditions, frozen=True):
    v1beta2: Conditions = Conditions()
    phase: str = ""
    failure_reason: str = ""
    failure_message: str = ""
    node_ref: Ref | None = None
    addresses: tuple[Address, ...] = ()
    instance_state: str = ""
    deletion: Deletion = Deletion()

    def newer(self, type: str) -> Condition:
        found = (each.view() for each in self.v1beta2.conditions if each.type == type)
        return next(found, Condition(type, ""))

    def error(self, *reasons: str) -> str:
        return next((each.view().message for each in self.conditions if each.reason in reasons), "")


class Template(Wire, frozen=True):
    metadata: Labelled = Labelled()
    spec: MachineSpec = MachineSpec()


class SetSpec(Wire, frozen=True):
    cluster_name: str = ""
    replicas: Count = 1
    min_ready_seconds: Count = 0
    delete_policy: Literal["", "Random", "Newest", "Oldest"] = ""
    selector: WireSelector = WireSelector()
    template: Template = Template()


class InfraTemplate(Wire, frozen=True):
    spec: Raw = {}


class ClusterSpec(Wire, frozen=True):
    paused: bool = False
    infrastructure_ref: Reference = Reference()
    region: str = ""
    identity_ref: Reference | None = None
    template: InfraTemplate = InfraTemplate()


def machine_view(raw: Raw) -> MachineView:
    return view_or_set_aside(
        raw, read_machine, lambda meta, why: MachineView(**capi_fields(meta), set_aside=why)
    )


def set_view(raw: Raw) -> SetView:
    return view_or_set_aside(raw, read_set, lambda meta, why: SetView(**capi_fields(meta), set_aside=why))


def aws_machine_view(raw: Raw) -> InfraView:
    return view_or_set_aside(
        raw,
        _aws_machine,
        lambda meta, why: InfraView(**meta.identity(), finalizers=meta.finalizers, set_aside=why),
    )


def template_view(raw: Raw) -> InfraView:
    return view_or_set_aside(
        raw, _template, lambda meta, why: InfraView(**meta.identity(), is_template=True, set_aside=why)
    )


def read_machine(raw: Raw, meta: Metadata) -> MachineView:
    spec, status = read(raw.get("spec"), MachineSpec, "spec"), read(raw.get("status"), Status, "status")
    has_failed = bool(status.failure_reason or status.failure_message) and not meta.deletion_timestamp
    drained = [each.view() for each in status.conditions if holds([each], "DrainingSucceeded")]
    deleting, deletion = status.newer("Deleting"), status.deletion
    if not drained and deleting.reason in PAST_DRAINING and deletion.node_drain_start_time:
        drained = [msgspec.structs.replace(deleting, message="")]
    drain_error = " ".join(deleting.message.split()) if deleting.reason in DRAINING else ""
    about = {"machine": meta.name, "cluster-name": spec.cluster_name, "cluster-namespace": meta.namespace}
    if owner := meta.controller:
        about |= {"owner-kind": owner.kind, "owner-name": owner.name}
    return MachineView(
        **capi_fields(meta),
        **_shared(raw, raw, meta, spec, status, ""),
        provider_id=spec.provider_id,
        pre_drain=metadata.hooks_in(meta.annotations, "preDrain"),
        pre_terminate=metadata.hooks_in(meta.annotations, "preTerminate"),
        node_labels={
            k: v for k, v in meta.labels.items() if k.partition("/")[0].endswith(NODE_LABEL_DOMAINS)
        },
        node_annotations={f"cluster.x-k8s.io/{key}": value for key, value in about.items()},
        launch=launch_of(meta),
        host=host_of(meta),
        node_taints=tuple(each.view() for each in spec.taints if each.propagation == "Always"),
        initial_taints=tuple(each.view() for each in spec.taints if each.propagation != "Always"),
        template_hash=propagation.last_propagated(meta.annotations).hash[:64],
        drain_timeout=seconds_in(spec.node_drain_timeout or "0", "spec.nodeDrainTimeout"),
        detach_timeout=seconds_in(spec.node_volume_detach_timeout or "0", "spec.nodeVolumeDetachTimeout"),
        node_deletion_timeout=seconds_in(spec.node_deletion_timeout or "0", "spec.nodeDeletionTimeout"),
        drain_started=(time := deletion.node_drain_start_time) and utc(time),
        detach_started=(time := deletion.wait_for_node_volume_detach_start_time) and utc(time),
        min_ready_seconds=spec.min_ready_seconds,
        unmet_gate=_unmet_gate(spec, status),
        phase="Failed" if has_failed else PHASES.get(status.phase, status.phase),
        error_reason=status.failure_reason,
        error_message=status.failure_message[:2000],
        addresses=status.addresses,
        node=status.node_ref,
        drained=next((each.since for each in drained if "skipped" not in each.message), None),
        last_error=drain_error or status.error("DrainError", "Draining", "DrainingFailed"),
    )


def synced_annotations(meta: Metadata) -> dict[str, str]:
    """Those that may be copied to its Node."""
    own = {key: value for key, value in meta.annotations.items() if key not in metadata.PRIVATE}
    return {key: value for key, value in own.items() if len(value) <= LONGEST_SYNCED_VALUE}


def _unmet_gate(spec: MachineSpec, status: Status) -> Condition | None:
    """Others' conditions that keep it from being Ready: a health check's, and its readiness gates."""
    unmet = [check] if (check := status.newer("HealthCheckSucceeded")).status not in ("", "True") else []
    for gate in spec.readiness_gates:
        found = status.newer(gate.condition_type)
        good, bad = ("True", "False") if gate.polarity == "Positive" else ("False", "True")
        if found.status != good:
            verdict = "False" if found.status == bad else "Unknown"
            unmet.append(Condition(found.type, verdict, found.reason or "NotReported", found.message))
    return min(unmet, key=lambda each: each.status, default=None)


def read_set(raw: Raw, meta: Metadata) -> SetView:
    spec, status = read(raw.get("spec"), SetSpec, "spec"), read(raw.get("status"), Status, "status")
    template = (raw.get("spec") or {}).get("template") or {}
    shared = _shared(raw, template, meta, spec.template.spec, status, "spec.template.")
    # What the stock webhook would fill in.
    own = {names.CAPI_CLUSTER_LABEL: spec.cluster_name, names.CAPI_SET_LABEL: label_for(meta.name)}
    selector, labels = spec.selector.view(), own | spec.template.metadata.labels
    selector = Selector(own) if selector.is_empty else selector
    if spec.cluster_name != spec.template.spec.cluster_name:
        shared.setdefault("invalid", f"spec.clusterName: {spec.cluster_name!r} differs from its template's")
    if not selector.matches(labels):
        shared["invalid"] = f"spec.template.metadata.labels: do not match spec.selector ({selector})"
    return SetView(
        **capi_fields(meta),
        **shared,
        replicas=spec.replicas,
        min_ready_seconds=spec.min_ready_seconds,
        delete_policy=spec.delete_policy,
        selector=selector,
        template_labels=labels,
        node_digest=node_digest(spec.template.spec.taints, {}),
        rollout=rollout_settings(meta, spec.template.metadata),
        template_hash=propagation.template_hash(template),
    )


def capi_fields(meta: Metadata) -> Raw:
    """Its marks go by the Machine API's names, so that the core knows only one."""
    annotations = meta.annotations | metadata.annotations_to_mapi(meta.annotations)
    found = shared_fields(msgspec.structs.replace(meta, annotations=annotations))
    return found | {"api": "ClusterAPI", "paused": names.PAUSED_ANNOTATION in meta.annotations}


def _shared(raw: Raw, machine: Raw, meta: Metadata, spec: MachineSpec, status: Status, prefix: str) -> Raw:
    kind = spec.infrastructure_ref.kind
    found: Raw = {
        "generation": meta.generation,
        "digest": digest(raw),
        "unconvertible": "; ".join(to_machine_api.obstacles(machine, prefix)),
        "pause_acked": holds(status.v1beta2.conditions + status.conditions, "Paused"),
        "cluster_name": spec.cluster_name,
        "infra_name": spec.infrastructure_ref.name,
        "bootstrap_secret": spec.bootstrap.data_secret_name,
        "failure_domain": spec.failure_domain,
    }
    if kind not in ("", "AWSMachine", "AWSMachineTemplate"):
        return found | {"other_cloud": kind[:100], "infra_name": ""}
    if not spec.cluster_name or not spec.infrastructure_ref.name:
        found["invalid"] = f"{prefix}spec: needs clusterName and infrastructureRef"
    elif spec.bootstrap.config_ref and not spec.bootstrap.data_secret_name:
        found["invalid"] = (
            f"{prefix}spec.bootstrap.dataSecretName: is needed, since no bootstrap provider is run"
        )
    return found


def _aws_machine(raw: Raw, meta: Metadata) -> InfraView:
    spec, status = (
        read(raw.get("spec"), aws_spec.AwsMachineSpec, "spec"),
        read(raw.get("status"), Status, "status"),
    )
    return InfraView(
        **meta.identity(),
        **_aws(raw.get("spec") or {}, "AWSMachine spec"),
        finalizers=meta.finalizers,
        cluster=meta.labels.get(names.CAPI_CLUSTER_LABEL, ""),
        digest=digest(raw),
        paused=names.PAUSED_ANNOTATION in meta.annotations,
        pause_acked=holds(status.conditions, "Paused"),
        provider_id=spec.provider_id,
        # A spec travels with a copied manifest. Only a status shows that a controller has seen the instance.
        instance_id=instance_in(spec.instance_id) if status.instance_state else "",
        instance_state=status.instance_state,
        addresses=status.addresses,
        failure=(status.failure_message or status.failure_reason)[:2000],
        last_error=status.error("InstanceProvisionFailed"),
        launched=next(
            (each.view().since for each in status.conditions if holds([each], "InstanceReady")), None
        ),
    )


def _template(raw: Raw, meta: Metadata) -> InfraView:
    spec = read(raw.get("spec"), ClusterSpec, "spec").template.spec
    aws = _aws(spec, "AWSMachineTemplate spec.template.spec")
    return InfraView(**meta.identity(), **aws, is_template=True, digest=digest(raw))


def _aws(raw: Raw, path: str) -> Raw:
    spec = read(raw, aws_spec.AwsMachineSpec, path)
    return {
        "aws": aws_spec.neutral_spec(raw, spec, path),
        "unconvertible": "; ".join(f"{path}.{each}" for each in aws_spec.obstacles_to_mapi(raw, spec)),
    }


def _cluster(raw: Raw) -> Raw:
    spec = read(raw.get("spec"), ClusterSpec, "spec")
    labels = read(raw.get("metadata"), Metadata, "metadata").labels
    return {"paused": spec.paused, "infra_name": spec.infrastructure_ref.name, "labels": labels}


def _aws_cluster(raw: Raw) -> Raw:
    spec = read(raw.get("spec"), ClusterSpec, "spec")
    is_default = spec.identity_ref in (None, Reference("AWSClusterControllerIdentity", "default"))
    return {
        "region": spec.region,
        "identity": "" if is_default or not spec.identity_ref else spec.identity_ref.name,
    }


cluster_view = reader(CapiClusterView, _cluster)
aws_cluster_view = reader(AwsClusterView, _aws_cluster)
