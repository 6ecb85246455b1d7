"""Lists pods, and what decides their eviction, from the API server."""

from engine.clients.kube import Kube
from engine.sources import workloads
from statecharts.model.pods import Workloads

PODS, BUDGETS = "/api/v1/pods", "/apis/policy/v1/poddisruptionbudgets"
MOST_ASKED_SINGLY = 20  # for more Nodes, one list of all pods is cheaper


async def list_pods(kube: Kube, found: Workloads, nodes: list[str]) -> None:
    """With all budgets."""
    if nodes:
        await list_into(kube, found, "PodDisruptionBudget", BUDGETS)
    for selector in [""] if len(nodes) > MOST_ASKED_SINGLY else [f"spec.nodeName={each}" for each in nodes]:
        await list_into(kube, found, "Pod", PODS, selector)


async def list_into(kube: Kube, found: Workloads, kind: str, path: str, selector: str = "") -> None:
    async for page in kube.pages(path, **({"fieldSelector": selector} if selector else {})):
        for raw in page["items"]:
            workloads.add(found, kind, raw)
