"""A Cluster API Machine or set as a Machine API manifest. Owners and finalizers are the caller's."""

from collections.abc import Iterator

from engine.apis.cluster_v1beta1 import aws_spec, metadata
from engine.apis.cluster_v1beta1.conversion import NODE_DELETION_TIMEOUT, Unconvertible, compact
from engine.apis.machine_v1beta1.machines import MAPI
from engine.apis.meta import Raw, Unreadable, read, without_nulls
from statecharts.model import names


def machine(raw: Raw, aws_machine: Raw, region: str, ip_family: str = "") -> Raw:
    meta, spec = without_nulls(raw["metadata"]), without_nulls(raw["spec"])
    problems = list(obstacles(raw, ""))
    labelled, converted = _machine(
        meta, spec, aws_machine.get("spec") or {}, region, ip_family, "AWSMachine spec", problems
    )
    if problems:
        raise Unconvertible(problems)
    labelled["labels"] = {k: v for k, v in labelled["labels"].items() if k not in metadata.OBSERVED}
    converted |= compact({"providerID": spec.get("providerID") or aws_machine["spec"].get("providerID")})
    return {
        "apiVersion": MAPI,
        "kind": "Machine",
        "metadata": compact(labelled | {"name": meta["name"]}),
        "spec": converted,
    }


def machine_set(raw: Raw, template: Raw, region: str, present: Raw | None = None, ip_family: str = "") -> Raw:
    """The set that is `present` keeps its selector, and the template labels that go with it."""
    meta, given = without_nulls(raw["metadata"]), without_nulls(raw["spec"])
    kept = without_nulls(present["spec"]) if present else {}
    own, aws = given.get("template", {}), template["spec"]["template"].get("spec") or {}
    problems = list(obstacles(own, "spec.template."))
    path = "AWSMachineTemplate spec.template.spec"
    labelled, spec = _machine(
        own.get("metadata", {}), own.get("spec", {}), aws, region, ip_family, path, problems
    )
    selector = given.get("selector", {})
    selector = kept.get("selector") or compact(
        selector | {"matchLabels": metadata.labels_to_mapi(selector.get("matchLabels", {}))}
    )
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
        "replicas": given.get("replicas", 1),
        "minReadySeconds": given.get("minReadySeconds") or None,
        "deletePolicy": given.get("deletePolicy"),
        "selector": selector,
        "template": {"metadata": compact(labelled), "spec": spec},
    }
    return {
        "apiVersion": MAPI,
        "kind": "MachineSet",
        "metadata": compact(set_meta),
        "spec": compact(set_spec),
    }


def obstacles(raw: Raw, prefix: str) -> Iterator[str]:
    """Those in a Machine or a set's template, without its AWS half."""
    meta, spec = raw.get("metadata") or {}, raw.get("spec") or {}
    for field in ("version", "nodeDrainTimeout", "nodeVolumeDetachTimeout", "readinessGates", "taints"):
        if spec.get(field):
            yield f"{prefix}spec.{field}: the Machine API has nothing like it"
    if spec.get("nodeDeletionTimeout") not in (None, NODE_DELETION_TIMEOUT):
        yield f"{prefix}spec.nodeDeletionTimeout: the Machine API has only {NODE_DELETION_TIMEOUT}"
    if [each.get("kind") for each in meta.get("ownerReferences") or []] not in (
        [],
        ["MachineSet"],
        ["Cluster"],
    ):
        yield "metadata.ownerReferences: only one MachineSet, or the Cluster, may own it"
    problems: list[str] = []
    metadata.hooks_to_mapi(meta.get("annotations") or {}, f"{prefix}metadata.annotations", problems)
    yield from problems


def _machine(
    meta: Raw, spec: Raw, aws: Raw, region: str, ip_family: str, path: str, problems: list[str]
) -> tuple[Raw, Raw]:
    labels, annotations = meta.get("labels", {}), meta.get("annotations", {})
    try:
        shape = read(aws, aws_spec.AwsMachineSpec, path)
    except Unreadable as error:
        raise Unconvertible([*problems, str(error)]) from None
    problems += (f"{path}.{each}" for each in aws_spec.obstacles_to_mapi(aws, shape))
    problems += (f"{path}.{each}" for each in aws_spec.obstacles_of_ip_family(shape, ip_family))
    secret = spec.get("bootstrap", {}).get("dataSecretName", "")
    labelled = {
        "labels": {names.CLUSTER_LABEL: spec.get("clusterName", "")} | metadata.labels_to_mapi(labels),
        "annotations": metadata.annotations_to_mapi(annotations),
    }
    for_node = {"labels": metadata.without_capi(labels), "annotations": metadata.without_capi(annotations)}
    for_node["annotations"].pop(names.HOST_ANNOTATION, None)  # a stale copy would outrank the Machine's own
    converted = {
        "metadata": compact(for_node),
        "lifecycleHooks": metadata.hooks_to_mapi(annotations, "", []),
        "providerSpec": {
            "value": aws_spec.to_provider_config(shape, region, spec.get("failureDomain", ""), secret)
        },
    }
    return labelled, compact(converted)
