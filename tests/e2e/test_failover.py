"""Two replicas, and a NATS cluster. How long a takeover lasts is a benchmark."""

import asyncio
import os
import signal

import pytest

from engine.log import connection
from engine.log.opening import open_for_cluster
from engine.sandbox.waiting import until
from statecharts.model.records import RunStarted
from tests.e2e.nats_cluster import NatsCluster


def role(daemon):
    return daemon.get("/readyz")[1].strip()


@pytest.fixture
def standby(cluster):
    cluster.daemon.env["MACHINELOG_NATS"] = cluster.sandbox.nats_url
    cluster.manage()
    other = cluster.another_daemon(MACHINELOG_NATS=cluster.sandbox.nats_url)
    other.start("--manage", "all")
    assert (role(cluster.daemon), role(other)) == ("leader", "standby")
    return other


def test_the_standby_finishes_the_launch_of_a_leader_that_was_killed(cluster, standby):
    held = cluster.ec2.hold("RunInstances", after_acting=True)
    cluster.add_set("web", 1)
    assert held.reached.wait(30)
    until(
        lambda: cluster.metric("machinelog_log_seq", standby) == cluster.metric("machinelog_log_seq"),
        "it to follow",
    )
    cluster.daemon.kill()
    cluster.until_running(1)
    assert role(standby) == "leader" and len(cluster.ec2.hosts()) == 1


def test_a_frozen_leader_wakes_fenced_and_starts_nothing(cluster, standby):
    refusal = cluster.ec2.fail("RunInstances", "InsufficientInstanceCapacity", 500)
    cluster.add_set("web", 1)
    assert refusal.reached.wait(30)
    os.kill(cluster.daemon.process.pid, signal.SIGSTOP)
    until(lambda: role(standby) == "leader", "the standby to take over")
    refusal.release()  # or else a launch in doubt would hold the deletion for five minutes
    cluster.until_running(1)
    cluster.scale("web", 0)
    cluster.until_nothing_is_left()
    launches, writes = cluster.ec2.count("RunInstances"), len(cluster.writes())
    os.kill(cluster.daemon.process.pid, signal.SIGCONT)
    until(lambda: role(cluster.daemon) == "standby", "it to stand by")
    assert cluster.ec2.count("RunInstances") == launches and len(cluster.ec2.hosts()) == 1
    assert {write["objectRef"]["resource"] for write in cluster.writes()[writes:]} <= {"leases", "events"}
    assert [record["type"] for record in cluster.records()].count("RunStarted") == 2


def test_a_three_node_cluster_with_tls_and_credentials_loses_its_leader(cluster):
    servers = NatsCluster(cluster.folder, cluster.sandbox.folder)
    security = connection.Security(servers.creds, cluster.sandbox.folder / "ca.crt")

    async def log_leader():
        client = await connection.connect(servers.urls, security)
        info = await client.jetstream().stream_info("MACHINELOG_demo")
        await client.close()
        assert info.config.num_replicas == 3
        return info.cluster.leader

    try:
        env = {"MACHINELOG_NATS": servers.urls, "MACHINELOG_NATS_CA": str(security.ca)}
        cluster.daemon.env |= env | {"MACHINELOG_NATS_CREDS": str(servers.creds)}
        cluster.manage("--nats-replicas", "3")
        assert "refused our credentials" in cluster.another_daemon(**env).command("status").stderr
        cluster.add_set("web", 1)
        cluster.until_ready(1)
        servers.servers[asyncio.run(log_leader())].kill()
        cluster.scale("web", 3)
        cluster.until_running(3)
        assert len(cluster.ec2.hosts()) == 3
        until(
            lambda: cluster.daemon.command("replay", "--verify").returncode == 0,
            "the log to be read and verified",
        )
        cluster.daemon.stop()
    finally:
        servers.stop()


def test_credentials_are_not_sent_to_a_server_without_tls(cluster):
    done = cluster.daemon.command(
        "status", "--nats", cluster.sandbox.nats_url.replace("nats://", "tls://u:p@")
    )
    assert done.returncode == 2 and "offers no TLS" in done.stderr


def test_several_clusters_share_one_nats(cluster):
    async def begin_another(client):
        log = await open_for_cluster(client, "nats", "prod", "another-uid", alone=False)
        await log.append([RunStarted(seq=1, cluster="prod")])

    cluster.with_nats(begin_another)
    cluster.daemon.env["MACHINELOG_NATS"] = cluster.sandbox.nats_url
    cluster.manage()
    assert (
        "holds the logs of demo, prod. Choose one with --cluster" in cluster.daemon.command("status").stderr
    )
    assert len(cluster.daemon.read("export", "--cluster", "prod").splitlines()) == 2
    cluster.daemon.env["MACHINELOG_CLUSTER"] = "demo"
    cluster.add_machine("a")
    cluster.until_ready(1)
