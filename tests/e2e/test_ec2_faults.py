"""EC2 throttles, omits, reuses, refuses or is away."""

from engine.sandbox.kube import NODES
from engine.sandbox.waiting import until
from tests.e2e.driver import condition, instance_of, node_of, phase


def test_throttling_slows_a_scale_up_and_fails_nothing(cluster):
    cluster.manage()
    everything = cluster.ec2.fail("*", "RequestLimitExceeded", 503)
    launches = cluster.ec2.fail("RunInstances", "RequestLimitExceeded", 400)
    cluster.add_set("web", 5)
    cluster.until_calls("DescribeInstances", 4)
    everything.release()
    cluster.until_calls("RunInstances", 6)
    assert {phase(each) for each in cluster.machines()} == {"Provisioning"}
    launches.release()
    cluster.until_running(5)
    assert len(cluster.ec2.hosts()) == 5
    assert '"to":"Failed"' not in cluster.daemon.read("replay", "-o", "json")


def test_answers_that_omit_a_running_instance_change_nothing(cluster):
    cluster.manage("--ec2-poll", "1s")
    cluster.add_machine("a")
    cluster.until_state("Running.Ready")
    before = cluster.until_phase("a", "Running")
    cluster.ec2.omitted.add(instance_of(before))
    cluster.until_calls("DescribeInstances", 5)
    assert any(each["type"] == "InstanceMissed" for each in cluster.records())
    cluster.ec2.omitted.clear()
    cluster.until_calls("DescribeInstances", 1)
    assert cluster.machine("a") == before and cluster.ec2.count("RunInstances") == 1


def test_a_reused_ip_does_not_link_the_dead_instances_node(cluster):
    cluster.manage()
    cluster.add_machine("old")
    old = cluster.until_phase("old", "Running")
    cluster.ec2.next_private_ip = cluster.ec2.hosts()[0].ip
    cluster.ec2.terminate([instance_of(old)])
    cluster.until_phase("old", "Failed")
    cluster.add_machine("new")
    new = cluster.until_phase("new", "Provisioned")
    assert new["status"]["addresses"] == old["status"]["addresses"] and "nodeRef" not in new["status"]

    cluster.delete("new")
    cluster.until_gone("new")
    (call,) = [each for each in cluster.ec2.calls if each.action == "TerminateInstances"]
    assert call.params["InstanceId.1"] == instance_of(new)
    assert "unschedulable" not in cluster.kube.get(f"{NODES}/{node_of(old)}")["spec"]


def test_terminal_errors_fail_with_the_reason_and_the_machines_delete(cluster):
    nowhere = {"filters": [{"name": "tag:Name", "values": ["nowhere"]}]}
    cases = {
        "image": ({"ami": {"id": "ami-0000000000000dead"}, "blockDevices": []}, "InvalidAMIID.NotFound"),
        "subnet": ({"subnet": nowhere}, "subnet: none in us-east-1 has tag:Name=nowhere"),
        "groups": ({"securityGroups": [nowhere]}, "securityGroups: none in us-east-1"),
        "host": ({"placement": {"region": "us-east-1", "host": {}}}, "placement.host: dedicated hosts"),
    }
    cluster.manage()
    for name, (changes, _) in cases.items():
        cluster.add_machine(name, cluster.provider(**changes))
    for name, (_, words) in cases.items():
        status = cluster.until_phase(name, "Failed")["status"]
        assert status["errorReason"] == "InvalidConfiguration" and words in status["errorMessage"]
        cluster.delete(name)
    cluster.until_nothing_is_left()
    assert cluster.ec2.hosts() == []


def test_passing_errors_are_shown_and_retried(cluster):
    cluster.manage()
    full = cluster.ec2.fail("RunInstances", "InsufficientInstanceCapacity", 500)
    cluster.ec2.fail("RunInstances", "InternalError", 500, times=1, after_acting=True)
    cluster.add_machine("abandoned")
    cluster.add_machine("a")
    until(
        lambda: "InsufficientInstanceCapacity" in str(cluster.machine("abandoned").get("status")),
        "the reason",
    )
    cluster.delete("abandoned")
    cluster.until_gone("abandoned")
    full.release()
    cluster.until_phase("a", "Running")
    assert len(cluster.ec2.hosts()) == 1


def test_an_unreachable_ec2_is_named_once_and_waited_for(cluster):
    cluster.ec2.stop()
    try:
        cluster.manage()
        cluster.add_machine("a")
        words = f"Cannot reach EC2 at {cluster.ec2.url}: connection refused"
        cluster.until_condition("a", "InstanceExists", words)
        assert condition(cluster.machine("a"), "InstanceExists")["status"] == "Unknown"
        assert cluster.daemon.output().count(words) == 1
    finally:
        cluster.ec2.start()
    cluster.until_phase("a", "Running")


def test_a_machine_that_waits_for_capacity_launches_once_with_its_new_type(cluster):
    def wait_with(type):
        cluster.edit("a", {"spec": {"providerSpec": {"value": {"instanceType": type}}}})
        until(
            lambda: type in (call.params.get("InstanceType") for call in cluster.ec2.calls),
            f"a try at {type}",
        )

    cluster.manage()
    full = cluster.ec2.fail("RunInstances", "InsufficientVolumeCapacity", 500)
    cluster.add_machine("a")
    wait_with("m6i.xlarge")
    wait_with("m5.large")
    cluster.daemon.kill()
    cluster.edit("a", {"spec": {"providerSpec": {"value": {"instanceType": "m5.xlarge"}}}})
    cluster.manage()
    wait_with("m5.xlarge")
    full.release()
    cluster.until_phase("a", "Running")
    assert [host.params["InstanceType"] for host in cluster.ec2.hosts()] == ["m5.xlarge"]


def test_a_proxys_page_stops_nothing_and_doubles_nothing(cluster):
    page = "<html><body><h1>Access denied</h1></body></html>"
    cluster.ec2.fail("DescribeInstances", "", 200, page=page, times=2)
    cluster.ec2.fail("RunInstances", "", 403, page=page, times=1, after_acting=True)
    cluster.manage()
    cluster.add_machine("a")
    cluster.until_phase("a", "Running")
    assert len(cluster.ec2.hosts()) == 1 and "is a proxy in the way?" in cluster.daemon.output()
