"""Starts the daemon: checks what it depends on, then serves until a signal comes."""

import asyncio
import hashlib
import itertools
import secrets
import signal
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import astuple
from datetime import timedelta
from functools import partial
from typing import TypeVar

import structlog

from engine import clock
from engine.clients.kube import ApiError, Kube, connect
from engine.cluster.discovery import identify
from engine.cluster.timekeeper import set_clock
from engine.daemon.http import listening
from engine.daemon.leader_election import Leader
from engine.daemon.lease import Lease
from engine.daemon.options import Options
from engine.errors import Unreachable, UserError
from engine.log import connection, server
from engine.log.opening import open_for_cluster
from engine.log.stream import Log
from engine.page.feed import Feed, Job
from engine.waiting import backoff
from projections.wording import span

T = TypeVar("T")

NOTABLE_SKEW = timedelta(seconds=30)

logger = structlog.get_logger()


async def serve(options: Options) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        kube = await stack.enter_async_context(await connect(options.kubeconfig))
        kube.watch_seconds = options.watch_timeout
        own_server = server.serving(options.data_dir, lambda: leader.cannot_write)
        url = options.nats or await stack.enter_async_context(own_server)
        identity = _identity(options)
        lease = Lease(kube, options.namespaces, identity, options.duties)
        stack.push_async_callback(lease.release)
        leader: Leader = Leader(options, kube, lease, identity)
        files = [path and str(path) for path in astuple(options.nats_security)]
        feed = Feed(lambda: Job(url, leader.log_name, files) if leader.log_name else None)
        await stack.enter_async_context(listening(*options.listen, leader, feed))

        async def lead() -> None:
            open_log = await _prepare(options, kube, lease, url, stack)
            logger.info(f"The live page is at {_page_url(*options.listen)}")
            await leader.serve(open_log, stop)

        leading, stopping = asyncio.create_task(lead()), asyncio.create_task(stop.wait())
        await asyncio.wait([leading, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        if not leader.is_writing:  # a run ends itself, with a last record
            leading.cancel()
        with suppress(asyncio.CancelledError):
            await leading
    logger.info("Stopped")


async def _prepare(
    options: Options, kube: Kube, lease: Lease, url: str, stack: AsyncExitStack
) -> Callable[[], Awaitable[Log]]:
    deadline = time.monotonic() + options.startup_timeout

    async def retrying(step: Callable[[], Awaitable[T]]) -> T:
        """Servers that start beside us get some time. After that, the last error is the message."""
        for attempt in itertools.count(1):
            try:
                return await step()
            except (Unreachable, ApiError) as error:
                if time.monotonic() >= deadline:
                    raise UserError(kube.explain(error)) from None
                if attempt == 1:
                    logger.warning(f"{kube.explain(error)}. Trying for {options.startup_timeout:g}s.")
            await asyncio.sleep(backoff(attempt, 0.2, 1))
        raise AssertionError

    name, uid = await retrying(lambda: identify(kube))
    await retrying(lambda: set_clock(kube))
    if abs(skew := clock.host_now() - clock.now()) > NOTABLE_SKEW:
        how = "fast" if skew > timedelta() else "slow"
        logger.warning(f"This host's clock is {span(abs(skew))} {how}. Going by the API server's clock.")
    if options.duties:
        namespace = options.namespaces.machine_api
        if not await retrying(lambda: kube.get(f"/api/v1/namespaces/{namespace}")):
            raise UserError(f"The cluster has no namespace {namespace}. Create it, or set --namespace.")
        await retrying(lease.survey)
        if conflict := next(iter(lease.conflicts.values()), ""):
            advice = "Scale that controller down first, or leave the duty out of --manage."
            raise UserError(f"{conflict}. {advice}")
    client = await retrying(lambda: connection.connect(url, options.nats_security))
    stack.push_async_callback(connection.close, client)
    address = connection.shown(url) if options.nats else str(options.data_dir)
    alone = not options.nats
    name = options.cluster or name
    open_log = partial(open_for_cluster, client, address, name, uid, alone, options.nats_replicas)
    await retrying(open_log)
    return open_log


def _page_url(host: str, port: int) -> str:
    host = "localhost" if host in ("", "0.0.0.0", "::") else host
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def _identity(options: Options) -> str:
    """Only one process can run on a data directory, so its successor there need not wait for its Lease."""
    mark = secrets.token_hex(16)
    if not options.nats:
        kept = options.data_dir / "identity"
        if not kept.exists():
            kept.write_text(mark)
        mark = f"{kept.read_text()} {kept.stat().st_ino} {kept.resolve()}"  # a copy of the folder differs
    return f"{socket.gethostname()}_{hashlib.sha256(mark.encode()).hexdigest()[:10]}"
