"""Connects to NATS, and words its failures without the URL's password."""

import asyncio
import contextlib
from urllib.parse import urlsplit

import nats
from nats.aio.client import Client

from engine.errors import Unreachable, UserError, cause_of, without_password


def with_scheme(url: str) -> str:
    return url if "://" in url else f"nats://{url}"


def shown(urls: str) -> str:
    return without_password(with_scheme(urls))


async def connect(urls: str) -> Client:
    """Fails if no server answers now. Once connected, it reconnects for ever."""
    servers = [with_scheme(each.strip()) for each in urls.split(",")]
    try:
        if not all(urlsplit(each).hostname and urlsplit(each).port != 0 for each in servers):
            raise ValueError
    except ValueError:
        raise UserError(f"{shown(urls)} is not a NATS URL, such as nats://host:4222") from None
    failures: list[Exception] = []
    all_tried = asyncio.Event()

    async def note(error: Exception) -> None:
        if not all_tried.is_set():
            failures.append(error)
        if len(failures) >= len(servers):
            all_tried.set()

    client = Client()
    opening = asyncio.ensure_future(
        client.connect(
            [each if urlsplit(each).port else f"{each.rstrip('/')}:4222" for each in servers],
            name="machinelog",
            error_cb=note,
            connect_timeout=5,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=5,
        )
    )
    giving_up = asyncio.ensure_future(all_tried.wait())
    try:
        await asyncio.wait([opening, giving_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        giving_up.cancel()
        opening.cancel()
        all_tried.set()
    if client.is_connected:
        return client
    (outcome,) = await asyncio.gather(opening, return_exceptions=True)
    error = failures[-1] if failures else outcome
    if isinstance(error, nats.errors.Error) and "authorization" in str(error).lower():
        raise UserError(f"NATS at {shown(urls)} refused our credentials")
    raise Unreachable(f"Cannot reach NATS at {shown(urls)}: {cause_of(error or TimeoutError())}")


async def close(client: Client) -> None:
    """A server that is away must not hold up our exit."""
    with contextlib.suppress(nats.errors.Error, OSError):
        await asyncio.wait_for(client.close(), 2)
