"""Unless a source is named, the answer is about the kubeconfig's cluster."""

import asyncio
import json
import os

from engine.log import connection, server
from engine.log.opening import open_for_cluster
from tests.commands import machinelog
from tests.world import World


def write_log(state, uid):
    """Of a healthy cluster, whose one Machine is called logged."""
    world = World(())
    world.running("logged", 1)

    async def write():
        async with server.serving(state / "machinelog") as url:
            client = await connection.connect(url)
            log = await open_for_cluster(client, "here", "old", uid, alone=True)
            await log.append(world.records)
            await connection.close(client)

    asyncio.run(write())
    return state


def test_the_default_log_is_read_only_if_it_is_the_clusters(cluster, tmp_path):
    def status(state, kubeconfig, *flags):
        env = os.environ | {"XDG_STATE_HOME": str(state), "KUBECONFIG": kubeconfig, "HOME": str(tmp_path)}
        return machinelog("status", "-o", "json", *flags, env=env)

    def machines(*given):
        return [machine["name"] for machine in json.loads(status(*given).stdout)["machines"]]

    cluster.add_machine("live")
    kubeconfig = cluster.sandbox.accounts["observe"]
    own = write_log(tmp_path / "own", cluster.kube.get("/api/v1/namespaces/kube-system")["metadata"]["uid"])
    other = write_log(tmp_path / "other", "another")
    assert machines(own, kubeconfig) == ["logged"]
    assert machines(other, kubeconfig) == ["live"]
    assert machines(other, kubeconfig, "--data-dir", other / "machinelog") == ["logged"]
    assert machines(other, "") == ["logged"]

    done = status(own, str(tmp_path / "mistyped"))
    assert (done.returncode, done.stdout) == (2, "") and f"add --data-dir {own}" in done.stderr
