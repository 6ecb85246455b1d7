"""Tells a mirror that somebody deleted from one that is only swept away with something larger."""

from typing import Any

from engine.apis.kind import Kind
from engine.apis.kinds import CAPI_CLUSTERS, CAPI_SETS, SETS
from engine.clients.kube import Raw
from engine.cluster.objects import Cluster
from engine.cluster.pairs import Pair
from statecharts.model.views import Ref

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


async def cascade_source(cluster: Cluster, found: Pair[Any]) -> str:
    """What takes the mirror with it, or nothing. Each of these lasts for as long as the mirror does."""
    mirror = found.view.mirror
    kind, raw = found.side(mirror.api)
    crd, namespace = f"{kind.plural}.{kind.group}", kind.namespace(cluster.namespaces)
    if _is_going(await cluster.kube.get(f"{CRDS}/{crd}")):
        return f"the CRD {crd}"
    if _is_going(await cluster.kube.get(f"/api/v1/namespaces/{namespace}")):
        return f"the namespace {namespace}"
    references = raw["metadata"].get("ownerReferences") or []
    owners = {owner["kind"]: Ref(owner["name"], owner["uid"]) for owner in references}
    is_capi, capi_cluster = mirror.api == "ClusterAPI", owners.get("Cluster") or Ref(mirror.cluster_name)
    if is_capi and capi_cluster.name and await _has_left(cluster, CAPI_CLUSTERS, capi_cluster):
        return f"the Cluster {capi_cluster.name}"
    machine_set = owners.get("MachineSet")
    if machine_set and await _has_left(cluster, CAPI_SETS if is_capi else SETS, machine_set):
        return f"its MachineSet {machine_set.name}"
    return ""


async def _has_left(cluster: Cluster, kind: Kind, ref: Ref) -> bool:
    """An operator may have made another of that name already."""
    for raw in await cluster.fresh_list_if_served(kind):
        if raw["metadata"]["name"] == ref.name and ref.uid in ("", raw["metadata"]["uid"]):
            return _is_going(raw)
    return True


def _is_going(raw: Raw | None) -> bool:
    return raw is None or bool(raw["metadata"].get("deletionTimestamp"))
