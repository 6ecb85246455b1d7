"""A Machine API Machine or set as Cluster API manifests. Owners, finalizers and pausing are the caller's."""

import msgspec

from engine.apis.cluster_v1beta1 import aws_spec, conversion, metadata
from engine.apis.cluster_v1beta1.conversion import CAPA, CAPI, Destination, Unconvertible, manifest
from engine.apis.machine_v1beta1.provider_spec import other_kind, read_config
from engine.apis.meta import Raw, Unreadable, at, by_content, compact, without_nulls
from statecharts.model import names
from statecharts.model.ec2 import instance_in

ANY_CLUSTER = Destination("cluster")  # for a view, which is made from its object alone


def machine(raw: Raw, destination: Destination) -> tuple[Raw, Raw]:
    """The Machine and its AWSMachine."""
    if problems := obstacles_of_machine(raw, destination):
        raise Unconvertible(problems)
    raw = without_nulls({"metadata": raw["metadata"], "spec": raw.get("spec") or {}})
    name = raw["metadata"]["name"]
    labelled, spec, aws = _machine(raw, destination)
    labelled["labels"] = metadata.without_observed(labelled["labels"])
    if provider_id := raw["spec"].get("providerID"):
        spec["providerID"] = provider_id
        aws |= {"providerID": provider_id, "instanceID": instance_in(provider_id)}
    spec["infrastructureRef"] = _reference("AWSMachine", name, destination)
    labelled["name"] = name
    return manifest(CAPI, "Machine", labelled, spec), manifest(CAPA, "AWSMachine", labelled, aws)


def machine_set(raw: Raw, destination: Destination) -> tuple[Raw, Raw]:
    """The MachineSet and its AWSMachineTemplate."""
    if problems := obstacles_of_set(raw, destination):
        raise Unconvertible(problems)
    meta, given = without_nulls(raw["metadata"]), without_nulls(raw.get("spec") or {})
    labelled, spec, aws = _machine(given.get("template", {}), destination)
    name = f"{meta['name'][:244]}-{_fnv1a(msgspec.json.encode(aws, order='sorted')):08x}"
    spec["infrastructureRef"] = _reference("AWSMachineTemplate", name, destination)
    own = {
        "name": meta["name"],
        "labels": _labels(meta.get("labels", {}), destination),
        "annotations": metadata.annotations_to_capi(meta.get("annotations", {})),
    }
    set_spec = {
        "clusterName": destination.cluster,
        **conversion.scale_of(given),
        "deletePolicy": given.get("deletePolicy") or "Random",
        "selector": _selector(given, destination),
        "template": {"metadata": compact(labelled), "spec": spec},
    }
    template_meta = {"name": name, "labels": {names.SET_LABEL: label_for(meta["name"])}}
    return (
        manifest(CAPI, "MachineSet", own, compact(set_spec)),
        manifest(CAPA, "AWSMachineTemplate", template_meta, {"template": {"spec": aws}}),
    )


def obstacles_of_machine(raw: Raw, destination: Destination = ANY_CLUSTER) -> list[str]:
    spec, problems = dict(raw.get("spec") or {}), []
    if conversion.owner_kinds(raw["metadata"]) not in ([], ["MachineSet"]):
        problems.append("metadata.ownerReferences: only one MachineSet may own it")
    provider_id = spec.pop("providerID", None)  # the rest is the same for all Machines of a set
    problems += _obstacles(spec, destination, "")
    if provider_id and not instance_in(provider_id).startswith("i-"):
        problems.append("spec.providerID: names no instance")
    return problems


def obstacles_of_set(raw: Raw, destination: Destination = ANY_CLUSTER) -> list[str]:
    is_owned = raw["metadata"].get("ownerReferences")
    problems = ["metadata.ownerReferences: a set that has an owner is not mirrored"] if is_owned else []
    return problems + _obstacles_of_set_spec(raw.get("spec") or {}, destination)


