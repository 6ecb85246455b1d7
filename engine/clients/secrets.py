"""Reads Secrets. No error from here quotes any part of one."""

import base64
import configparser
import re
from dataclasses import dataclass
from functools import partial

from engine.clients.kube import ApiError, Kube

PLAIN_WORD = re.compile(r"[!-~]+")
STATIC_KEYS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
ROLE_KEYS = ("role_arn", "web_identity_token_file")


class SecretError(Exception):
    def __init__(self, code: str, namespace: str, name: str, problem: str) -> None:
        super().__init__(f"Secret {namespace}/{name} {problem}")
        self.code = code


@dataclass(frozen=True, repr=False)
class Credentials:
    """Static keys, or a role with a token file; with neither, the SDK's default chain."""

    key_id: str = ""
    secret_key: str = ""
    session_token: str = ""
    role_arn: str = ""
    token_file: str = ""


async def read_secret(kube: Kube, namespace: str, name: str) -> dict[str, bytes]:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?", name):
        raise SecretError("SecretMissing", namespace, name, "cannot exist: that is not a valid name")
    try:
        secret = await kube.get(f"/api/v1/namespaces/{namespace}/secrets/{name}")
    except ApiError as error:
        problem = f"cannot be read (HTTP {error.status})"
        raise SecretError("SecretUnreadable", namespace, name, problem) from None
    if secret is None:
        raise SecretError("SecretMissing", namespace, name, "does not exist")
    try:
        return {key: base64.b64decode(value or "") for key, value in (secret.get("data") or {}).items()}
    except ValueError:
        raise SecretError("SecretMalformed", namespace, name, "is not base64") from None


async def read_user_data(kube: Kube, namespace: str, name: str) -> bytes:
    data = await read_secret(kube, namespace, name)
    for key in ("userData", "value"):  # as the Machine API and the Cluster API call it
        if key in data:
            return data[key]
    raise SecretError("SecretMalformed", namespace, name, "has no key userData or value")


async def read_credentials(kube: Kube, namespace: str, name: str) -> Credentials:
    malformed = partial(SecretError, "SecretMalformed", namespace, name)
    data = await read_secret(kube, namespace, name)
    values = {key: value.decode("utf-8-sig", errors="replace").strip() for key, value in data.items()}
    if values.get("credentials"):
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string("\n".join(line.strip() for line in values["credentials"].splitlines()))
            values = dict(parser["default" if "default" in parser else "profile default"])
        except (configparser.Error, KeyError):
            problem = "has a key credentials that is no AWS config file with a [default] profile"
            raise malformed(problem) from None
    for key in STATIC_KEYS + ROLE_KEYS:
        if values.get(key) and not PLAIN_WORD.fullmatch(values[key]):
            raise malformed(f"has spaces or unprintable characters in {key}")
    found = Credentials(*(values.get(key, "") for key in STATIC_KEYS + ROLE_KEYS))
    if (found.key_id and found.secret_key) or (found.role_arn and found.token_file):
        return found
    problem = "needs aws_access_key_id and aws_secret_access_key, or role_arn and web_identity_token_file"
    raise malformed(problem)
