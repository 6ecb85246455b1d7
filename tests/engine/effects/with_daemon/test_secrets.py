"""The log holds no secret of the cluster's, and the cluster gets no stand-in from the log."""

import json

import msgspec
import pytest

from engine.sandbox.kube import CAPI_MACHINES, MACHINES, NODES, SETS
from tests.engine.effects.cluster import condition

SECRET = "hunter2"
MESSAGE = f"cannot reach https://me:{SECRET}@proxy:3128"


async def logged(cluster):
    return msgspec.json.encode(await cluster.records()).decode()


async def test_a_machine_with_a_secret_in_its_status_is_still_published_to(cluster):
    cluster.add_machine("a")
    await cluster.start_daemon()
    await cluster.until_running(1)
    cluster.edit_status("a", errorMessage=MESSAGE)
    cluster.annotate("a", "example.com/note", SECRET)
    cluster.edit("a", lifecycleHooks={"preDrain": [{"name": "backup", "owner": "me"}]})
    await cluster.until_condition("a", "Drainable", "backup")
    assert condition(cluster.machine("a"), "Drainable")["status"] == "False"
    log = await logged(cluster)
    assert SECRET not in log and "(hidden)@proxy:3128" in log and "example.com/note" in log


@pytest.mark.parametrize("api", ["MachineAPI", "ClusterAPI"])
async def test_a_node_gets_the_real_values_of_its_machines_annotations(cluster, api):
    name, _ = await cluster.start_with_set(api)
    node = cluster.machine(name)["status"]["nodeRef"]["name"]
    for value in (SECRET, SECRET * 100):
        wanted = {"node.cluster.x-k8s.io/note": value, "machinelog.io/note": f"{MESSAGE} {len(value)}"}
        if api == "MachineAPI":
            cluster.edit(name, MACHINES, metadata={"annotations": wanted})
        else:
            cluster.edit_metadata(name, CAPI_MACHINES, annotations=wanted)
            wanted = {"cluster.x-k8s.io/machine": name}

        def has_them(wanted=wanted):
            return wanted.items() <= cluster.node(node)["metadata"]["annotations"].items()

        await cluster.until(has_them, "the Node's annotations")
        await cluster.wait(5)
        assert not any(machine.requests for machine in cluster.fleet.machines.values())
    assert SECRET not in await logged(cluster)


async def test_our_own_notes_stay_readable(cluster):
    await cluster.start_with_set("MachineAPI")
    node = cluster.names(NODES)[0]
    note = {"token": "t-1", "ready": {f"shop/{n}-token": n for n in range(400)}, "why": MESSAGE}
    cluster.annotate("web", "machinelog.io/note", json.dumps(note), SETS)
    cluster.annotate(node, "machinelog.io/note", json.dumps(note), NODES)
    await cluster.wait(1)
    (machine_set,) = cluster.fleet.sets.values()
    for view in (machine_set.view, cluster.fleet.nodes[node]):
        stored = json.loads(view.annotations["machinelog.io/note"])
        assert stored == note | {"why": "cannot reach https://(hidden)@proxy:3128"}
