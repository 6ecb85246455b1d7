"""A kubeconfig's private key is used, and is in no folder that a signal could leave it in."""

import base64
import json
import os
import socket
import ssl
import subprocess

import pytest

from engine.sandbox.certificates import write_pki
from engine.sandbox.daemon import MACHINELOG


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
