"""Asks the API server what holds up the drains that last. One that ends promptly costs no call."""

import asyncio
import time
from collections.abc import Callable

from engine import clock
from engine.clients.kube import ApiError, Kube
from engine.errors import UserError
from engine.sources import workloads
from statecharts.model.records import DrainSeen, Fact, SourceChanged
from statecharts.policies.drains import draining
from statecharts.policies.evictions import Workloads
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet

PODS, BUDGETS = "/api/v1/pods", "/apis/policy/v1/poddisruptionbudgets"
LOOK_SECONDS = 60  # at the fleet, which costs nothing
PROMPT_SECONDS = 180  # a drain is left alone for this long, and is then read this often
MOST_ASKED_SINGLY = 20  # for more Nodes, one list of all pods is cheaper


async def follow(kube: Kube, fleet: Fleet, report: Callable[[Fact], None]) -> None:
    since: dict[str, float] = {}
    read_at = time.monotonic()
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        nodes, now = draining(fleet), time.monotonic()
        since = {name: since.get(name, now) for name in nodes}
        for name in sorted(fleet.drains.keys() - nodes.keys()):
            report(DrainSeen(node=name, view=None))
        lasting = {name: each for name, each in nodes.items() if now - since[name] >= PROMPT_SECONDS}
        if lasting and now - read_at >= PROMPT_SECONDS:
            read_at = now
            for fact in await read(kube, fleet, lasting):
                report(fact)
        elif not lasting:
            for kind in sorted(fleet.sources.keys() & {"Pod", "Event"}):
                report(_source(kind))


async def read(kube: Kube, fleet: Fleet, nodes: dict[str, Machine | None]) -> list[Fact]:
    """A failure is only noted, since nothing but the words of a finding depends on this."""
    found = Workloads()
    try:
        await list_pods(kube, found, list(nodes))
        held = {pod.namespace for name in nodes for pod in found.drain_of(name, clock.now()).pods}
        for namespace in sorted(held):
            await list_into(
                kube, found, "Pod", f"/api/v1/namespaces/{namespace}/pods", "status.phase=Pending"
            )
    except (ApiError, UserError) as error:
        return [_source("Pod", error), *(DrainSeen(node=name, view=None) for name in nodes)]
    of_events = _source("Event")
    try:
        for namespace in sorted(held):
            await list_into(kube, found, "Event", f"/api/v1/namespaces/{namespace}/events", "type=Warning")
        for namespace in sorted({each.view.namespace for each in nodes.values() if each}):
            path = f"/api/v1/namespaces/{namespace}/events"
            await list_into(kube, found, "Event", path, "involvedObject.kind=Machine")
    except (ApiError, UserError) as error:
        of_events = _source("Event", error)
    drains = [workloads.seen(fleet, found, name, each, clock.now()) for name, each in nodes.items()]
    return [_source("Pod"), of_events, *drains]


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


def _source(kind: str, error: Exception | None = None) -> SourceChanged:
    """These two are sources only while they fail."""
    return SourceChanged(kind=kind, state="unavailable" if error else "retired", reason=str(error or ""))
