"""`machinelog restore`."""

import sys
from contextlib import AsyncExitStack
from typing import Any

from engine.cli import live
from engine.cli.source import Servers
from engine.cli.terminal import say, warn
from engine.errors import UserError, cause_of
from engine.log import restoring, server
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
        client, address = await live.connect(servers, stack, server.serving)
        cluster, last = await restoring.restore(
            client, address, records, servers.cluster, not servers.nats, replicas
        )
    say(f"Restored the log of {cluster} at {address}, up to record {last}")
