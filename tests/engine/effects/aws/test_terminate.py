"""Terminate is given requests as a stale or forged log would hold them, and does no harm."""

import pytest

from engine.sandbox.kube import MACHINES
from statecharts.model.effects import Drain, Terminate
from statecharts.model.views import Ref
from tests.engine.effects.cluster import ACCESS, HOOKS, ref


async def drained(cluster):
    """A deleted Machine, and the request that may end its instance."""
    machine, instance, node = cluster.add_running_machine("a")
    cluster.delete("a")
    await cluster.handler.done(Drain(ref(machine), ref(node)))
    return instance, Terminate(ref(machine), ACCESS, (instance.id,))


async def assert_terminates(cluster, effect, instance):
    await cluster.handler.done(effect)
    assert cluster.ec2.sent("terminate_instances") == [{"InstanceIds": [instance.id]}]


async def test_the_machine_must_be_deleted_and_its_node_drained(cluster):
    machine, instance, node = cluster.add_running_machine("a")
    effect = Terminate(ref(machine), ACCESS, (instance.id,))
    assert "is not being deleted" in await cluster.handler.declined(effect)
    cluster.delete("a")
    assert "has not been drained" in await cluster.handler.declined(effect)
    cluster.edit_status("a", nodeRef=None)
    assert "has not been drained" in await cluster.handler.declined(effect)
    await cluster.handler.done(Drain(ref(machine), ref(node)))
    await assert_terminates(cluster, effect, instance)


async def test_a_second_node_on_the_instance_must_be_drained_too(cluster):
    instance, effect = await drained(cluster)
    second = cluster.add_node("own-name", instance)
    assert "Node own-name has not been drained" in await cluster.handler.declined(effect)
    await cluster.handler.done(Drain(effect.machine, ref(second)))
    await assert_terminates(cluster, effect, instance)


@pytest.mark.parametrize(
    ("change", "undone", "reason"),
    [
        (
            {"spec": {"lifecycleHooks": {"preTerminate": HOOKS}}},
            {"spec": {"lifecycleHooks": None}},
            "preTerminate hook backup",
        ),
        (
            {"metadata": {"annotations": {"machinelog.io/launch": "garbage"}}},
            {"metadata": {"annotations": {"machinelog.io/launch": None}}},
            "not ours",
        ),
    ],
    ids=["a hook", "an unreadable annotation"],
)
async def test_what_the_machine_says_now_holds_it(cluster, change, undone, reason):
    instance, effect = await drained(cluster)
    cluster.api.patch(MACHINES, "a", change)
    assert reason in await cluster.handler.declined(effect)
    cluster.api.patch(MACHINES, "a", undone)
    await assert_terminates(cluster, effect, instance)


async def test_a_request_about_another_machine_or_instance_is_declined(cluster):
    instance, effect = await drained(cluster)
    _, other, _ = cluster.add_running_machine("b")
    earlier = Terminate(Ref("a", "an-earlier-uid"), ACCESS, effect.instances)
    assert "is gone" in await cluster.handler.declined(earlier)
    theirs = Terminate(effect.machine, ACCESS, (other.id,))
    assert "not tagged as this Machine's" in await cluster.handler.declined(theirs)
    await assert_terminates(cluster, effect, instance)


async def test_an_unlisted_instance_is_waited_for_and_an_ending_one_is_not_terminated_again(cluster):
    instance, effect = await drained(cluster)
    cluster.ec2.lists_nothing = True
    assert (await cluster.handler.not_yet(effect)).code == "InstanceUnlisted"
    cluster.ec2.lists_nothing = False
    await assert_terminates(cluster, effect, instance)
    await cluster.handler.done(effect)
    assert cluster.handler.writes == []
