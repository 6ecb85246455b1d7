"""A Machine gets one instance, whatever EC2 answers."""

import pytest

from engine.apis.kinds import INFRASTRUCTURE
from engine.apis.machine_v1beta1.provider_spec import read_spec
from engine.clients.aws import AwsError
from engine.effects.context import Memory
from statecharts.model.effects import Launch, Resolve
from tests.engine.effects.cluster import ACCESS, FINALIZER, provider, ref
from tests.simulation.ec2 import Refusal

PLAN = "machinelog.io/launch"


async def request(cluster):
    cluster.handler.watched = [INFRASTRUCTURE]
    machine = ref(cluster.add_machine("a"))
    resolved = await cluster.handler.done(Resolve(machine, "demo", ACCESS, read_spec(provider(), "value")))
    return Launch(machine, ACCESS, resolved.plan)


def has_plan(cluster):
    return PLAN in cluster.machine("a")["metadata"].get("annotations", {})


async def test_the_plan_and_the_finalizer_are_written_before_the_launch(cluster):
    effect, seen = await request(cluster), []
    cluster.ec2.launching = lambda name: seen.append(cluster.machine(name)["metadata"])
    await cluster.handler.done(effect)
    (instance,), (metadata,) = cluster.ec2.living(), seen
    assert instance.tags == {"Name": "a", "kubernetes.io/cluster/demo": "owned"}
    assert instance.token in metadata["annotations"][PLAN] and metadata["finalizers"] == [FINALIZER]


@pytest.mark.parametrize(("search_lag", "launches"), [(0, 1), (3600, 2)])
async def test_after_a_lost_answer_another_process_gets_the_same_instance(cluster, search_lag, launches):
    effect = await request(cluster)
    cluster.ec2.search_lag, cluster.ec2.refusal = search_lag, Refusal("InternalError", 500, after_acting=True)
    with pytest.raises(AwsError):
        await cluster.handler.attempt(effect)
    cluster.ec2.refusal = None
    done = await cluster.handler.done(effect)
    (instance,) = cluster.ec2.living()
    assert instance.id in done.note and len(cluster.ec2.sent("run_instances")) == launches


async def test_a_lack_of_capacity_withdraws_the_plan_and_is_tried_again(cluster):
    effect, memory = await request(cluster), Memory()
    cluster.ec2.refusal = Refusal("InsufficientInstanceCapacity", 500)
    with pytest.raises(AwsError, match="InsufficientInstanceCapacity"):
        await cluster.handler.attempt(effect, memory)
    assert not has_plan(cluster)
    cluster.ec2.refusal = None
    await cluster.handler.done(effect, memory)
    assert has_plan(cluster) and len(cluster.ec2.living()) == 1


async def test_a_request_that_ec2_calls_wrong_is_refused(cluster):
    effect, cluster.ec2.refusal = await request(cluster), Refusal("InvalidBlockDeviceMapping", 400)
    assert (await cluster.handler.refused(effect)).code == "InvalidBlockDeviceMapping"
    assert not has_plan(cluster)
    cluster.ec2.refusal = None
    await cluster.handler.done(effect)


async def test_nothing_is_launched_from_a_spec_that_has_changed_or_for_a_machine_with_an_instance(cluster):
    effect = await request(cluster)
    cluster.edit("a", providerSpec={"value": {"instanceType": "m5.large"}})
    assert "spec has changed" in await cluster.handler.declined(effect)
    cluster.edit("a", providerSpec={"value": provider()}, providerID="aws:///us-east-1a/i-0123456789abcdef0")
    assert "it has the instance i-0123456789abcdef0" in await cluster.handler.declined(effect)
    cluster.edit("a", providerID=None)
    await cluster.handler.done(effect)
    assert len(cluster.ec2.living()) == 1
