"""What the simulation's rollouts leave to chance, or do not judge."""

import asyncio
import time
from datetime import timedelta

import pytest

from engine import clock
from engine.clients.aws import AwsError
from engine.sandbox import manifests
from engine.sandbox.kube import NODES, POOLS, SETS
from projections.status.overview import overview
from projections.status.rollout_status import rollout_status
from tests.simulation.ec2 import Refusal
from tests.simulation.hosts import PODS, ready

NO_CAPACITY = "InsufficientInstanceCapacity"


def annotate(cluster, **given):
    for key, value in given.items():
        cluster.annotate("web", f"machinelog.io/{key.replace('_', '-')}", value, SETS)


def retype(cluster, type="m7i.xlarge"):
    cluster.edit("web", SETS, template={"spec": {"providerSpec": {"value": {"instanceType": type}}}})


def status(cluster):
    return rollout_status(cluster.fleet, *cluster.fleet.sets.find(("name", "web")))


def launched(cluster):
    return [launch["InstanceType"] for launch in cluster.ec2.sent("run_instances")]


async def running(cluster, count=2, **annotations):
    cluster.add_set("web", count)
    annotate(cluster, **annotations)
    await cluster.start_daemon()
    return await cluster.until_running(count)


async def until_replaced(cluster, old, within=900):
    await cluster.until(lambda: not set(old) & set(cluster.names()), f"{old} to be gone", within)
    await cluster.until(lambda: status(cluster).state == "Idle", "the end of the rollout")


async def test_nothing_is_replaced_unasked_and_one_rollout_covers_one_change(cluster):
    old = await running(cluster)
    retype(cluster)
    await cluster.wait(600)
    assert cluster.names() == old and overview(cluster.fleet).machine_sets[0].outdated_replicas == 2
    annotate(cluster, rollout_start=clock.stamp())
    await until_replaced(cluster, old)
    new = cluster.names()
    retype(cluster, "m5.large")
    await cluster.wait(600)
    assert cluster.names() == new and status(cluster).outdated == 2


async def test_a_complete_rollout_is_not_taken_up_again_for_the_machines_that_it_left(cluster):
    old = await running(cluster)
    await cluster.wait(2)
    annotate(cluster, rollout_start=clock.stamp())
    await cluster.wait(10)
    retype(cluster)
    cluster.lose_log()
    await cluster.start_daemon()
    await cluster.wait(600)
    assert cluster.names() == old


async def test_machines_of_one_age_fall_due_apart_and_by_the_maximum(cluster):
    old, start, due = (
        await running(cluster, 4, rollout="auto", max_age="1h", max_surge="4"),
        time.monotonic(),
        {},
    )
    while len(due) < 4:
        await cluster.wait(5)
        due |= {
            name: time.monotonic() - start for name in old if name not in due and not cluster.machine(name)
        }
    assert min(due.values()) > 3220 and max(due.values()) < 3630
    assert max(due.values()) - min(due.values()) > 30


async def test_replacements_start_only_in_the_window(cluster):
    opens = clock.now() + timedelta(minutes=10)
    old = await running(cluster, rollout="auto", window=f"{opens.minute} {opens.hour} * * * 10m UTC")
    retype(cluster)
    await cluster.wait(500)
    assert cluster.names() == old and f"opens at {opens:%Y-%m-%d %H:%M}" in status(cluster).waits_for
    await until_replaced(cluster, old, 200)


@pytest.mark.parametrize(("description", "is_due"), [("It is degraded", True), ("[Completed] It was", False)])
async def test_a_scheduled_retirement_makes_one_machine_due(cluster, description, is_due):
    first, second = await running(cluster, rollout="auto")
    event = {"Code": "instance-retirement", "NotBefore": clock.now(), "Description": description}
    cluster.ec2.events[cluster.instance_of(second).id] = event
    await cluster.wait(400)
    assert cluster.machine(first) and bool(cluster.machine(second)) != is_due


@pytest.mark.parametrize("call", ["describe_instances", "describe_instance_status"])
@pytest.mark.parametrize("has_begun", [True, False])
async def test_a_new_log_waits_for_ec2_to_say_what_is_due(cluster, call, has_begun):
    (old,) = await running(cluster, 1)
    cluster.ec2.events[cluster.instance_of(old).id] = {"Code": "instance-stop", "NotBefore": clock.now()}
    await cluster.wait(400)
    if not has_begun:
        cluster.kill_daemon()
    annotate(cluster, rollout_start=clock.stamp())
    await cluster.until(lambda: len(launched(cluster)) == 1 + has_begun, "a replacement")
    cluster.kill_daemon()
    cluster.lose_log()
    hold = cluster.ec2.hold(call)
    starting = asyncio.create_task(cluster.start_daemon())
    await cluster.until(lambda: hold.is_reached, "the question to EC2")
    await cluster.wait(3)
    hold.released.set()
    await starting
    await until_replaced(cluster, [old])
    assert len(launched(cluster)) == 2


