"""Finds a Machine's user data."""

from engine.clients.secrets import SecretError, read_user_data
from engine.effects.context import Context
from statecharts.model.names import WORKER_USER_DATA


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
