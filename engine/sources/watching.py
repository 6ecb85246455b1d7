"""Lists and watches one kind for ever, and says in the log whenever our view of it is incomplete."""

import asyncio
from collections.abc import Awaitable, Callable

from engine import isolation
from engine.apis.kind import Kind
from engine.clients.kube import ApiError
from engine.cluster.objects import Cluster
from engine.errors import UserError
from engine.waiting import backoff
from statecharts.model.records import Fact, SourceChanged, SourceState
from statecharts.state.sources import CAPI_KINDS

RECHECK_SECONDS = 15  # for a kind that the cluster lacks, forbids or cannot serve
OPTIONAL_RECHECK_SECONDS = 300


async def watch(
    cluster: Cluster, kind: Kind, report: Callable[[Fact], None], room: Callable[[], Awaitable[None]]
) -> None:
    failures, lacking = 0, False
    while True:
        state: SourceState = "lost"
        code = ""
        was_lacking, lacking = lacking, False
        try:
            await cluster.discover(kind)
            version = await cluster.relist(kind)
            report(SourceChanged(kind=kind.name, state="complete"))
            while True:
                version = await _follow(cluster, kind, version, room)
                failures = 0
                if await cluster.discover(kind):  # the API server ends all watches when a CRD changes
                    break
            continue
        except ApiError as error:
            failures += 1
            reason = f"Cannot watch {kind.plural} at {cluster.kube.address}: {error}"
            if error.status == 410:  # our version has aged out; a list makes up for it
                await asyncio.sleep(backoff(failures, 0.05, 5))
                continue
            if error.status == 404:
                state, lacking = "unavailable", True
                if was_lacking:  # its objects went with their CRD, while our watch may have been away
                    cluster.caches[kind].listed(cluster.caches[kind].mark())
                reason = f"The cluster has no {kind.part or f'{kind.plural} in {kind.api_version}'}"
            # An API server that is starting forbids everything for a moment.
            elif failures > 3:
                code = "" if kind.is_optional else f"Http{error.status}"
                state = "unavailable" if _can_do_without(kind, error) else "lost"
        except UserError as error:
            failures += 1
            reason = str(error)
        except Exception as error:
            failures += 1
            reason = f"Cannot watch {kind.plural}: {isolation.report_fault('a watch', error)}"
        report(SourceChanged(kind=kind.name, state=state, reason=reason, lacking=lacking, code=code))
        pause = OPTIONAL_RECHECK_SECONDS if kind.is_optional else RECHECK_SECONDS
        await asyncio.sleep(pause if state == "unavailable" else backoff(failures, 0.25, 3))


def _can_do_without(kind: Kind, error: ApiError) -> bool:
    """A kind of the Cluster API fails by itself when its conversion webhook is down. Others fail together."""
    return kind.is_optional or error.status == 403 or (kind.name in CAPI_KINDS and error.is_server_fault)


async def _follow(cluster: Cluster, kind: Kind, version: str, room: Callable[[], Awaitable[None]]) -> str:
    cache = cluster.caches[kind]
    async for event in cluster.kube.watch(await cluster.path(kind), version, **kind.query):
        meta = event["object"]["metadata"]
        version = meta["resourceVersion"]
        if event["type"] == "DELETED":
            cache.lost(meta["name"], meta["uid"])
        elif event["type"] != "BOOKMARK":
            cache.saw(event["object"])
        await room()
    await asyncio.sleep(0.05)  # a proxy that ends every watch at once must not make us spin
    return version
