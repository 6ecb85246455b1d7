"""From a providerSpec's references to a launch plan."""

import pytest

from engine.apis.machine_v1beta1.provider_spec import read_spec
from engine.clients.aws import AwsError
from engine.effects.context import Refused
from statecharts.model.effects import Resolve
from tests.engine.effects.cluster import ACCESS, provider, ref


def request(cluster, cluster_name="demo"):
    return Resolve(ref(cluster.add_machine("a")), cluster_name, ACCESS, read_spec(provider(), "value"))


async def test_the_plan_names_what_ec2_found(cluster):
    plan = (await cluster.handler.done(request(cluster))).plan
    assert (plan.image, plan.root_device) == ("ami-1", "/dev/xvda")
    assert (plan.subnet, plan.security_groups) == ("subnet-1", ("sg-1",))
    assert cluster.handler.writes == []


@pytest.mark.parametrize(
    ("operation", "answer", "code"),
    [
        ("describe_images", AwsError("InvalidAMIID.NotFound", "no such image", 400), "InvalidAMIID.NotFound"),
        ("describe_subnets", {"Subnets": []}, "SubnetNotFound"),
        ("describe_security_groups", {"SecurityGroups": []}, "GroupNotFound"),
    ],
)
async def test_a_missing_resource_is_waited_for_and_then_refused(cluster, operation, answer, code):
    effect, cluster.ec2.answers[operation] = request(cluster), answer
    assert (await cluster.handler.not_yet(effect)).code == code
    outcome = await cluster.handler.outcome(effect)
    assert isinstance(outcome, Refused) and outcome.code == code
    del cluster.ec2.answers[operation]
    await cluster.handler.done(effect)


async def test_no_plan_is_made_while_an_instance_has_the_machines_name(cluster):
    effect, instance = request(cluster), cluster.add_instance("a")
    assert f"{instance.id} exists already" in await cluster.handler.declined(effect)
    cluster.ec2.end(instance)
    await cluster.handler.done(effect)
