"""The daemon is killed, or a server goes away, at the worst moments."""

from engine.sandbox.kube import MACHINES
from tests.e2e.driver import instance_of


def test_killed_after_run_instances_acted_with_searches_lagging(cluster):
    cluster.ec2.instances.search_lag = 3600
    unanswered = cluster.ec2.hold("RunInstances", after_acting=True)
    cluster.manage()
    cluster.add_machine("a")
    assert unanswered.reached.wait(60)
    cluster.crash_and_restart()
    machine = cluster.until_phase("a", "Running")
    assert [host.id for host in cluster.ec2.hosts()] == [instance_of(machine)]
    assert cluster.ec2.count("RunInstances") == 2


def test_started_while_the_api_server_is_down_nothing_is_terminated(cluster):
    cluster.expects_refusals = True
    cluster.manage()
    cluster.add_machine("kept")
    cluster.add_machine("vanishes")
    cluster.until_running(2)
    cluster.daemon.kill()
    cluster.edit("vanishes", {"metadata": {"finalizers": None}})
    cluster.kube.delete(f"{MACHINES}/vanishes")
    control_plane = cluster.sandbox.control_plane
    control_plane.stop_api_server()
    try:
        cluster.daemon.launch("--manage", "all", "--ec2-poll", "1s", "--startup-timeout", "2m")
        cluster.until_said(f"Cannot reach the API server at {control_plane.url}: connection refused")
        assert cluster.daemon.get("/readyz")[0] == 503
    finally:
        control_plane.start_api_server()
    cluster.until_state("Running.Ready")
    cluster.until_calls("DescribeInstances", 3)
    assert len(cluster.ec2.living()) == 2 and cluster.ec2.count("TerminateInstances") == 0
    assert [machine["name"] for machine in cluster.daemon.status()["machines"]] == ["kept"]


def test_while_nats_is_away_nothing_is_done_and_nothing_is_lost(cluster):
    cluster.daemon = cluster.another_daemon(MACHINELOG_NATS=cluster.sandbox.nats_url)
    cluster.manage()
    cluster.sandbox.stop_nats()
    try:
        cluster.add_machine("a")
        cluster.until_said(f"Cannot write to NATS at {cluster.sandbox.nats_url}")
        assert cluster.daemon.get("/readyz")[0] == 503
        assert "status" not in cluster.machine("a") and cluster.ec2.count("RunInstances") == 0
    finally:
        cluster.sandbox.start_nats()
    cluster.until_phase("a", "Running")