def refuse_scheduled_events(cluster, code, status):
    def refuse(**params):
        raise AwsError(code, code, status)

    cluster.ec2.answers["describe_instance_status"] = refuse


@pytest.mark.parametrize(("code", "status"), [("InternalError", 500), ("RequestLimitExceeded", 503)])
async def test_a_failed_call_for_scheduled_events_is_not_an_empty_answer(cluster, code, status):
    (old,) = await running(cluster, 1)
    cluster.ec2.events[cluster.instance_of(old).id] = {"Code": "instance-stop", "NotBefore": clock.now()}
    await cluster.wait(400)
    annotate(cluster, rollout_start=clock.stamp())
    await cluster.until(lambda: len(launched(cluster)) == 2, "a replacement")
    cluster.kill_daemon()
    cluster.lose_log()
    refuse_scheduled_events(cluster, code, status)
    await cluster.start_daemon()
    await cluster.wait(100)
    cluster.ec2.answers.clear()
    await until_replaced(cluster, [old])
    assert len(launched(cluster)) == 2


async def test_a_rollout_does_not_wait_for_scheduled_events_that_iam_denies(cluster):
    await running(cluster, 1)
    cluster.kill_daemon()
    refuse_scheduled_events(cluster, "UnauthorizedOperation", 403)
    annotate(cluster, rollout_start=clock.stamp())
    await cluster.start_daemon()
    await cluster.wait(30)
    assert status(cluster).state == "Idle"


async def test_a_rollout_ends_though_ec2_never_answers(cluster):
    await running(cluster, 1)
    cluster.kill_daemon()
    cluster.away.add("ec2")
    annotate(cluster, rollout_start=clock.stamp())
    starting = asyncio.create_task(cluster.start_daemon())
    await cluster.wait(280)
    assert status(cluster).state == "Finishing"
    assert status(cluster).waits_for == "EC2 to say whether more Machines are due"
    await cluster.until(lambda: status(cluster).state == "Idle", "the end of the rollout", 60)
    cluster.away.clear()
    await starting


@pytest.mark.parametrize("obstacle", ["pool", "unready", "pod", "switch", "marked"])
async def test_it_waits_and_says_why(cluster, obstacle):
    old = await running(cluster)
    nodes = [cluster.instance_of(name).host for name in old]
    switch = "/api/v1/namespaces/openshift-machine-api/configmaps"

    def put(is_on):
        if obstacle == "pool":
            cluster.edit("worker", POOLS, configuration={"name": "next" if is_on else "rendered-worker"})
        if obstacle == "switch":
            made = {"metadata": {"name": "machinelog"}, "data": {"paused": "true"}}
            cluster.api.create(switch, made) if is_on else cluster.delete("machinelog", switch)
        if obstacle == "marked":
            for key in ("machine.openshift.io/delete-machine", "machinelog.io/do-not-disrupt"):
                cluster.annotate(old[0], key, "true" if is_on else None)
        for node in nodes:
            if obstacle == "unready":
                cluster.api.patch(NODES, node, {"status": ready("Unknown" if is_on else "True")})
            if obstacle == "pod":
                hold = {"machinelog.io/do-not-disrupt": "true"}
                cluster.add_pod(node, node, annotations=hold) if is_on else cluster.delete(node, PODS)

    put(True)
    await cluster.wait(1)
    retype(cluster)
    annotate(cluster, rollout="auto")
    await cluster.wait(200)
    words = {
        "pool": "MachineConfigPool worker is updating",
        "unready": "is not Ready",
        "pod": "pod default/ip-",
        "switch": "paused by its ConfigMap",
        "marked": "would remove it instead",
    }
    assert len(launched(cluster)) == 2 and words[obstacle] in status(cluster).problem
    put(False)
    await until_replaced(cluster, old)


async def test_the_removal_limit_does_not_count_a_rollout(cluster):
    old = await running(cluster, 3, rollout="auto", max_surge="100%")
    retype(cluster)
    await until_replaced(cluster, old)
    assert cluster.fleet.removals == {} and len(launched(cluster)) == 6


