"""Finds a cluster's log among those that a NATS server holds, or makes it."""

import re

from nats.aio.client import Client
from nats.js import api
from nats.js import errors as js_errors

from engine.errors import UserError
from engine.log.jetstream import naming_failures
from engine.log.stream import PREFIX, Log

OWNER = "machinelog log of the cluster whose kube-system UID is "
PAGE = 256  # streams in one answer of NATS
INBOX_LIMITS = {"max_msgs": 100_000, "max_msg_size": 16 * 1024, "max_age": 24 * 3600}


async def open_for_cluster(
    client: Client, address: str, name: str, uid: str, alone: bool, replicas: int | None = None
) -> Log:
    """The cluster's log, made if need be. `alone` says that this NATS holds no other cluster's."""
    name = re.sub(r"[^A-Za-z0-9_-]", "-", name)
    logs = await owners(client, address, name)
    name = next((cluster for cluster, owner in logs.items() if owner == uid), name)
    for cluster, owner in logs.items():
        if owner != uid and (alone or cluster == name):
            raise UserError(
                f"The log {cluster} at {address} belongs to another cluster: its kube-system UID is {owner}, "
                f"and this one's is {uid}. Check the kubeconfig, or use another --data-dir, --nats or "
                "--cluster."
            )
    log = Log(client, address, name, uid)
    with naming_failures(address):
        await log.stream.ensure(replicas, description=OWNER + uid, discard=api.DiscardPolicy.NEW)
        await log.snapshots.stream.ensure(replicas, discard=api.DiscardPolicy.NEW)
        await log.side_stream("inbox").ensure(replicas, **INBOX_LIMITS)
    return log


async def existing(client: Client, address: str, wanted: str | None = None) -> dict[str, str]:
    if not (logs := await owners(client, address, wanted)):
        raise UserError(f"There is no log at {address}. `machinelog run` starts one.")
    return logs


async def open_existing(client: Client, address: str, cluster: str | None) -> Log:
    logs = await existing(client, address, cluster)
    if cluster is None and len(logs) > 1:
        raise UserError(f"{address} holds the logs of {', '.join(logs)}. Choose one with --cluster.")
    if cluster is not None and cluster not in logs:
        raise UserError(f"{address} holds no log of {cluster}, only of {', '.join(logs)}.")
    cluster = cluster or next(iter(logs))
    return Log(client, address, cluster, logs[cluster])


async def owners(client: Client, address: str, wanted: str | None = None) -> dict[str, str]:
    """Each log's cluster, with its UID. A list is slow while a node is away, so `wanted` goes first."""
    js = client.jetstream()
    with naming_failures(address):
        try:
            is_a_name = wanted and re.fullmatch(r"[A-Za-z0-9_-]+", wanted)
            streams = [await js.stream_info(f"{PREFIX}{wanted}")] if is_a_name else await js.streams_info()
        except js_errors.NotFoundError:
            streams = await js.streams_info()
        while streams and len(streams) % PAGE == 0 and (more := await js.streams_info(offset=len(streams))):
            streams += more
    found = {stream.config.name or "": stream.config.description or "unknown" for stream in streams}
    return {
        name.removeprefix(PREFIX): owner.removeprefix(OWNER)
        for name, owner in sorted(found.items())
        if name.startswith(PREFIX)
    }
