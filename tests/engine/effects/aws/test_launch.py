"""Each step of a launch makes its call, and says what happened. The chart's tests show what follows."""

import pytest
from msgspec.structs import astuple, replace

from engine.apis.kinds import INFRASTRUCTURE
from engine.apis.machine_v1beta1.provider_spec import read_spec
from engine.clients.aws import AwsError
from engine.effects.context import StepEnded
from statecharts.model.effects import Launch, RecordPlan, Resolve, SearchInstance, SendLaunch, WithdrawPlan
from tests.engine.effects.cluster import ACCESS, FINALIZER, provider, ref
from tests.simulation.ec2 import Refusal

PLAN = "machinelog.io/launch"


async def request(cluster):
    """What every step is made of."""
    cluster.handler.watched = [INFRASTRUCTURE]
    machine = ref(cluster.add_machine("a"))
    resolved = await cluster.handler.done(Resolve(machine, "demo", ACCESS, read_spec(provider(), "value")))
    return astuple(Launch(machine, ACCESS, resolved.plan))


async def ended(cluster, step):
    with pytest.raises(StepEnded) as raised:
        await cluster.handler.attempt(step)
    return raised.value


async def recorded(cluster):
    launch = await request(cluster)
    assert (await ended(cluster, RecordPlan(*launch))).outcome == "Recorded"
    return launch


def has_plan(cluster):
    return PLAN in cluster.machine("a")["metadata"].get("annotations", {})


@pytest.mark.parametrize("is_taken_off", [False, True])
async def test_the_plan_and_the_finalizer_are_written_before_the_launch(cluster, is_taken_off):
    launch, seen = await recorded(cluster), []
    if is_taken_off:
        cluster.edit_metadata("a", annotations=None, finalizers=None)
    cluster.ec2.launching = lambda name: seen.append(cluster.machine(name)["metadata"])
    await cluster.handler.done(SendLaunch(*launch))
    assert len(cluster.handler.writes) == 1 + is_taken_off
    (instance,), (metadata,) = cluster.ec2.living(), seen
    assert instance.tags == {"Name": "a", "kubernetes.io/cluster/demo": "owned"}
    assert instance.token in metadata["annotations"][PLAN] and metadata["finalizers"] == [FINALIZER]


@pytest.mark.parametrize(("search_lag", "launches"), [(0, 1), (3600, 2)])
async def test_after_a_lost_answer_another_process_gets_the_same_instance(cluster, search_lag, launches):
    launch = await recorded(cluster)
    cluster.ec2.search_lag, cluster.ec2.refusal = search_lag, Refusal("InternalError", 500, after_acting=True)
    assert (await ended(cluster, SendLaunch(*launch))).outcome == "Unanswered"
    cluster.ec2.refusal = None
    assert (await ended(cluster, RecordPlan(*launch))).outcome == "PlanFound"
    if search_lag:
        assert (await ended(cluster, SearchInstance(*launch))).outcome == "NotFound"
    last = SendLaunch(*launch, is_repeat=True) if search_lag else SearchInstance(*launch)
    done = await cluster.handler.done(last)
    (instance,) = cluster.ec2.living()
    assert instance.id in done.note and len(cluster.ec2.sent("run_instances")) == launches


async def test_a_lack_of_capacity_withdraws_the_plan_and_is_tried_again(cluster):
    launch = await recorded(cluster)
    cluster.ec2.refusal = Refusal("InsufficientInstanceCapacity", 500)
    refusal = await ended(cluster, SendLaunch(*launch))
    assert (refusal.outcome, refusal.error.code) == ("Refused", "InsufficientInstanceCapacity")
    assert refusal.error.lacks_room_for == "ThisType"
    assert (await ended(cluster, WithdrawPlan(*launch))).outcome == "Withdrawn"
    assert not has_plan(cluster)
    cluster.ec2.refusal = None
    assert (await ended(cluster, RecordPlan(*launch))).outcome == "Recorded"
    await cluster.handler.done(SendLaunch(*launch))
    assert has_plan(cluster) and len(cluster.ec2.living()) == 1


async def test_a_request_that_ec2_calls_wrong_is_refused(cluster):
    launch, cluster.ec2.refusal = await recorded(cluster), Refusal("InvalidBlockDeviceMapping", 400)
    refusal = await ended(cluster, SendLaunch(*launch))
    assert (refusal.outcome, refusal.error.lacks_room_for, refusal.error.lag) == ("Refused", "", 0)
    withdrawal = WithdrawPlan(*launch, then="Fail", code=refusal.error.code)
    assert (await cluster.handler.refused(withdrawal)).code == "InvalidBlockDeviceMapping"
    assert not has_plan(cluster)
    cluster.ec2.refusal = None
    await cluster.handler.done(SendLaunch(*launch))


async def test_throttling_repeats_a_first_request_and_gives_a_repeat_back_to_the_chart(cluster):
    launch, cluster.ec2.refusal = await recorded(cluster), Refusal("RequestLimitExceeded", 400)
    with pytest.raises(AwsError, match="RequestLimitExceeded"):
        await cluster.handler.attempt(SendLaunch(*launch))
    assert (await ended(cluster, SendLaunch(*launch, is_repeat=True))).outcome == "NotSent"


@pytest.mark.parametrize("step", [RecordPlan, SendLaunch, SearchInstance, WithdrawPlan])
async def test_no_step_passes_over_another_plan(cluster, step):
    machine, access, plan = await recorded(cluster)
    end = await ended(cluster, step(machine, access, replace(plan, token=f"{plan.token}.1")))
    assert (end.outcome, end.plan, cluster.handler.writes) == ("PlanFound", plan, [])


async def test_nothing_is_launched_from_a_spec_that_has_changed_or_for_a_machine_with_an_instance(cluster):
    launch = await request(cluster)
    steps = RecordPlan(*launch), SendLaunch(*launch)
    cluster.edit("a", providerSpec={"value": {"instanceType": "m5.large"}})
    for step in steps:
        assert "spec has changed" in await cluster.handler.declined(step)
    cluster.edit("a", providerSpec={"value": provider()}, providerID="aws:///us-east-1a/i-0123456789abcdef0")
    for step in steps:
        assert "it has the instance i-0123456789abcdef0" in await cluster.handler.declined(step)
    cluster.edit("a", providerID=None)
    await cluster.handler.done(SendLaunch(*launch))
    assert len(cluster.ec2.living()) == 1


async def test_a_deleted_machine_gets_a_repeat_but_no_first_request(cluster):
    launch = await recorded(cluster)
    cluster.delete("a")
    assert (await ended(cluster, SendLaunch(*launch))).outcome == "Unwanted" and not cluster.ec2.instances
    await cluster.handler.done(SendLaunch(*launch, is_repeat=True))
