"""What boto3 makes of an EC2 that refuses, is away, or is behind a proxy."""

from tests.e2e.driver import condition


def test_terminal_errors_fail_with_the_reason_and_the_machines_delete(cluster):
    nowhere = {"filters": [{"name": "tag:Name", "values": ["nowhere"]}]}
    cases = {
        "image": ({"ami": {"id": "ami-0000000000000dead"}, "blockDevices": []}, "InvalidAMIID.NotFound"),
        "subnet": ({"subnet": nowhere}, "subnet: none in us-east-1 has tag:Name=nowhere"),
        "groups": ({"securityGroups": [nowhere]}, "securityGroups: none in us-east-1"),
        "host": (
            {"placement": {"region": "us-east-1", "host": {}}},
            "placement.host: needs placement.tenancy",
        ),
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


def test_a_proxys_page_stops_nothing_and_doubles_nothing(cluster):
    page = "<html><body><h1>Access denied</h1></body></html>"
    cluster.ec2.fail("DescribeInstances", "", 200, page=page, times=2)
    cluster.ec2.fail("RunInstances", "", 403, page=page, times=1, after_acting=True)
    cluster.manage()
    cluster.add_machine("a")
    cluster.until_phase("a", "Running")
    assert len(cluster.ec2.hosts()) == 1 and "is a proxy in the way?" in cluster.daemon.output()
