"""Serves /healthz, /readyz, /metrics and the page."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from engine import isolation
from engine.daemon.gauges import measure
from engine.daemon.leader_election import Leader
from engine.errors import UserError, cause_of
from engine.page.feed import Feed
from engine.page.routes import routes


@asynccontextmanager
async def listening(host: str, port: int, leader: Leader, feed: Feed) -> AsyncIterator[None]:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        problem = leader.problem
        role = "leader" if leader.is_writing else "standby"
        return web.Response(status=503 if problem else 200, text=f"{problem or role}\n")

    async def metrics(_: web.Request) -> web.Response:
        with isolation.contained("the metrics"):
            measure(leader)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", metrics)])
    app.add_routes(routes(lambda: leader.fleet, feed))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise UserError(f"Cannot listen on {host}:{port}: {cause_of(error)}. Change --listen.") from None
        yield
    finally:
        await runner.cleanup()
        await feed.close()
