"""A Machine API Machine or set as Cluster API manifests. Owners, finalizers and pausing are the caller's."""

from typing import NamedTuple

import msgspec

from engine.apis.cluster_v1beta1 import aws_spec, metadata
from engine.apis.cluster_v1beta1.conversion import CAPA, CAPI, NODE_DELETION_TIMEOUT, Unconvertible, compact
from engine.apis.machine_v1beta1.provider_spec import ProviderConfig, other_kind, read_config
from engine.apis.meta import Raw, Unreadable, without_nulls
from statecharts.model import names
from statecharts.model.views import instance_in


class Destination(NamedTuple):
    cluster: str
    namespace: str = ""
    region: str = ""
    ip_family: str = ""
    default_type: str = names.DEFAULT_INSTANCE_TYPE


def machine(raw: Raw, destination: Destination) -> tuple[Raw, Raw]:
    """The Machine and its AWSMachine."""
    raw, problems = without_nulls({"metadata": raw["metadata"], "spec": raw.get("spec") or {}}), list[str]()
    meta, name = raw["metadata"], raw["metadata"]["name"]
    if [each.get("kind") for each in meta.get("ownerReferences", [])] not in ([], ["MachineSet"]):
        problems.append("metadata.ownerReferences: only one MachineSet may own it")
    labelled, spec, aws = _machine(raw, destination, "", problems)
    labelled["labels"] = {k: v for k, v in labelled["labels"].items() if k not in metadata.OBSERVED}
    if provider_id := raw["spec"].get("providerID"):
        if not instance_in(provider_id).startswith("i-"):
            problems.append("spec.providerID: names no instance")
        spec["providerID"] = provider_id
        aws |= {"providerID": provider_id, "instanceID": instance_in(provider_id)}
    if problems:
        raise Unconvertible(problems)
    spec["infrastructureRef"] = _reference("AWSMachine", name, destination)
    labelled["name"] = name
    return _manifest(CAPI, "Machine", labelled, spec), _manifest(CAPA, "AWSMachine", labelled, aws)


def machine_set(raw: Raw, destination: Destination) -> tuple[Raw, Raw]:
    """The MachineSet and its AWSMachineTemplate."""
    meta, given, problems = without_nulls(raw["metadata"]), without_nulls(raw.get("spec") or {}), list[str]()
    if meta.get("ownerReferences"):
        problems.append("metadata.ownerReferences: a set that has an owner is not mirrored")
    template = given.get("template", {})
    problems += _named(template.get("metadata", {}), "spec.template.metadata")
    labelled, spec, aws = _machine(template, destination, "spec.template.", problems)
    selector = dict(given.get("selector", {}))
    selector["matchLabels"] = _labels(selector.get("matchLabels", {}), destination)
    for each in metadata.mismatches(selector, labelled["labels"]):
        is_overlaid = any(
            f"label {key} " in each for key in template.get("spec", {}).get("metadata", {}).get("labels", ())
        )
        problems.append(each + ", from spec.template.spec.metadata.labels" * is_overlaid)
    if problems:
        raise Unconvertible(problems)
    name = f"{meta['name'][:244]}-{_fnv1a(msgspec.json.encode(aws, order='sorted')):08x}"
    spec["infrastructureRef"] = _reference("AWSMachineTemplate", name, destination)
    own = {
        "name": meta["name"],
        "labels": _labels(meta.get("labels", {}), destination),
        "annotations": metadata.annotations_to_capi(meta.get("annotations", {})),
    }
    set_spec = {
        "clusterName": destination.cluster,
        "replicas": given.get("replicas", 1),
        "minReadySeconds": given.get("minReadySeconds") or None,
        "deletePolicy": given.get("deletePolicy") or "Random",
        "selector": selector,
        "template": {"metadata": compact(labelled), "spec": spec},
    }
    filed = {"name": name, "labels": {names.SET_LABEL: label_for(meta["name"])}}
    return (
        _manifest(CAPI, "MachineSet", own, compact(set_spec)),
        _manifest(CAPA, "AWSMachineTemplate", filed, {"template": {"spec": aws}}),
    )


def label_for(name: str) -> str:
    """A name may be longer than a label's value."""
    return name if len(name) <= 63 else f"{name[:54]}-{_fnv1a(name.encode()):08x}"


def _machine(raw: Raw, destination: Destination, prefix: str, problems: list[str]) -> tuple[Raw, Raw, Raw]:
    meta, spec = raw.get("metadata", {}), raw.get("spec", {})
    for_node, path = spec.get("metadata", {}), f"{prefix}spec.providerSpec.value"
    problems += _named(for_node, f"{prefix}spec.metadata")
    if spec.get("taints"):
        problems.append(f"{prefix}spec.taints: the Cluster API has nothing like it")
    value, config = spec.get("providerSpec", {}).get("value"), ProviderConfig()
    try:
        if not isinstance(value, dict) or other_kind(value):
            raise Unreadable(f"{path}: must hold an AWSMachineProviderConfig")
        config = read_config(value, path)
        problems += (f"{path}.{each}" for each in aws_spec.obstacles_to_capi(config, destination.region))
    except Unreadable as error:
        problems.append(str(error))
    hooks = metadata.hooks_to_capi(spec.get("lifecycleHooks", {}), f"{prefix}spec.lifecycleHooks", problems)
    annotations = metadata.annotations_to_capi(meta.get("annotations", {}) | for_node.get("annotations", {}))
    labelled = {
        "labels": _labels(meta.get("labels", {}), destination) | for_node.get("labels", {}),
        "annotations": annotations | hooks,
    }
    converted = {
        "clusterName": destination.cluster,
        "bootstrap": {"dataSecretName": config.user_data_secret.name or names.WORKER_USER_DATA},
        "nodeDeletionTimeout": NODE_DELETION_TIMEOUT,
        **compact({"failureDomain": config.placement.availability_zone}),
    }
    launched_as = meta.get("labels", {}).get(names.INSTANCE_TYPE_LABEL) if spec.get("providerID") else None
    aws = aws_spec.to_aws_machine(config, launched_as or destination.default_type, destination.ip_family)
    return labelled, converted, aws


def _labels(labels: dict[str, str], destination: Destination) -> dict[str, str]:
    return metadata.labels_to_capi(labels) | {names.CAPI_CLUSTER_LABEL: destination.cluster}


def _named(meta: Raw, path: str) -> list[str]:
    return [
        f"{path}.{key}: must not be set" for key in ("name", "generateName", "namespace") if meta.get(key)
    ]


def _reference(kind: str, name: str, destination: Destination) -> Raw:
    return compact({"apiVersion": CAPA, "kind": kind, "name": name, "namespace": destination.namespace})


def _manifest(api_version: str, kind: str, meta: Raw, spec: Raw) -> Raw:
    return {"apiVersion": api_version, "kind": kind, "metadata": compact(meta), "spec": spec}


def _fnv1a(data: bytes) -> int:
    state = 0x811C9DC5
    for byte in data:
        state = ((state ^ byte) * 0x01000193) & 0xFFFFFFFF
    return state
