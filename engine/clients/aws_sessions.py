"""One botocore session for each set of credentials. botocore itself assumes roles, and renews them."""

import os
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import boto3
import botocore.loaders
import botocore.session
from botocore import credentials as providers
from botocore.config import Config
from botocore.utils import FileWebIdentityTokenLoader, get_environ_proxies

from engine.clients.kube import Raw
from engine.clients.proxy import proxy_for
from engine.clients.secrets import Credentials
from engine.processes import scratch_dir

CONFIG = Config(
    retries={"total_max_attempts": 1}, connect_timeout=5, read_timeout=30, max_pool_connections=16
)
ENDPOINT_NAMES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
OWN_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}


class NotFromAws(Exception):
    """A proxy's page, say. Its status says nothing of the request, and botocore would read it as empty."""


@dataclass(frozen=True)
class Connection:
    """All that a session is made from."""

    region: str
    credentials: Credentials
    endpoints: dict[str, str] = field(repr=False)
    ca_bundle: str


class Session(botocore.session.Session):
    """Its methods may block, and may be called from several threads."""

    def __init__(self, connection: Connection, loader: object, building: threading.Lock) -> None:
        super().__init__()
        self.connection, self._building = connection, building
        self._files = _own_files()
        self._clients: dict[str, Any] = {}
        self.register_component("data_loader", loader)
        # botocore's own parser takes nearly half the time of reading an instance.
        parsers = self.get_component("response_parser_factory")
        parsers.set_parser_defaults(timestamp_parser=datetime.fromisoformat)
        self.register("before-parse", _confirm_from_aws)  # type: ignore[arg-type]
        self.set_default_client_config(CONFIG)
        keys = connection.credentials
        if keys.role_arn:
            role = _RoleProvider(keys, self.create_client)
            self.register_component("credential_provider", providers.CredentialResolver([role]))
        elif keys.key_id:
            self.set_credentials(keys.key_id, keys.secret_key, keys.session_token or None)

    @property
    def is_outdated(self) -> bool:
        """botocore reads keys from a file once, but the cloud credential operator rotates them."""
        return self.connection.credentials == Credentials() and self._files != _own_files()

    def sign_in(self) -> tuple[str, ...]:
        """Assumes the role, if that is due. Gives the keys in use, or nothing if there are none."""
        with self._building:
            found: Any = self.get_credentials()
        return tuple(found.get_frozen_credentials()[:3]) if found else ()

    def client(self, service: str) -> Any:
        with self._building:
            if service not in self._clients:
                self._clients[service] = self._boto3.client(service)
            return self._clients[service]

    def is_region(self, region: str) -> bool:
        with self._building:
            partitions = self._boto3.get_available_partitions()
            return any(region in self._boto3.get_available_regions("ec2", name) for name in partitions)

    @cached_property
    def _boto3(self) -> Any:
        return boto3.Session(botocore_session=self)

    def create_client(self, service_name: str, *_: Any, **given: Any) -> Any:
        """botocore comes here too, for the STS client with which it assumes a role."""
        if not service_name.startswith(("sso", "signin")):  # these are in the region that the profile names
            name = ENDPOINT_NAMES.get(service_name, service_name)
            given["region_name"] = self.connection.region
            given["endpoint_url"] = self.connection.endpoints.get(name)
            given["verify"] = _as_file(self.connection.ca_bundle)
        client = super().create_client(service_name, **given)
        # botocore ignores the address ranges in NO_PROXY, and only a finished client knows its endpoint.
        url = client.meta.endpoint_url
        if proxy_for(url) or url.partition(":")[0] not in get_environ_proxies(url):
            return client
        given["config"] = (given.get("config") or Config()).merge(Config(proxies={}))
        return super().create_client(service_name, **given)


class Sessions:
    def __init__(self) -> None:
        self._sessions: dict[object, Session] = {}
        self._loader = botocore.loaders.create_loader()  # shared, since EC2's model takes tens of megabytes
        self._building = threading.Lock()  # neither it nor a session is thread-safe

    def get(self, key: object, connection: Connection) -> Session:
        with self._building:
            kept = self._sessions.get(key)
            if kept is None or kept.connection != connection or kept.is_outdated:
                kept = self._sessions[key] = Session(connection, self._loader, self._building)
            return kept

    def forget(self, key: object) -> None:
        self._sessions.pop(key, None)


class _RoleProvider(providers.CredentialProvider):
    def __init__(self, keys: Credentials, create_client: Any) -> None:
        self._keys, self._create_client = keys, create_client

    def load(self) -> Any:
        keys, named = self._keys, {"RoleSessionName": "machinelog"}
        fetcher: Any
        if keys.token_file:
            token: Any = FileWebIdentityTokenLoader(keys.token_file)
            fetcher = providers.AssumeRoleWithWebIdentityCredentialFetcher(
                self._create_client, token, keys.role_arn, named
            )
        else:
            source = providers.Credentials(keys.key_id, keys.secret_key, keys.session_token or None)
            fetcher = providers.AssumeRoleCredentialFetcher(self._create_client, source, keys.role_arn, named)
        return providers.DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")


def _as_file(ca_bundle: str) -> str | None:
    if not ca_bundle:
        return None
    path = Path(scratch_dir(), f"{hash(ca_bundle)}.pem")
    if not path.exists():
        path.write_text(ca_bundle)
    return str(path)


def _own_files() -> list[object]:
    found: list[object] = []
    for variable, default in OWN_FILES.items():
        with suppress(OSError):
            stat = Path(os.environ.get(variable) or default).expanduser().stat()
            found.append((variable, stat.st_ino, stat.st_mtime_ns, stat.st_size))
    return found


def _confirm_from_aws(operation_model: Any, response_dict: Raw, **_: object) -> None:
    if operation_model.service_model.resolved_protocol not in ("ec2", "query"):
        return  # a credential provider's own call, as to SSO
    status, body = response_dict["status_code"], response_dict["body"][:2000]
    if (f"{operation_model.name}Response".encode() if status < 300 else b"<Code>") not in body:
        raise NotFromAws(f"something else answered, with status {status}; is a proxy in the way?")
