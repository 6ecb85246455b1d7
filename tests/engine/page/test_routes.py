"""Who gets the page. The requests are mocks, so that no socket leaves loopback."""

import asyncio
from unittest.mock import Mock

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from engine.page.feed import Feed
from engine.page.routes import routes
from tests.world import World


def ask(path, peer="127.0.0.1", host="localhost:8480", **headers):
    """The status, and whether the fleet or the log was looked at."""
    fleet, job = Mock(return_value=World().fleet), Mock(return_value=None)
    transport = Mock(get_extra_info=lambda name, default=None: (peer, 1) if name == "peername" else default)

    async def answer():
        request = make_mocked_request(
            "GET", path, headers | ({"Host": host} if host else {}), transport=transport
        )
        (route,) = (route for route in routes(fleet, Feed(job)) if route.path == request.path)
        try:
            return (await route.handler(request)).status
        except web.HTTPException as refusal:
            return refusal.status

    return asyncio.run(answer()), fleet.called or job.called


@pytest.mark.parametrize("path", ["/", "/timeline"])
def test_only_loopback_peers_with_a_loopback_host_are_answered(path):
    for peer in ("127.0.0.1", "::1", "::ffff:127.0.0.1"):
        for host in ("localhost", "LOCALHOST:9000", "127.0.0.1:8480", "[::1]:8480"):
            assert ask(path, peer, host) == (200, True)
    for peer in ("192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1", ""):
        assert ask(path, peer, **{"X-Forwarded-For": "127.0.0.1"}) == (403, False)
    for host in (
        "example.com",
        "localhost.example.com",
        "127.0.0.1.example.com",
        "localhost:1@a",
        "0.0.0.0",
        "",
    ):
        assert ask(path, host=host) == (403, False)


def test_another_site_or_a_bad_count_starts_no_reader():
    assert ask("/timeline?count=3", **{"Sec-Fetch-Site": "same-origin"}) == (200, True)
    assert ask("/timeline?count=3", **{"Sec-Fetch-Site": "cross-site"}) == (403, False)
    assert ask("/timeline?count=-3") == (400, False)
