"""An overloaded API server, behind the sandbox's proxy."""

import asyncio
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from kubernetes.aio.client import Configuration

from engine.apis.kind import Namespaces
from engine.clients.kube import ApiError, Kube
from engine.daemon.lease import Lease
from tests.sandbox.proxy import Proxy


@pytest.fixture
def server():
    """Refuses one request for each value in `waits`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            served.times.append(time.monotonic())
            self.send_response(429 if served.waits else 200)
            if served.waits:
                self.send_header("Retry-After", served.waits.pop(0))
            self.end_headers()
            self.wfile.write(json.dumps({"metadata": {}, "items": []}).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    def run(job):
        async def connected():
            kube = Kube(Configuration(host=f"http://127.0.0.1:{served.server_port}", proxy=proxy.url), None)
            kube.before_write = lambda: None
            try:
                await job(kube)
            finally:
                await kube.close()

        asyncio.run(connected())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served, Proxy() as proxy:
        served.times, served.waits, served.run = [], [], run
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()
    assert len(proxy.asked) == len(served.times)


async def is_refused(request):
    try:
        await request
    except ApiError as error:
        assert error.status == 429
        return True
    return False


def test_a_read_is_sent_again_no_sooner_than_asked(server):
    server.waits = ["1"]
    server.run(lambda kube: kube.list_all("/things"))
    first, second = server.times
    assert second - first >= 1


def test_a_write_is_left_to_its_caller_whose_early_retries_are_not_sent(server):
    async def job(kube):
        assert await is_refused(kube.write("POST", "/things", {}))
        while await is_refused(kube.write("POST", "/things", {})):
            await asyncio.sleep(0.05)

    server.waits = ["1"]
    server.run(job)
    first, second = server.times
    assert second - first >= 1


def test_a_long_wait_holds_back_only_the_request_that_was_refused(server):
    async def job(kube):
        assert [await is_refused(kube.get(path)) for path in ("/a", "/a", "/b")] == [True, True, False]

    server.waits = ["50"]
    server.run(job)
    assert len(server.times) == 2


@pytest.mark.parametrize("header", ["0", "-5", "soon", "1.5", "9" * 12])
def test_a_header_that_names_no_wait_holds_nothing_back(server, header):
    async def job(kube):
        assert [await is_refused(kube.get("/a")) for _ in range(2)] == [True, False]

    server.waits = [header]
    server.run(job)


def test_the_lease_is_renewed_without_waiting(server):
    async def job(kube):
        lease = Lease(kube, Namespaces(), "me", ("csrs",))
        assert await is_refused(lease.renew())
        assert await lease.renew()

    server.waits = ["50"]
    server.run(job)
