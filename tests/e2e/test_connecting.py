"""Connecting to one of several NATS servers."""

import asyncio

import nats.aio.client
import pytest
from nats.aio.transport import TcpTransport

from engine.errors import UserError
from engine.log import connection


@pytest.fixture
def urls(cluster, monkeypatch):
    """Tried in the given order. A socket is reset as it is closed, as it often is after a refusal."""

    async def reset(transport):
        raise ConnectionResetError

    monkeypatch.setattr(nats.aio.client, "shuffle", lambda servers: None)
    monkeypatch.setattr(TcpTransport, "wait_closed", reset)
    cluster.restart_nats("--user", "sre", "--pass", "right")
    found = {word: cluster.sandbox.nats_url.replace("://", f"://sre:{word}@") for word in ("right", "wrong")}
    return found | {"away": cluster.closed_url().replace("http:", "nats:")}


async def connects(urls, *order):
    client = await connection.connect(",".join(urls[name] for name in order))
    try:
        return client.is_connected
    finally:
        await connection.close(client)


def test_every_server_gets_its_turn(urls):
    assert asyncio.run(connects(urls, "wrong", "away", "right"))


def test_a_refusal_is_named_whatever_else_fails(urls):
    for order in (["wrong"], ["wrong", "wrong"], ["wrong", "away"], ["away", "wrong"]):
        with pytest.raises(UserError, match="refused our credentials"):
            asyncio.run(connects(urls, *order))