@by_content
def _obstacles_of_set_spec(spec: Raw, destination: Destination) -> list[str]:
    spec = without_nulls(spec)
    template = spec.get("template", {})
    problems = _forbidden_names(template.get("metadata", {}), "spec.template.metadata")
    problems += _obstacles(template.get("spec", {}), destination, "spec.template.")
    labels = _machine_labels(template, destination)
    return [*problems, *metadata.mismatches(_selector(spec, destination), labels, _node_labels(template))]


def label_for(name: str) -> str:
    """A name may be longer than a label's value."""
    return name if len(name) <= 63 else f"{name[:54]}-{_fnv1a(name.encode()):08x}"


@by_content
def _obstacles(spec: Raw, destination: Destination, prefix: str) -> list[str]:
    spec = without_nulls(spec)
    problems = _forbidden_names(spec.get("metadata", {}), f"{prefix}spec.metadata")
    if spec.get("taints"):
        problems.append(f"{prefix}spec.taints: the Cluster API has nothing like it")
    value, path = spec.get("providerSpec", {}).get("value"), f"{prefix}spec.providerSpec.value"
    try:
        if not isinstance(value, dict) or other_kind(value):
            raise Unreadable(f"{path}: must hold an AWSMachineProviderConfig")
        config = read_config(value, path)
        problems += at(path, aws_spec.obstacles_to_capi(config, destination.region))
    except Unreadable as error:
        problems.append(str(error))
    return [*problems, *metadata.unfit_hooks(spec.get("lifecycleHooks", {}), f"{prefix}spec.lifecycleHooks")]


def _machine(raw: Raw, destination: Destination) -> tuple[Raw, Raw, Raw]:
    """The metadata, the spec and the AWS spec for a Machine or a set's template that has no obstacles."""
    meta, spec = raw.get("metadata", {}), raw["spec"]
    config = read_config(spec["providerSpec"]["value"], "")
    annotations = meta.get("annotations", {}) | spec.get("metadata", {}).get("annotations", {})
    hooks = metadata.hooks_to_capi(spec.get("lifecycleHooks", {}))
    labelled = {
        "labels": _machine_labels(raw, destination),
        "annotations": metadata.annotations_to_capi(annotations) | hooks,
    }
    converted = {
        "clusterName": destination.cluster,
        "bootstrap": {"dataSecretName": config.user_data_secret.name or names.WORKER_USER_DATA},
        "nodeDeletionTimeout": conversion.NODE_DELETION_TIMEOUT,
        **compact({"failureDomain": config.placement.availability_zone}),
    }
    launched_as = meta.get("labels", {}).get(names.INSTANCE_TYPE_LABEL) if spec.get("providerID") else None
    aws = aws_spec.to_aws_machine(config, launched_as or destination.default_type, destination.ip_family)
    return labelled, converted, aws


def _machine_labels(raw: Raw, destination: Destination) -> dict[str, str]:
    return _labels(raw.get("metadata", {}).get("labels", {}), destination) | _node_labels(raw)


def _node_labels(raw: Raw) -> dict[str, str]:
    return dict(raw.get("spec", {}).get("metadata", {}).get("labels", {}))


def _selector(set_spec: Raw, destination: Destination) -> Raw:
    selector: Raw = set_spec.get("selector", {})
    return selector | {"matchLabels": _labels(selector.get("matchLabels", {}), destination)}


def _labels(labels: dict[str, str], destination: Destination) -> dict[str, str]:
    return metadata.labels_to_capi(labels) | {names.CAPI_CLUSTER_LABEL: destination.cluster}


def _forbidden_names(meta: Raw, path: str) -> list[str]:
    keys = ("name", "generateName", "namespace")
    return [f"{path}.{key}: must not be set" for key in keys if meta.get(key)]


def _reference(kind: str, name: str, destination: Destination) -> Raw:
    return compact({"apiVersion": CAPA, "kind": kind, "name": name, "namespace": destination.namespace})


def _fnv1a(data: bytes) -> int:
    state = 0x811C9DC5
    for byte in data:
        state = ((state ^ byte) * 0x01000193) & 0xFFFFFFFF
    return state
