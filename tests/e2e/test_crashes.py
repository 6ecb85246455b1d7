"""The daemon is killed, or a server goes away, at the worst moments."""

from engine.sandbox.kube import MACHINES, NODES
from engine.sandbox.waiting import until
from tests.e2e.driver import BUDGETS, instance_of, node_of, phase

HOOK = [{"name": "hold", "owner": "test"}]


def reached(fault):
    assert fault.reached.wait(60)


def test_killed_after_run_instances_acted_with_searches_lagging(cluster):
    cluster.ec2.search_lag = 3600
    unanswered = cluster.ec2.hold("RunInstances", after_acting=True)
    cluster.manage()
    cluster.add_machine("a")
    reached(unanswered)
    cluster.crash_and_restart()
    machine = cluster.until_phase("a", "Running")
    assert [host.id for host in cluster.ec2.hosts()] == [instance_of(machine)]
    assert cluster.ec2.count("RunInstances") == 2


def test_killed_in_a_launch_and_then_the_log_is_lost_and_the_spec_edited(cluster):
    cluster.ec2.search_lag = 3600
    unanswered = cluster.ec2.hold("RunInstances", after_acting=True)
    cluster.daemon = cluster.another_daemon()
    cluster.manage()
    cluster.add_machine("a")
    reached(unanswered)
    cluster.daemon.kill()
    other_zone = {"subnet": {"id": cluster.account.subnets["us-east-1b"]}, "instanceType": "m5.large"}
    cluster.edit("a", {"spec": {"providerSpec": {"value": other_zone}}})
    cluster.expire_lease()
    cluster.daemon = cluster.another_daemon()
    cluster.manage()
    cluster.until_said("EC2 is searched for five minutes")
    cluster.ec2.search_lag = 0
    machine = cluster.until_phase("a", "Running")
    assert [host.id for host in cluster.ec2.hosts()] == [instance_of(machine)]


def test_killed_in_every_state_on_the_way_up(cluster):
    ec2, sandbox = cluster.ec2, cluster.sandbox
    ec2.boot_seconds = 3600
    sandbox.kubelets.join = sandbox.cloud_controller.enabled = False
    resolving, launching = ec2.hold("DescribeSubnets"), ec2.hold("RunInstances")
    cluster.manage()
    cluster.add_set("web", 1)
    reached(resolving)
    cluster.crash_and_restart()
    reached(launching)
    cluster.crash_and_restart()
    cluster.until_state("Provisioning.Starting")
    launching.release()  # the dead process's request arrives late
    cluster.crash_and_restart()
    ec2.boot_seconds = 0
    ec2.hosts()[0].enter("running")
    until(lambda: phase(cluster.machines()[0]) == "Provisioned", "Provisioned")
    cluster.crash_and_restart()
    sandbox.kubelets.join = True
    cluster.until_state("Running.Initializing")
    cluster.crash_and_restart()
    sandbox.cloud_controller.enabled = True
    cluster.until_state("Running.Ready")
    cluster.crash_and_restart()
    (machine,) = cluster.until_running(1)
    assert [host.id for host in ec2.hosts()] == [instance_of(machine)]


def test_killed_in_every_state_on_the_way_down(cluster):
    ec2 = cluster.ec2
    ec2.stop_seconds = 3600
    cluster.manage()
    cluster.add_machine("a", lifecycleHooks={"preDrain": HOOK, "preTerminate": HOOK})
    node = node_of(cluster.until_phase("a", "Running"))
    cluster.add_pod("db", node, labels={"app": "db"})
    cluster.add_budget("db", {"app": "db"})
    cluster.kube.patch(f"{NODES}/{node}", {"metadata": {"finalizers": ["example.com/hold"]}})
    cluster.edit("a", {"metadata": {"finalizers": ["machine.machine.openshift.io", "example.com/hold"]}})
    terminating = ec2.hold("TerminateInstances", after_acting=True)
    steps = [
        ("PreDrainHooks", lambda: cluster.delete("a")),
        ("Draining", lambda: cluster.edit("a", {"spec": {"lifecycleHooks": {"preDrain": None}}})),
        ("PreTerminateHooks", lambda: cluster.kube.delete(f"{BUDGETS}/db")),
        (
            "Terminating",
            lambda: (cluster.edit("a", {"spec": {"lifecycleHooks": None}}), reached(terminating)),
        ),
        ("RemovingNode", lambda: ec2.hosts()[0].enter("terminated")),
        ("Releasing", lambda: cluster.kube.patch(f"{NODES}/{node}", {"metadata": {"finalizers": None}})),
    ]
    for state, step in steps:
        step()
        cluster.until_state(f"Deleting.{state}")
        cluster.crash_and_restart()
        cluster.until_state(f"Deleting.{state}")
    until(
        lambda: cluster.machine("a")["metadata"]["finalizers"] == ["example.com/hold"], "our finalizer to go"
    )
    cluster.edit("a", {"metadata": {"finalizers": None}})
    cluster.until_nothing_is_left()
    assert len(ec2.hosts()) == 1 and cluster.pod("db") is None


def test_deleted_while_its_launch_is_in_flight(cluster):
    cluster.ec2.search_lag = 3600
    cluster.sandbox.kubelets.join = False
    cluster.manage()
    for name, is_killed in (("answered-late", False), ("never-answered", True)):
        unanswered = cluster.ec2.hold("RunInstances", after_acting=is_killed)
        cluster.add_machine(name)
        reached(unanswered)
        cluster.delete(name)
        assert cluster.until_phase(name, "Deleting")["metadata"]["finalizers"]
        if is_killed:
            cluster.crash_and_restart()
        unanswered.release()
        cluster.until_nothing_is_left()
    assert len(cluster.ec2.hosts()) == 2


def test_a_timer_survives_a_restart(cluster):
    cluster.sandbox.kubelets.join = False
    cluster.manage("--join-deadline", "7s")
    cluster.add_machine("a")
    cluster.until_phase("a", "Provisioned")
    cluster.crash_and_restart("--join-deadline", "7s")
    cluster.until_state("Provisioned.Stalled")
    cluster.sandbox.kubelets.join = True
    cluster.until_phase("a", "Running")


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
    assert [each["name"] for each in cluster.daemon.status()["machines"]] == ["kept"]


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
