"""A Cluster API Machine or set as a Machine API manifest. Owners and finalizers are the caller's."""

from collections.abc import Iterator

from engine.apis.cluster_v1beta1 import aws_spec, conversion, metadata
from engine.apis.cluster_v1beta1.conversion import NODE_DELETION_TIMEOUT, Destination, Unconvertible, manifest
from engine.apis.machine_v1beta1.machines import MAPI
from engine.apis.meta import Raw, Unreadable, at, compact, read, without_nulls
from statecharts.model import names


def machine(raw: Raw, aws_machine: Raw, destination: Destination) -> Raw:
    aws = aws_machine.get("spec") or {}
    labelled, spec, problems = _machine(raw, aws, destination, "", "AWSMachine spec")
    if problems:
        raise Unconvertible(problems)
    labelled |= {"name": raw["metadata"]["name"], "labels": metadata.without_observed(labelled["labels"])}
    spec |= compact({"providerID": raw["spec"].get("providerID") or aws.get("providerID")})
    return manifest(MAPI, "Machine", labelled, spec)


def machine_set(raw: Raw, template: Raw, destination: Destination, present: Raw | None = None) -> Raw:
    """The set that is `present` keeps its selector, and the template labels that go with it."""
    meta, given = without_nulls(raw["metadata"]), without_nulls(raw["spec"])
    kept = without_nulls(present["spec"]) if present else {}
    aws, path = template["spec"]["template"].get("spec") or {}, "AWSMachineTemplate spec.template.spec"
    labelled, spec, problems = _machine(given.get("template", {}), aws, destination, "spec.template.", path)
    selector = given.get("selector", {})
    selector |= {"matchLabels": metadata.labels_to_mapi(selector.get("matchLabels", {}))}
    selector = kept.get("selector") or compact(selector)
    labelled["labels"] = kept.get("template", {}).get("metadata", {}).get("labels", {}) | labelled["labels"]
    problems += metadata.mismatches(selector, labelled["labels"])
    if problems:
        raise Unconvertible(problems)
    set_meta = {
        "name": meta["name"],
        "labels": metadata.labels_to_mapi(meta.get("labels", {})),
        "annotations": metadata.annotations_to_mapi(meta.get("annotations", {})),
    }
    set_spec = {
        **conversion.scale_of(given),
        "deletePolicy": given.get("deletePolicy"),
        "selector": selector,
        "template": {"metadata": compact(labelled), "spec": spec},
    }
    return manifest(MAPI, "MachineSet", set_meta, compact(set_spec))


def obstacles(raw: Raw, prefix: str) -> Iterator[str]:
    """Those in a Machine or a set's template, without its AWS half."""
    meta, spec = raw.get("metadata") or {}, raw.get("spec") or {}
    for field in ("version", "nodeDrainTimeout", "nodeVolumeDetachTimeout", "readinessGates", "taints"):
        if spec.get(field):
            yield f"{prefix}spec.{field}: the Machine API has nothing like it"
    if spec.get("nodeDeletionTimeout") not in (None, NODE_DELETION_TIMEOUT):
        yield f"{prefix}spec.nodeDeletionTimeout: the Machine API has only {NODE_DELETION_TIMEOUT}"
    if conversion.owner_kinds(meta) not in ([], ["MachineSet"], ["Cluster"]):
        yield "metadata.ownerReferences: only one MachineSet, or the Cluster, may own it"
    yield from metadata.unfit_hook_annotations(meta.get("annotations") or {}, f"{prefix}metadata.annotations")


def _machine(
    raw: Raw, aws: Raw, destination: Destination, prefix: str, path: str
) -> tuple[Raw, Raw, list[str]]:
    """The metadata, the spec and the obstacles for a Machine or a set's template."""
    meta, spec = without_nulls(raw.get("metadata", {})), without_nulls(raw.get("spec", {}))
    labels, annotations = meta.get("labels", {}), meta.get("annotations", {})
    problems = list(obstacles(raw, prefix))
    try:
        shape = read(aws, aws_spec.AwsMachineSpec, path)
    except Unreadable as error:
        raise Unconvertible([*problems, str(error)]) from None
    problems += at(path, aws_spec.obstacles_to_mapi(aws, shape))
    problems += at(path, aws_spec.obstacles_of_ip_family(shape, destination.ip_family))
    labelled = {
        "labels": {names.CLUSTER_LABEL: spec.get("clusterName", "")} | metadata.labels_to_mapi(labels),
        "annotations": metadata.annotations_to_mapi(annotations),
    }
    for_node = {"labels": metadata.without_capi(labels), "annotations": metadata.without_capi(annotations)}
    for_node["annotations"].pop(names.HOST_ANNOTATION, None)  # a stale copy would outrank the Machine's own
    zone, secret = spec.get("failureDomain", ""), spec.get("bootstrap", {}).get("dataSecretName", "")
    converted = {
        "metadata": compact(for_node),
        "lifecycleHooks": metadata.hooks_to_mapi(annotations),
        "providerSpec": {"value": aws_spec.to_provider_config(shape, destination.region, zone, secret)},
    }
    return labelled, compact(converted), problems
