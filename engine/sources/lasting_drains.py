"""Asks the API server what holds up the drains that last. One that ends promptly costs no call."""

import asyncio
import time
from collections.abc import Callable

from engine import clock
from engine.clients.kube import ApiError, Kube
from engine.errors import UserError
from engine.sources import workloads
from engine.sources.pod_lists import list_into, list_pods
from statecharts.model.pods import Workloads
from statecharts.model.records import DrainSeen, Fact, SourceChanged
from statecharts.policies.draining_nodes import draining
from statecharts.policies.evictions import drain_of
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet

LOOK_SECONDS = 60  # at the fleet, which costs nothing
PROMPT_SECONDS = 180  # a drain is left alone for this long, and is then read this often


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
        held = {pod.namespace for name in nodes for pod in drain_of(found, name, clock.now()).pods}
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


def _source(kind: str, error: Exception | None = None) -> SourceChanged:
    """These two are sources only while they fail."""
    return SourceChanged(kind=kind, state="unavailable" if error else "retired", reason=str(error or ""))
