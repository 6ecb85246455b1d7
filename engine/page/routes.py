"""Serves the page and its batches, to loopback only: they have no other authentication."""

import re
from collections.abc import Callable
from ipaddress import IPv6Address, ip_address

from aiohttp import web

from engine.page.document import document
from engine.page.feed import Feed
from projections.history.timeline import present
from statecharts.state.fleet import Fleet

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
REFUSAL = (
    "The page answers only requests from loopback, for localhost or a loopback address. Run "
    "`oc -n machinelog port-forward deploy/machinelog 8480`, and open http://localhost:8480/.\n"
)


def routes(fleet: Callable[[], Fleet], feed: Feed) -> list[web.RouteDef]:
    async def page(request: web.Request) -> web.Response:
        _admit(request)
        body = document(present(fleet()), "the daemon's log", is_live=True)
        return web.Response(body=body, content_type="text/html", charset="utf-8", headers=HEADERS)

    async def batches(request: web.Request) -> web.Response:
        _admit(request)
        if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            raise web.HTTPForbidden(text="Only the page itself may ask for the timeline.\n")
        count = request.query.get("count", "0")
        if not re.fullmatch(r"[0-9]{1,9}", count):
            raise web.HTTPBadRequest(text="The parameter count must be a whole number.\n")
        body = await feed.since(request.query.get("reading", ""), int(count))
        return web.Response(body=body, content_type="application/json", headers=HEADERS)

    return [web.get("/", page), web.get("/timeline", batches)]


def _admit(request: web.Request) -> None:
    """The Host matters too, since any site can make its own name resolve to 127.0.0.1."""
    named = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::[0-9]+)?", request.headers.get("Host", ""))
    host = (named[1] or named[2]).lower() if named else ""
    if not (_is_loopback(request.remote or "") and (host == "localhost" or _is_loopback(host))):
        raise web.HTTPForbidden(text=REFUSAL)


def _is_loopback(text: str) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback
