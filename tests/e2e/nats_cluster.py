"""Clusters of three nats-servers."""

import base64
import json
import os
import time

import nkeys
import urllib3

from engine.log.binary import can_sync_each_write, nats_server
from engine.ports import reserved_port
from engine.processes import Child
from tests.e2e import overlays
from tests.places import ROOT

UNLIMITED = dict.fromkeys(("subs", "data", "payload", "conn", "imports", "exports", "leaf"), -1)
STORAGE = dict.fromkeys(("mem_storage", "disk_storage", "streams", "consumer"), -1)


def new_key(prefix):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def jwt(issuer, subject, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {
        "jti": "x",
        "iat": int(time.time()) - 5,
        "iss": issuer.public_key.decode(),
        "sub": subject.public_key.decode(),
    }
    parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, body | {"nats": claims | {"version": 2}})
    signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


class NatsCluster:
    """With TLS, and one user who is known by a credentials file."""

    def __init__(self, folder, pki):
        self._folder, self.servers = folder, {}
        operator, user = new_key(nkeys.PREFIX_BYTE_OPERATOR), new_key(nkeys.PREFIX_BYTE_USER)
        system, account = (new_key(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(2))
        token = jwt(account, user, type="user", subs=-1, data=-1, payload=-1)
        self.creds = folder / "user.creds"
        self.creds.write_text(
            f"-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n"
            f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
        )
        accounts = {
            system.public_key.decode(): jwt(operator, system, type="account", limits=UNLIMITED),
            account.public_key.decode(): jwt(operator, account, type="account", limits=UNLIMITED | STORAGE),
        }
        ports, peers = ([reserved_port() for _ in range(3)] for _ in range(2))
        self.urls = ",".join(f"tls://127.0.0.1:{port}" for port in ports)
        for number in range(3):
            config = {
                "server_name": f"n{number}",
                "listen": f"127.0.0.1:{ports[number]}",
                "jetstream": {"store_dir": str(folder / f"n{number}")},
                "tls": {"cert_file": str(pki / "server.crt"), "key_file": str(pki / "server.key")},
                "cluster": {
                    "name": "test",
                    "listen": f"127.0.0.1:{peers[number]}",
                    "routes": [f"nats://127.0.0.1:{port}" for port in peers],
                },
                "operator": jwt(operator, operator, type="operator"),
                "system_account": system.public_key.decode(),
                "resolver": "MEMORY",
                "resolver_preload": accounts,
            }
            (folder / f"n{number}.json").write_text(json.dumps(config, indent=1))
            self.start(f"n{number}")

    def start(self, name):
        self.servers[name] = Child(
            [nats_server(), "-c", self._folder / f"{name}.json"], self._folder / f"{name}.log"
        )

    def stop(self):
        for server in self.servers.values():
            server.kill()


class OverlayNats:
    """The StatefulSet's three servers, from its own settings, with loopback for its addresses."""

    def __init__(self, folder, passwords):
        self._folder, self._passwords, self.servers = folder, passwords, {}
        self._ports = {
            f"nats-{number}": {port: reserved_port() for port in (4222, 6222, 8222)} for number in range(3)
        }
        self.addresses = [f"127.0.0.1:{ports[4222]}" for ports in self._ports.values()]

    def volume(self, name):
        return self._folder / f"data-{name}"

    def start(self, name, root=ROOT):
        """Replaces it if it runs."""
        if name in self.servers:
            self.servers[name].stop()
        container = overlays.container("manage", "StatefulSet", root)
        (files,) = (
            manifest["data"]
            for manifest in overlays.objects("manage", root)
            if "nats.conf" in manifest.get("data", ())
        )
        (mount,) = (mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == "data")
        config = self._folder / name
        config.mkdir(exist_ok=True)
        (config / "users.conf").write_text(files["users.conf"])
        text = files["nats.conf"].replace(f"store_dir: {mount}", f"store_dir: {self.volume(name)}")
        for key, port in (("port", 4222), ("port", 6222), ("http", 8222)):
            assert f"{key}: {port}" in text
            here = f"127.0.0.1:{self._ports[name][port]}"
            text = text.replace(f"{key}: {port}", f'{"listen" if key == "port" else key}: "{here}"')
        assert str(self.volume(name)) in text
        if not can_sync_each_write(nats_server()):  # the StatefulSet's image can
            text = text.replace(", sync_interval: always", "")
        (config / "nats.conf").write_text(text)
        env = {
            variable["name"]: self._on_loopback(variable.get("value", name)) for variable in container["env"]
        }
        assert ".svc" not in str(env)
        argv = [nats_server(), "-c", config / "nats.conf"]
        self.servers[name] = Child(argv, self._folder / f"{name}.log", env | self._passwords)

    def ask(self, name, path):
        """The answer of its monitoring port, if that is a success."""
        try:
            answer = urllib3.request(
                "GET", f"http://127.0.0.1:{self._ports[name][8222]}{path}", retries=False
            )
        except urllib3.exceptions.HTTPError:
            return None
        return answer.json() if answer.status == 200 else None

    def stop(self):
        for server in self.servers.values():
            server.kill()

    def _on_loopback(self, value):
        for name, ports in self._ports.items():
            value = value.replace(f"{name}.nats-peers.machinelog.svc:6222", f"127.0.0.1:{ports[6222]}")
        return value.replace("$(PEER_PASSWORD)", self._passwords["PEER_PASSWORD"])
