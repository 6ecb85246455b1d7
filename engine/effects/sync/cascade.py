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
    is_capi = found.view.api == "MachineAPI"
    kind, raw = (found.family.capi, found.capi) if is_capi else (found.family.mapi, found.mapi)
    assert raw is not None
    crd, namespace = f"{kind.plural}.{kind.group}", kind.namespace(cluster.namespaces)
    if _is_going(await cluster.kube.get(f"{CRDS}/{crd}")):
        return f"the CRD {crd}"
    if _is_going(await cluster.kube.get(f"/api/v1/namespaces/{namespace}")):
        return f"the namespace {namespace}"
    owners = {
        each["kind"]: Ref(each["name"], each["uid"]) for each in raw["metadata"].get("ownerReferences") or []
    }
    capi_cluster = owners.get("Cluster") or Ref(found.view.mirror.cluster_name)
    if is_capi and capi_cluster.name and await _has_left(cluster, CAPI_CLUSTERS, capi_cluster):
        return f"the Cluster {capi_cluster.name}"
    if (owner := owners.get("MachineSet")) and await _has_left(
        cluster, CAPI_SETS if is_capi else SETS, owner
    ):
        return f"its MachineSet {owner.name}"
    return ""


async def _has_left(cluster: Cluster, kind: Kind, ref: Ref) -> bool:
    """An operator may have made another of that name already."""
    return not any(
        each["metadata"]["name"] == ref.name
        and ref.uid in ("", each["metadata"]["uid"])
        and not _is_going(each)
        for each in await cluster.fresh_list_if_served(kind)
    )


def _is_going(raw: Raw | None) -> bool:
    return raw is None or bool(raw["metadata"].get("deletionTimestamp"))
