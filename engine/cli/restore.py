"""`machinelog restore`."""

import sys
from contextlib import AsyncExitStack
from typing import Any

from engine.cli.options import Servers
from engine.cli.terminal import say, warn
from engine.errors import UserError, cause_of
from engine.log import connection, restoring, server
from engine.log.exports import read_export
from engine.sources.dumps.opening import DAMAGE, decompressed


async def restore(servers: Servers, path: str, replicas: int | None) -> None:
    name = "standard input" if path == "-" else path
    async with AsyncExitStack() as stack:
        try:
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
            records = read_export(decompressed(file).buffered(), name, warn)
        except DAMAGE as error:
            raise UserError(f"Cannot read {name}: {cause_of(error)}") from None
        url = servers.nats or await stack.enter_async_context(server.serving(servers.folder))
        client = await connection.connect(
            url, connection.Security(*servers.nats_files) if servers.nats else None
        )
        stack.push_async_callback(connection.close, client)
        address = connection.shown(url) if servers.nats else str(servers.folder)
        cluster, last = await restoring.restore(
            client, address, records, servers.cluster, not servers.nats, replicas
        )
    say(f"Restored the log of {cluster} at {address}, up to record {last}")
