"""Finds a Machine's user data, and reads and converts its Ignition stub. No error from here quotes it."""

import json
import re
from typing import Any

from engine.clients.secrets import SecretError, read_user_data
from engine.effects.context import Context
from statecharts.model.names import WORKER_USER_DATA

SPEC_3 = "3.1.0"  # every image that reads spec 3 reads this one


async def user_data(context: Context, namespace: str, name: str) -> bytes:
    """The stock operator copies the workers' Secret to the Cluster API's namespace. We read the original."""
    kube, original = context.cluster.kube, context.cluster.namespaces.machine_api

    async def read() -> bytes:
        try:
            return await read_user_data(kube, namespace or original, name)
        except SecretError as error:
            if error.code != "SecretMissing" or name != WORKER_USER_DATA or namespace in ("", original):
                raise
            return await read_user_data(kube, original, name)

    return await context.user_data.get((namespace, name), read)


def version_of(user_data: bytes) -> str:
    """Nothing, if it is not Ignition."""
    try:
        version = json.loads(user_data)["ignition"]["version"]
    except (ValueError, TypeError, KeyError, RecursionError):
        return ""
    return version if isinstance(version, str) and re.fullmatch(r"\d\.\d{1,2}\.\d", version) else ""


def as_spec_3(user_data: bytes) -> bytes:
    """Converts only a stub, which points at the config server. Raises ValueError for anything more."""
    version = version_of(user_data)
    if version.startswith("3."):
        return user_data
    if not version.startswith("2."):
        raise ValueError("holds no Ignition config of spec 2 or 3")
    stub = _pruned(json.loads(user_data))
    ignition = stub["ignition"]
    config = ignition.get("config")
    is_stub = stub.keys() == {"ignition"} and ignition.keys() <= {"version", "config", "security", "timeouts"}
    if not is_stub or not isinstance(config, dict) or not config.keys() <= {"append", "replace"}:
        raise ValueError("holds more than a stub, and must be converted to Ignition spec 3 by hand")
    if "append" in config:
        config["merge"] = config.pop("append")
    return json.dumps({"ignition": ignition | {"version": SPEC_3}}).encode()


def _pruned(value: Any) -> Any:
    """Spec 2 writers list every section, most of them empty."""
    if isinstance(value, list):
        return [_pruned(item) for item in value]
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _pruned(item)) not in ({}, [], None)}
    return value
