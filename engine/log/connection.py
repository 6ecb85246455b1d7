"""Connects to NATS, and words its failures without the URL's password."""

import asyncio
import contextlib
import os
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import ParseResult, urlsplit

import nats
from nats.aio.client import Client

from engine.errors import Unreachable, UserError, cause_of, without_password


@dataclass(frozen=True)
class Security:
    """Files, each of which may be left out."""

    creds: Path | None = None
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None

    def options(self) -> dict[str, Any]:
        for name, path in vars(self).items():
            if path and not os.access(path, os.R_OK):
                raise UserError(f"--nats-{name}: cannot read {path}")
        if self.creds and not all(mark in self.creds.read_bytes() for mark in (b"USER JWT", b"NKEY SEED")):
            raise UserError(f"--nats-creds: {self.creds} is no NATS credentials file")
        found: dict[str, Any] = {"user_credentials": str(self.creds)} if self.creds else {}
        if self.ca or self.cert:
            try:
                found["tls"] = ssl.create_default_context(cafile=self.ca)
                if self.cert:
                    found["tls"].load_cert_chain(self.cert, self.key)
            except ssl.SSLError:
                raise UserError("--nats-ca, --nats-cert and --nats-key must be PEM files that fit") from None
        return found


def with_scheme(url: str) -> str:
    return url if "://" in url else f"nats://{url}"


def shown(urls: str) -> str:
    return without_password(with_scheme(urls))


async def connect(urls: str, security: Security | None = None) -> Client:
    """Fails if no server answers now. Once connected, it reconnects for ever."""
    servers = [with_scheme(url.strip()) for url in urls.split(",")]
    try:
        if not all(urlsplit(url).hostname and urlsplit(url).port != 0 for url in servers):
            raise ValueError
    except ValueError:
        raise UserError(f"{shown(urls)} is not a NATS URL, such as nats://host:4222") from None
    client, all_tried = Client(), asyncio.Event()
    failures: dict[ParseResult, Exception] = {}

    async def note(error: Exception) -> None:
        """The server being tried is the pool's last. After a refusal, closing its socket may fail too."""
        if not all_tried.is_set():
            failures.setdefault(client.servers[-1], error)
        if failures.keys() >= set(client.servers):
            all_tried.set()

    options = security.options() if security else {}
    opening = asyncio.ensure_future(
        client.connect(
            [url if urlsplit(url).port else f"{url.rstrip('/')}:4222" for url in servers],
            name="machinelog",
            error_cb=note,
            connect_timeout=5,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=2,
            **options,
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
    raise _explained(shown(urls), list(failures.values()) or [outcome or TimeoutError()])


def _explained(address: str, errors: Sequence[BaseException]) -> UserError:
    """A server that refuses us says more than one that is away."""
    for error in errors:
        if isinstance(error, nats.errors.SecureConnWantedError):
            return UserError(f"NATS at {address} offers no TLS")
        if isinstance(error, nats.errors.Error) and "authorization" in str(error).lower():
            return UserError(f"NATS at {address} refused our credentials")
    return Unreachable(f"Cannot reach NATS at {address}: {cause_of(errors[-1])}")


async def close(client: Client) -> None:
    """A server that is away must not hold up our exit."""
    with contextlib.suppress(nats.errors.Error, OSError):
        await asyncio.wait_for(client.close(), 2)
