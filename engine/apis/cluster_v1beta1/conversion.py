"""What both directions of the conversion between the Machine API and the Cluster API share.

A Machine API object holds its AWS fields in a providerSpec. A Cluster API Machine has them in an AWSMachine,
and a set in an AWSMachineTemplate. `to_cluster_api` and `to_machine_api` convert whole manifests, and leave
owners, finalizers and pausing to the caller. Each uses `aws_spec` for the AWS fields, and `metadata`
for labels, annotations and lifecycle hooks.

Nothing is dropped in silence. A field that the other API cannot express is an obstacle, and an object that
has one is not converted. Views list the obstacles too, so a chart knows them before it asks for a mirror.
"""

from typing import NamedTuple

from engine.apis.meta import Raw, compact
from statecharts.model.names import DEFAULT_INSTANCE_TYPE

CAPI = "cluster.x-k8s.io/v1beta1"
CAPA = "infrastructure.cluster.x-k8s.io/v1beta2"
NODE_DELETION_TIMEOUT = "10s"


class Destination(NamedTuple):
    """What the cluster decides of a mirror."""

    cluster: str
    namespace: str = ""
    region: str = ""
    ip_family: str = ""
    default_type: str = DEFAULT_INSTANCE_TYPE


class Unconvertible(Exception):
    """Names every field that stands in the way."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("; ".join(problems))


def manifest(api_version: str, kind: str, metadata: Raw, spec: Raw) -> Raw:
    return {"apiVersion": api_version, "kind": kind, "metadata": compact(metadata), "spec": spec}


def owner_kinds(metadata: Raw) -> list[str]:
    return [owner.get("kind") for owner in metadata.get("ownerReferences") or []]


def scale_of(spec: Raw) -> Raw:
    """The fields that a set has under both APIs."""
    return {"replicas": spec.get("replicas", 1), "minReadySeconds": spec.get("minReadySeconds") or None}
