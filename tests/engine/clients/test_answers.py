"""Answers that do not come from the server that was asked, or not whole."""

import asyncio
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from kubernetes.aio.client import Configuration

from engine.clients.aws import Aws, AwsError
from engine.clients.decoding import decoded
from engine.clients.kube import ApiError, Kube
from engine.errors import Unreachable
from statecharts.model.aws import Access

EMPTY = b"<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>"
PAGE = b"<html><body><h1>Blocked</h1></body></html>"
NOT_EC2 = {
    "a well-formed page": (200, PAGE, 0),
    "a page that is no XML": (200, b"<!DOCTYPE html><p>Sign in<br>", 0),
    "a refusing page": (403, PAGE, 0),
    "a gateway's page": (502, b"Bad Gateway", 0),
    "nothing": (200, b"", 0),
    "less than was promised": (200, EMPTY[:40], len(EMPTY)),
    "half an answer": (200, EMPTY[:40], 0),
    "an answer without its list": (200, b"<DescribeInstancesResponse/>", 0),
    "the same page for ever": (200, EMPTY.replace(b"Set/>", b"Set/><nextToken>1</nextToken>"), 0),
}


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, promised = served.answer
            served.asked = self.headers
            self.send_response(status)
            self.send_header("Content-Length", str(promised or len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.url = f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def test_only_ec2s_own_whole_answer_counts(server):
    async def ask():
        aws = Aws(SimpleNamespace(get=lambda _: asyncio.sleep(0)), "", lambda: {"ec2": server.url})

        def describe():
            return aws.paged(Access("us-east-1"), "describe_instances", "Reservations")

        for name, answer in NOT_EC2.items():
            server.answer = answer
            with pytest.raises(AwsError) as caught:
                await describe()
            error = caught.value
            assert (error.code, error.may_have_acted, error.is_terminal) == ("Unreachable", True, False), name
        server.answer = 200, EMPTY, 0
        assert await describe() == []
        server.answer = 403, b"<Response><Errors><Error><Code>Blocked</Code></Error></Errors></Response>", 0
        with pytest.raises(AwsError) as caught:
            await describe()
        assert caught.value.is_terminal and not caught.value.may_have_acted
        for words, is_of_an_image in (("Not authorized for images: [ami-0abc]", True), ("Bad keys", False)):
            said = f"<Error><Code>AuthFailure</Code><Message>{words}</Message></Error>"
            server.answer = 400, f"<Response><Errors>{said}</Errors></Response>".encode(), 0
            with pytest.raises(AwsError) as caught:
                await describe()
            error = caught.value
            assert (words in str(error)) == error.is_terminal == (not error.denies_access) == is_of_an_image
        aws.close()

    asyncio.run(ask())


def test_a_page_is_not_the_api_servers_word_that_an_api_is_missing(server):
    async def ask():
        kube = Kube(Configuration(host=server.url), None)
        for answer in [
            (404, PAGE, 0),
            (403, PAGE, 0),
            (200, PAGE, 0),
            (200, b"{}", 0),
            (200, b'{"kind"', 99),
        ]:
            server.answer = answer
            with pytest.raises(Unreachable):
                await kube.list_all("/apis/a/v1/things")
        server.answer = 404, b"404 page not found", 0
        with pytest.raises(ApiError, match="404"):
            await kube.list_all("/apis/a/v1/things")
        await kube.close()

    asyncio.run(ask())


def test_the_api_server_tells_the_time_even_when_it_refuses_but_a_page_does_not(server, monkeypatch):
    monkeypatch.setattr(server.RequestHandlerClass, "date_time_string", lambda _: server.date)

    async def ask():
        kube = Kube(Configuration(host=server.url), None)
        server.date = "Tue, 17 Feb 2026 10:42:00 GMT"
        for server.answer in [(200, b'{"major":"1"}', 0), (403, b'{"kind":"Status"}', 0)]:
            assert await kube.date() == datetime(2026, 2, 17, 10, 42, tzinfo=UTC)
        assert server.asked["Connection"] == "close"
        server.date = "soon"
        assert await kube.date() is None
        server.answer = 502, PAGE, 0
        with pytest.raises(Unreachable):
            await kube.date()
        await kube.close()

    asyncio.run(ask())


def test_one_deeply_nested_object_does_not_hide_the_others():
    deep = b'{"a":[' * 4000 + b'"]\\"["' + b"]}" * 4000
    items = decoded(b'{"items":[{"name":"a [","spec":%s},{"name":"b"}]}' % deep)["items"]
    assert [each["name"] for each in items] == ["a [", "b"] and "too deeply" in json.dumps(items[0])
