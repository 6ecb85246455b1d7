"""Which way a request goes, as the proxy and the server see it."""

import asyncio
import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from kubernetes.aio.client import Configuration

from engine.clients.aws import Aws
from engine.clients.kube import Kube
from engine.clients.proxy import proxy_for
from engine.errors import Unreachable
from statecharts.model.aws import Access
from tests.sandbox.proxy import Proxy, proxy_env

ROLE = "arn:aws:iam::123456789012:role/machines"
KEYS = (
    "<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>"
    "<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>"
)
ASSUMED = (
    "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult>"
    f"<Credentials>{KEYS}</Credentials>"
    "</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
)
NO_INSTANCES = "<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>"


@pytest.mark.parametrize(
    ("entry", "exempt", "proxied"),
    [
        ("172.30.0.0/16", "172.30.0.1:443", "172.31.0.1"),
        ("172.30.0.9/16", "172.30.255.255", "172.30.0.1.example"),
        ("fd02::/112", "[fd02::1]:443", "[fd03::1]"),
        ("fd02::1", "[fd02:0::1]", "[fd02::2]"),
        ("[fd02::1]:6443", "[fd02::1]:6443", "[fd02::1]"),
        ("0.0.0.0/0", "10.0.0.1", "[fd02::1]"),
        ("10.0.0.1", "10.0.0.1:6443", "10.0.0.11"),
        (".svc", "kubernetes.default.svc", "notsvc"),
        (" Example.test", "api.EXAMPLE.test.", "badexample.test"),
        ("*.example.test", "api.example.test", "example.test.other"),
        ("api.test:443", "api.test", "api.test:6443"),
    ],
)
def test_an_entry_of_no_proxy_exempts_only_what_it_names(entry, exempt, proxied):
    proxies = {"https": "proxy.test:3128", "no": f"10.0.0.0/99,,{entry},localhost"}
    assert proxy_for(f"https://{exempt}/api", proxies) == ""
    assert proxy_for(f"https://{proxied}/api", proxies) == "http://proxy.test:3128"
    assert proxy_for(f"https://{proxied}/api", proxies | {"no": "*"}) == ""


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            served.seen.append(self.headers)
            self.send_response(200)
            self.end_headers()
            for_aws = ASSUMED if b"AssumeRole" in asked else NO_INSTANCES
            self.wfile.write((for_aws if asked else '{"kind":"Status"}').encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.url, served.seen = f"http://127.0.0.1:{served.server_port}", []
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def use(monkeypatch, env):
    for name, value in env.items():
        monkeypatch.setenv(name, value)


async def ask_kubernetes(url):
    kube = Kube(Configuration(host=url), None)
    try:
        return await kube.get("/api")
    finally:
        await kube.close()


@pytest.mark.parametrize("role_is_in", ["a Secret", "our own file"])
@pytest.mark.parametrize(("no_proxy", "proxied"), [("10.0.0.0/8", 3), ("10.0.0.0/8,127.0.0.0/8", 0)])
def test_kubernetes_ec2_and_sts_go_the_same_way(server, monkeypatch, tmp_path, role_is_in, no_proxy, proxied):
    (tmp_path / "token").write_text("token")
    config = f"[default]\nrole_arn = {ROLE}\nweb_identity_token_file = {tmp_path}/token\n"
    (tmp_path / "config").write_text(config if role_is_in == "our own file" else "")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    use(monkeypatch, {"AWS_ENDPOINT_URL": server.url, "AWS_CONFIG_FILE": f"{tmp_path}/config"})

    async def get(path):
        return {"data": {"credentials": base64.b64encode(config.encode())}} if "/secrets/" in path else None

    async def run():
        aws = Aws(SimpleNamespace(get=get), "machines", dict)
        access = Access("us-east-1", "machines", "keys" if role_is_in == "a Secret" else "")
        await aws.paged(access, "describe_instances", "Reservations")
        await ask_kubernetes(server.url)

    with Proxy() as proxy:
        use(monkeypatch, proxy.env(no_proxy))
        asyncio.run(run())
    assert (len(server.seen), len(proxy.asked)) == (3, proxied)


def test_a_proxy_is_given_its_password_and_its_refusal_is_named_without_it(server, monkeypatch):
    with Proxy() as proxy:
        use(monkeypatch, proxy_env(proxy.url.replace("//", "//sre:hunter2@")))
        asyncio.run(ask_kubernetes(server.url))
        assert server.seen[0]["Proxy-Authorization"] == f"Basic {base64.b64encode(b'sre:hunter2').decode()}"
        proxy.refused_ports.add(server.server_port)
        with pytest.raises(Unreachable, match=r"through the proxy http://\*\*\*@127.0.0.1:\d+: .* 403$"):
            asyncio.run(ask_kubernetes(server.url.replace("http", "https")))


def test_the_sandboxs_proxy_forwards_only_to_the_loopback_address(server, monkeypatch):
    with Proxy() as proxy:
        use(monkeypatch, proxy.env())
        with pytest.raises(Unreachable, match="status 403"):  # the same server, by a name
            asyncio.run(ask_kubernetes(server.url.replace("127.0.0.1", "localhost")))
        assert server.seen == []
        assert asyncio.run(ask_kubernetes(server.url))
