"""Which keys sign a call, as the server sees them."""

import asyncio
import base64
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from engine.clients.aws import Aws, AwsError
from statecharts.model.aws import Access

ROLE = "arn:aws:iam::123456789012:role/machines"
REFUSAL = "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            (action,), signed = form["Action"], re.search(r"=(\w+)/", self.headers.get("Authorization", ""))
            served.calls.append((action, signed[1] if signed else form["WebIdentityToken"][0]))
            served.regions += re.findall(r"/\d{8}/([\w-]+)/", self.headers.get("Authorization", ""))
            status, inner = 200, "<reservationSet/>"
            if action.startswith("Assume"):
                keys = f"<AccessKeyId>ROLE{len(served.calls)}</AccessKeyId>"
                keys += "<SecretAccessKey>secret</SecretAccessKey>"
                ends = (datetime.now(UTC) + served.lifetime).isoformat()
                keys += f"<SessionToken>t</SessionToken><Expiration>{ends}</Expiration>"
                inner = f"<{action}Result><Credentials>{keys}</Credentials></{action}Result>"
                status = 403 if served.refuses else 200
            self.send_response(status)
            self.end_headers()
            body = f"<{action}Response>{inner}</{action}Response>" if status == 200 else REFUSAL
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.calls, served.lifetime, served.refuses = [], timedelta(hours=1), False
        served.regions = []
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def caller(server, name="keys", region="us-east-1", **secret):
    async def get(path):
        data = {key: base64.b64encode(str(value).encode()).decode() for key, value in secret.items()}
        return {"data": data} if "/secrets/" in path else None

    endpoints = dict.fromkeys(("ec2", "sts"), f"http://127.0.0.1:{server.server_port}")
    aws = Aws(SimpleNamespace(get=get), "machines", lambda: endpoints)
    access = Access(region, "machines", name) if secret else Access(region)
    return lambda: aws.paged(access, "describe_instances", "Reservations")


def test_a_role_is_assumed_again_shortly_before_it_ends_with_the_token_of_that_time(server, tmp_path):
    async def run():
        (token := tmp_path / "token").write_text("first")
        call = caller(server, role_arn=ROLE, web_identity_token_file=token)
        server.lifetime = timedelta(minutes=5)
        await call()
        assert server.calls[0] == ("AssumeRoleWithWebIdentity", "first")
        server.lifetime = timedelta(hours=1)
        token.write_text("second")
        await call()
        await call()
        (_, (assumed, used)), *last = list(enumerate(server.calls))[-3:]
        assert (assumed, used) == ("AssumeRoleWithWebIdentity", "second")
        assert [call for _, call in last] == [("DescribeInstances", f"ROLE{len(server.calls) - 2}")] * 2

    asyncio.run(run())


def test_a_refused_role_sends_nothing_and_is_tried_again(server):
    async def run():
        call = caller(server, role_arn=ROLE, aws_access_key_id="USER", aws_secret_access_key="secret")
        server.refuses = True
        with pytest.raises(AwsError, match="role in Secret machines/keys: AccessDenied") as caught:
            await call()
        assert not caught.value.may_have_acted
        server.refuses = False
        await call()
        assert server.calls == [
            ("AssumeRole", "USER"),
            ("AssumeRole", "USER"),
            ("DescribeInstances", "ROLE2"),
        ]

    asyncio.run(run())


def test_our_own_keys_may_arrive_late_and_be_replaced(server, tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(file := tmp_path / "credentials"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))

    async def run():
        call = caller(server)
        with pytest.raises(AwsError, match="No AWS credentials"):
            await call()
        for key in ("FIRST", "ROTATED"):
            file.write_text(f"[default]\naws_access_key_id = {key}\naws_secret_access_key = secret\n")
            await call()
        assert [key for _, key in server.calls] == ["FIRST", "ROTATED"]

    asyncio.run(run())


@pytest.mark.parametrize("named", ["aws-cloud-credentials", ""])
def test_the_default_secret_and_our_own_keys_stand_in_for_each_other(server, tmp_path, monkeypatch, named):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(file := tmp_path / "credentials"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    (token := tmp_path / "token").write_text("token")

    async def run():
        call, server.refuses = caller(server, named, role_arn=ROLE, web_identity_token_file=token), True
        with pytest.raises(AwsError, match="aws-cloud-credentials: AccessDenied") as caught:
            await call()
        assert "No AWS credentials" in str(caught.value) and caught.value.denies_access
        if named:
            file.write_text("[default]\naws_access_key_id = OWN\naws_secret_access_key = secret\n")
        server.refuses = bool(named)
        server.calls.clear()
        await call()
        await call()
        assert [key for _, key in server.calls] == ["token", *["OWN" if named else "ROLE1"] * 2]

    asyncio.run(run())


@pytest.mark.parametrize("by_token", [True, False])
def test_our_own_role_is_assumed_at_the_clusters_endpoint(server, tmp_path, monkeypatch, by_token):
    """AWS_ENDPOINT_URL names a closed port, and nothing but the cluster names a region."""
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(file := tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    (token := tmp_path / "token").write_text("USER")
    source = f"web_identity_token_file = {token}" if by_token else "source_profile = user"
    user = "[profile user]\naws_access_key_id = USER\naws_secret_access_key = secret"
    file.write_text(f"[default]\nrole_arn = {ROLE}\n{source}\n{user}\n")
    asyncio.run(caller(server, region="us-gov-west-1")())
    assert [key for _, key in server.calls] == ["USER", "ROLE1"]
    assert set(server.regions) == {"us-gov-west-1"}
