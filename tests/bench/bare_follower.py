"""The floor for one event: a process that only makes the daemon's calls for it, with the same libraries.

For each change of a Node it stores three messages in NATS, and writes one status each to a pool and a set.
"""

import asyncio
import itertools
import os
import sys

import nats

from engine.clients.kube import connect
from engine.sandbox.kube import NODES, POOLS, SETS


async def follow(nats_url):
    kube, js = await connect(os.environ["KUBECONFIG"]), (await nats.connect(nats_url)).jetstream()
    await js.add_stream(name="bare", subjects=["bare"])
    counts = itertools.count()

    async def write_counts():
        count = next(counts)
        await js.publish("bare", b"the Node".ljust(3000))
        await js.publish("bare", b"the transition".ljust(250))
        await kube.request("PATCH", f"{POOLS}/worker/status", {"status": {"readyMachineCount": count}})
        await js.publish("bare", b"the pool".ljust(450))
        await kube.request("PATCH", f"{SETS}/web/status", {"status": {"readyReplicas": count}})

    async def watch(path):
        version = (await kube.request("GET", path, query={"limit": "1"}))["metadata"]["resourceVersion"]
        async for event in kube.watch(path, version):
            if path == NODES and event["type"] == "MODIFIED":
                await write_counts()

    await asyncio.gather(*map(watch, (NODES, POOLS, SETS)))


if __name__ == "__main__":
    asyncio.run(follow(sys.argv[1]))
