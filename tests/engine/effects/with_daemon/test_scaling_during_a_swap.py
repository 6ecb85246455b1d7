"""A set that grows in the middle of a rollout's swap launches nothing twice, and loses no other Machine."""

from contextlib import contextmanager
from unittest import mock

import pytest

from engine import clock
from engine.sandbox.kube import MACHINES, SETS
from tests.engine.effects.servers import Hold
from tests.simulation.checks import is_deleted
from tests.simulation.process import SimulatedKube
from tests.simulation.rollout_checks import is_inside, is_marked


@contextmanager
def holding(method, has):
    """Delays the daemon's writes of Machine API Machines whose body `has` something, until the block ends."""
    hold, write = Hold(after_acting=False), SimulatedKube.write

    async def delayed(kube, how, path, body):
        if how == method and path.startswith(MACHINES) and "metadata" in body and has(body):
            hold.is_reached = True
            await hold.released.wait()
        return await write(kube, how, path, body)

    with mock.patch.object(SimulatedKube, "write", delayed):
        yield hold
    hold.released.set()


def lets_in(body):
    return "machinelog.io/replaces" in (body["metadata"].get("annotations") or {})


async def start_rollout(cluster, api):
    old = await cluster.start_with_set(api)
    cluster.edit("web", SETS, template={"spec": {"providerSpec": {"value": {"instanceType": "m7i.xlarge"}}}})
    cluster.annotate("web", "machinelog.io/rollout-start", clock.stamp(), SETS)
    return old


@pytest.mark.parametrize(("replicas", "created"), [(3, 0), (4, 1)])
async def test_a_replacement_counts_before_its_mirror_has_joined_the_set(cluster, replicas, created):
    old = await start_rollout(cluster, "ClusterAPI")
    with holding("PATCH", lets_in) as mirroring:
        await cluster.until(lambda: mirroring.is_reached, "the swap")
        cluster.scale("web", replicas)
        await cluster.wait(5)
        assert sum(map(is_inside, cluster.api.all(MACHINES))) == len(old) + created
    await cluster.until(lambda: not set(old) & set(cluster.names()), "the end of the rollout", 900)
    await cluster.until_running(replicas)
    assert len(cluster.ec2.sent("run_instances")) == len(old) + replicas


async def test_the_old_machine_stays_marked_while_its_set_creates_another(cluster):
    old = await start_rollout(cluster, "MachineAPI")
    with holding("POST", is_inside) as creating:
        with holding("PATCH", lets_in) as swap:
            await cluster.until(lambda: swap.is_reached, "the swap")
            (marked,) = (name for name in old if is_marked(cluster.machine(name)))
            cluster.scale("web", 3)
            await cluster.until(lambda: creating.is_reached, "the set's own Machine")
            await cluster.wait(1)
        await cluster.wait(1)
        assert is_marked(cluster.machine(marked))
    await cluster.until(lambda: is_deleted(cluster.machine(marked)), "the marked Machine to go", 1)
    await cluster.until(lambda: not set(old) & set(cluster.names()), "the end of the rollout", 900)
    await cluster.until_running(3)
