"""EC2 throttles, omits, refuses, or ends an instance unasked."""

from prometheus_client import REGISTRY

from engine.clients.aws import AwsError
from engine.daemon import gauges
from engine.sandbox.kube import MACHINES, NODES
from statecharts.model.records import InstanceMissed
from tests.engine.effects.cluster import condition
from tests.simulation.checks import phase_of
from tests.simulation.ec2 import Refusal
from tests.simulation.hosts import ready


async def test_throttling_slows_a_scale_up_and_fails_nothing(cluster):
    await cluster.start_daemon()
    cluster.ec2.is_throttling = True
    cluster.add_set("web", 5)
    await cluster.until_calls("describe_instances", 4)
    cluster.ec2.is_throttling, cluster.ec2.refusal = False, Refusal("RequestLimitExceeded", 400)
    await cluster.until_calls("run_instances", 6)
    assert set(map(phase_of, cluster.api.all(MACHINES))) == {"Provisioning"}
    cluster.ec2.refusal = None
    await cluster.until_running(5)
    assert len(cluster.ec2.instances) == 5 and "Failed" not in cluster.states_entered()


async def test_answers_that_omit_a_running_instance_change_nothing(cluster):
    await cluster.start_daemon()
    cluster.add_machine("a")
    await cluster.until_running(1)
    await cluster.until_calls("describe_instances", 1)
    before, cluster.ec2.lists_nothing = cluster.machine("a"), True
    await cluster.until_calls("describe_instances", 5)
    assert any(isinstance(record, InstanceMissed) for record in await cluster.records())
    cluster.ec2.lists_nothing = False
    await cluster.until_calls("describe_instances", 2)
    assert cluster.machine("a") == before and cluster.ec2.writes() == ["run_instances"]


async def test_an_instance_terminated_from_outside_fails_its_machine_and_is_not_replaced(cluster):
    await cluster.start_daemon()
    cluster.add_set("web", 1)
    (name,) = await cluster.until_running(1)
    cluster.ec2.end(cluster.instance_of(name))
    failed = await cluster.until_phase(name, "Failed")
    assert failed["status"]["errorMessage"].startswith("can't find created instance")
    assert condition(failed, "InstanceExists")["reason"] == "InstanceMissing"
    await cluster.until_calls("describe_instances", 2)
    assert cluster.names() == [name] and len(cluster.ec2.instances) == 1
    cluster.scale("web", 0)
    await cluster.until_nothing_is_left()


async def test_passing_errors_are_shown_and_retried(cluster):
    await cluster.start_daemon()
    cluster.ec2.refusal = Refusal("InsufficientInstanceCapacity", 500)
    cluster.add_machine("abandoned")
    cluster.add_machine("a")
    await cluster.until(
        lambda: "InsufficientInstanceCapacity" in str(cluster.machine("abandoned").get("status")),
        "the reason",
    )
    cluster.delete("abandoned")
    await cluster.until_gone("abandoned")
    cluster.ec2.refusal = Refusal("InternalError", 500, after_acting=True)
    await cluster.until_calls("run_instances", 1)
    cluster.ec2.refusal = None
    assert await cluster.until_running(1) == ["a"] and len(cluster.ec2.instances) == 1


async def test_a_machine_that_waits_for_capacity_launches_once_with_its_new_type(cluster):
    def change_type(type):
        cluster.edit("a", providerSpec={"value": {"instanceType": type}})

    def until_tried(type):
        return cluster.until(
            lambda: type in (launch["InstanceType"] for launch in cluster.ec2.sent("run_instances")), type
        )

    await cluster.start_daemon()
    cluster.ec2.refusal = Refusal("InsufficientVolumeCapacity", 500)
    cluster.add_machine("a")
    await until_tried("m6i.xlarge")
    change_type("m5.large")
    await until_tried("m5.large")
    cluster.kill_daemon()
    change_type("m5.xlarge")
    await cluster.start_daemon()
    await until_tried("m5.xlarge")
    cluster.ec2.refusal = None
    await cluster.until_running(1)
    assert [instance.type for instance in cluster.ec2.instances.values()] == ["m5.xlarge"]


async def test_while_a_zone_is_disrupted_the_others_are_followed_and_nothing_is_taken_for_gone(cluster):
    zones = {"cut-off": "us-east-1b", "lost": "us-east-1a", "deleted": "us-east-1a", "expired": "us-east-1a"}
    made = {name: cluster.add_running_machine(name, zone=zone)[1] for name, zone in zones.items()}
    del cluster.ec2.instances[made["expired"].id]  # an id that EC2 does not know fails a whole call
    cluster.edit_status(made["cut-off"].host, NODES, **ready("Unknown"))
    cluster.ec2.disrupted_zone = "us-east-1b"
    await cluster.start_daemon()
    cluster.ec2.end(made["lost"])
    cluster.delete("deleted")
    await cluster.until_phase("lost", "Failed")
    await cluster.until(lambda: made["deleted"].state == "terminated", "the termination")
    await cluster.wait(400)
    assert phase_of(cluster.machine("cut-off")) == "Running"
    assert not any(isinstance(record, InstanceMissed) for record in await cluster.records())
    cluster.ec2.disrupted_zone = ""
    await cluster.until_gone("deleted")


async def test_ec2_being_away_shows_in_the_metrics(cluster):
    def source_up():
        gauges.measure(cluster.processes[0].leader)
        return REGISTRY.get_sample_value("machinelog_source_up", {"kind": "Instance"})

    await cluster.start_with_set("MachineAPI")
    assert source_up() == 1
    cluster.ec2.answers["describe_instances"] = AwsError("Unavailable", "The service is unavailable.", 503)
    await cluster.until(lambda: source_up() == 0, "the metric to fall")
    cluster.ec2.answers.clear()
    await cluster.until(lambda: source_up() == 1, "the metric to rise")
    assert cluster.findings() == []
