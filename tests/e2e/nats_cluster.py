"""Three nats-servers with TLS, which know one user by a credentials file."""

import base64
import json
import os
import time

import nkeys

from engine.log.binary import nats_server
from engine.ports import reserved_port
from engine.processes import Child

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
    signed = b".".join(encoded(json.dumps(each).encode()) for each in parts)
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


class NatsCluster:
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
        for each in self.servers.values():
            each.kill()