async def test_a_blocked_drain_holds_the_next_replacement(cluster):
    old = await running(cluster, rollout="auto")
    for name in old:
        cluster.add_pod(name, cluster.instance_of(name).host, labels={"budget": ""})
    retype(cluster)
    await cluster.wait(300)
    assert len(launched(cluster)) == 3 and status(cluster).state == "Replacing.Draining"
    assert (status(cluster).replaced, status(cluster).total) == (1, 2)
    assert "Cannot evict pod default/web-" in status(cluster).problem and not status(cluster).seconds_left


async def test_a_mistyped_hold_still_holds(cluster):
    held, other = await running(cluster, rollout="auto")
    cluster.annotate(held, "machinelog.io/do-not-distrupt", "true")
    cluster.annotate(other, "machinelog.io/do-not-disrupt", "false")
    retype(cluster)
    await cluster.wait(300)
    assert cluster.machine(held) and not cluster.machine(other)


async def test_replacements_that_keep_being_deleted_do_not_become_a_loop_of_launches(cluster):
    old = await running(cluster, rollout="auto")
    retype(cluster)
    for _ in range(600):
        await cluster.wait(0.5)
        for name in set(cluster.names()) - set(old):
            cluster.delete(name)
    assert len(launched(cluster)) <= 2 + 3
    assert "keep being deleted" in (await cluster.until_findings("RolloutStalled"))[0].cause
    await until_replaced(cluster, old)


async def test_a_set_whose_selector_would_take_a_replacement_stops_the_rollout(cluster):
    old = await running(cluster, rollout="auto")
    wide = manifests.machine_set("wide", 0, manifests.provider_spec("ami-1"))
    wide["spec"]["selector"] = {"matchLabels": {manifests.CLUSTER_LABEL: "demo"}}
    cluster.api.create(SETS, wide)
    await cluster.wait(1)
    retype(cluster)
    await cluster.wait(60)
    assert cluster.names() == old and "MachineSet wide would adopt" in status(cluster).problem
    cluster.delete("wide", SETS)
    await until_replaced(cluster, old)


async def test_a_set_passes_over_a_type_without_capacity_for_three_minutes(cluster):
    cluster.ec2.refusal = Refusal(NO_CAPACITY, 500, type="m6i.xlarge m6a.xlarge")
    (name,) = await running(cluster, 1, rollout="auto", fallback_types="m6a.xlarge,m5.xlarge")
    assert launched(cluster) == ["m6i.xlarge", "m6a.xlarge", "m5.xlarge"]
    assert len({launch["ClientToken"] for launch in cluster.ec2.sent("run_instances")}) == 3
    assert cluster.machine(name)["metadata"]["labels"]["machine.openshift.io/instance-type"] == "m5.xlarge"
    cluster.ec2.refusal = None
    for replicas, pause in ((2, 180), (3, 60)):
        cluster.scale("web", replicas)
        await cluster.until_running(replicas)
        await cluster.wait(pause)
    assert launched(cluster)[3:] == ["m5.xlarge", "m6i.xlarge"]
    assert name in cluster.names() and status(cluster).outdated == 0


async def test_no_other_type_is_tried_while_a_launch_may_have_happened(cluster):
    cluster.ec2.refusal = Refusal("InternalError", 500, type="m6i.xlarge")
    cluster.add_set("web", 1)
    annotate(cluster, fallback_types="m5.xlarge")
    await cluster.start_daemon()
    await cluster.wait(280)
    assert set(launched(cluster)) == {"m6i.xlarge"}
    cluster.ec2.refusal = Refusal(NO_CAPACITY, 500, type="m6i.xlarge")
    await cluster.until_running(1)
    assert [instance.type for instance in cluster.ec2.instances.values()] == ["m5.xlarge"]


async def test_a_wrong_fallback_type_fails_no_machine(cluster):
    def refuse(**params):
        is_wrong = params["InstanceType"] == "m6g.xlarge"
        raise AwsError("InvalidParameterValue", "arm64", 400) if is_wrong else AwsError(NO_CAPACITY, "", 500)

    cluster.ec2.answers["run_instances"] = refuse
    cluster.add_set("web", 1)
    annotate(cluster, fallback_types="m6g.xlarge")
    await cluster.start_daemon()
    await cluster.wait(400)
    assert 1 < launched(cluster).count("m6g.xlarge") < 5
    cluster.ec2.answers.clear()
    await cluster.until_running(1)
