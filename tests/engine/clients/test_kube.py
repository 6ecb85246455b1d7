"""Answers that do not come from the API server, and what becomes of a kubeconfig's private key."""

import asyncio
import base64
import json
import os
import socket
import ssl
import subprocess
from datetime import UTC, datetime

import pytest
from kubernetes.aio.client import Configuration

from engine.clients.kube import ApiError, Kube
from engine.errors import Unreachable
from engine.sandbox.certificates import write_pki
from engine.sandbox.daemon import MACHINELOG

PAGE = b"<html><body><h1>Blocked</h1></body></html>"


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


def user(folder, is_from_a_plugin):
    certificate, key = ((folder / name).read_bytes() for name in ("server.crt", "server.key"))
    if not is_from_a_plugin:
        inline = {"client-certificate-data": certificate, "client-key-data": key}
        return {name: base64.b64encode(value).decode() for name, value in inline.items()}
    version = "client.authentication.k8s.io/v1"
    status = {"clientCertificateData": certificate.decode(), "clientKeyData": key.decode()}
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": status}
    (folder / "answer").write_text(json.dumps(answer))
    return {"exec": {"apiVersion": version, "command": "cat", "args": [str(folder / "answer")]}}


@pytest.mark.parametrize("is_from_a_plugin", [False, True])
def test_sigkill_leaves_no_key(tmp_path, is_from_a_plugin):
    write_pki(tmp_path)
    (scratch := tmp_path / "scratch").mkdir()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.crt")
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        cluster = {
            "server": f"https://127.0.0.1:{listener.getsockname()[1]}",
            "certificate-authority-data": base64.b64encode((tmp_path / "ca.crt").read_bytes()).decode(),
        }
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": user(tmp_path, is_from_a_plugin)}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        env = os.environ | {"KUBECONFIG": str(tmp_path / "kubeconfig"), "TMPDIR": str(scratch)}
        with subprocess.Popen([*MACHINELOG, "status"], env=env) as command:
            try:
                with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                    assert connection.getpeercert() and connection.recv(4) == b"GET "
                    command.kill()
            finally:
                command.kill()
    assert list(scratch.rglob("*")) == []
