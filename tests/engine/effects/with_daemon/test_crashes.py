"""The daemon is killed at the worst moments."""

import time

import pytest

from engine.sandbox.kube import NODES
from projections.history.verify import first_divergence
from tests.engine.effects.cluster import FINALIZER, HOOKS
from tests.simulation.hosts import PODS


def until_reached(cluster, hold):
    return cluster.until(lambda: hold.is_reached, "the held call")


def assert_one_instance(cluster, name):
    assert list(cluster.ec2.instances) == [cluster.machine(name)["status"]["providerStatus"]["instanceId"]]


async def restart_in(cluster, state):
    await cluster.until_state(state)
    await cluster.start_daemon()
    await cluster.until_state(state)


async def test_killed_in_a_launch_and_then_the_log_is_lost_and_the_spec_edited(cluster):
    cluster.ec2.search_lag = 3600
    unanswered = cluster.ec2.hold("run_instances", after_acting=True)
    await cluster.start_daemon()
    cluster.add_machine("a")
    await until_reached(cluster, unanswered)
    cluster.kill_daemon()
    cluster.lose_log()
    cluster.edit("a", providerSpec={"value": {"subnet": {"id": "subnet-2"}, "instanceType": "m5.large"}})
    await cluster.start_daemon()
    await cluster.until(lambda: "EC2 is searched for five minutes" in str(cluster.machine("a")), "the search")
    cluster.ec2.search_lag = 0
    await cluster.until_running(1)
    assert_one_instance(cluster, "a")


async def test_killed_in_every_state_on_the_way_up(cluster):
    ec2, hosts = cluster.ec2, cluster.hosts
    ec2.delay, hosts.held = lambda: 3600, {"boot", "untaint"}
    resolving, launching = ec2.hold("describe_subnets"), ec2.hold("run_instances")
    await cluster.start_daemon()
    cluster.add_set("web", 1)
    for hold in (resolving, launching):
        await until_reached(cluster, hold)
        await cluster.start_daemon()
    await cluster.until_state("Provisioning.Starting")
    launching.released.set()  # the dead process's request arrives late
    await restart_in(cluster, "Provisioning.Starting")
    assert len(ec2.sent("run_instances")) == 2
    ec2.enter(ec2.living()[0], "running")
    await restart_in(cluster, "Provisioned.AwaitingCertificate")
    for step, state in (("boot", "Running.Initializing"), ("untaint", "Running.Ready")):
        hosts.held.remove(step)
        hosts.stir()
        await restart_in(cluster, state)
    assert_one_instance(cluster, *await cluster.until_running(1))


async def test_killed_in_every_state_on_the_way_down(cluster):
    await cluster.start_daemon()
    cluster.add_machine("a", lifecycleHooks={"preDrain": HOOKS, "preTerminate": HOOKS})
    await cluster.until_running(1)
    instance, cluster.ec2.delay = cluster.instance_of("a"), lambda: 3600
    cluster.add_pod("db", instance.host, labels={"budget": ""})
    cluster.edit_metadata(instance.host, NODES, finalizers=["example.com/hold"])
    cluster.edit_metadata("a", finalizers=[FINALIZER, "example.com/hold"])
    terminating = cluster.ec2.hold("terminate_instances", after_acting=True)

    cluster.delete("a")
    await restart_in(cluster, "Deleting.PreDrainHooks")
    cluster.edit("a", lifecycleHooks={"preDrain": None})
    await restart_in(cluster, "Deleting.Draining")
    cluster.edit_metadata("db", PODS, labels=None)
    await restart_in(cluster, "Deleting.PreTerminateHooks")
    cluster.edit("a", lifecycleHooks=None)
    await until_reached(cluster, terminating)
    await restart_in(cluster, "Deleting.Terminating")
    cluster.ec2.enter(instance, "terminated")
    await restart_in(cluster, "Deleting.RemovingNode")
    cluster.edit_metadata(instance.host, NODES, finalizers=None)
    await restart_in(cluster, "Deleting.Releasing")
    await cluster.until(
        lambda: cluster.machine("a")["metadata"]["finalizers"] == ["example.com/hold"], "our finalizer to go"
    )
    cluster.edit_metadata("a", finalizers=None)
    await cluster.until_nothing_is_left()
    assert len(cluster.ec2.instances) == 1 and cluster.names(PODS) == []


@pytest.mark.parametrize("is_killed", [False, True], ids=["answered late", "never answered"])
async def test_deleted_while_its_launch_is_in_flight(cluster, is_killed):
    cluster.ec2.search_lag = 3600
    cluster.hosts.held.add("boot")
    unanswered = cluster.ec2.hold("run_instances", after_acting=is_killed)
    await cluster.start_daemon()
    cluster.add_machine("a")
    await until_reached(cluster, unanswered)
    cluster.delete("a")
    assert (await cluster.until_phase("a", "Deleting"))["metadata"]["finalizers"] == [FINALIZER]
    if is_killed:
        await cluster.start_daemon()
    unanswered.released.set()
    await cluster.until_nothing_is_left()
    assert len(cluster.ec2.instances) == 1


async def test_a_timer_survives_a_restart(cluster):
    cluster.hosts.held.add("boot")
    await cluster.start_daemon()
    cluster.add_machine("a")
    await cluster.until_phase("a", "Provisioned")
    began = time.monotonic()
    await cluster.wait(10)  # half of the join deadline
    await restart_in(cluster, "Provisioned.AwaitingCertificate")
    await cluster.until_state("Provisioned.Stalled")
    assert 15 < time.monotonic() - began < 25
    cluster.hosts.held.clear()
    cluster.hosts.stir()
    await cluster.until_running(1)


async def test_a_log_verifies_though_its_snapshot_came_too_late_for_the_next_writer(cluster):
    cluster.add_set("web", 2)
    await cluster.start_daemon()
    await cluster.until_running(2)
    cluster.has_damaged_log = True
    log, snapshots = (
        cluster.nats.streams[stream] for stream in ("MACHINELOG_demo", "MACHINELOG-snapshots-demo")
    )
    cluster.nats.purge_stream("MACHINELOG_demo", log.last)
    await cluster.wait(30)
    cluster.kill_daemon()
    late = snapshots.messages.pop(snapshots.last), snapshots.last
    await cluster.start_daemon()
    await cluster.wait(30)
    snapshots.messages = dict(sorted((snapshots.messages | {late[1]: late[0]}).items()))
    records = await cluster.records()
    assert first_divergence(records) is None
    assert [type(record).__name__ for record in records].count("Restored") == 2
