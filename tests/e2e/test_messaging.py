"""The subjects for others, the disruption limit, and following the log."""

import asyncio
import json
import subprocess

from engine.sandbox.daemon import MACHINELOG
from engine.sandbox.kube import SETS
from engine.sandbox.waiting import until
from tests.e2e.driver import CONFIG_MAPS, instance_of, name_of, node_of

SPOT, STATE = "EC2 Spot Instance Interruption Warning", "EC2 Instance State-change Notification"


def send(cluster, type, instance, **detail):
    notice = {"source": "aws.ec2", "detail-type": type, "detail": {"instance-id": instance, **detail}}
    cluster.with_nats(
        lambda client: client.jetstream().publish("machinelog.demo.inbox", json.dumps(notice).encode())
    )


def manage(cluster, *flags):
    cluster.daemon.env["MACHINELOG_NATS"] = cluster.sandbox.nats_url
    cluster.manage("--ec2-poll", "1h", *flags)


def test_transitions_are_published_and_followed(cluster):
    manage(cluster)
    follower = subprocess.Popen(
        [*MACHINELOG, "replay", "a", "--follow"], env=cluster.daemon.env, stdout=subprocess.PIPE, text=True
    )

    async def listen(client):
        subscription, heard = await client.subscribe("machinelog.demo.transitions"), []
        await client.flush()
        await asyncio.to_thread(cluster.add_machine, "a")
        while not heard or heard[-1]["to"] != "Running.Ready":
            heard.append(json.loads((await subscription.next_msg(60)).data))
        return heard

    try:
        assert any("Nothing is named a yet" in line for line in follower.stdout)
        heard = cluster.with_nats(listen)
        assert any("Running.Ready" in line for line in follower.stdout)
    finally:
        follower.kill()
        follower.communicate()
    assert heard == [record for record in cluster.records() if record["type"] == "Transitioned"]


def test_a_notice_is_checked_against_ec2_and_a_bad_one_is_dropped(cluster):
    manage(cluster)
    cluster.sandbox.kubelets.join = False
    cluster.add_machine("a")
    instance = instance_of(cluster.until_phase("a", "Provisioned"))
    cluster.until_state("Provisioned.AwaitingCertificate")
    send(cluster, STATE, instance, state="terminated")
    send(cluster, SPOT, instance)  # it is no spot instance
    send(cluster, STATE, "i-0000000000000000f", state="running")
    send(cluster, "Something else", instance)
    counts = {"accepted": 2, "ignored": 1, "bad": 1}
    until(
        lambda: (
            {k: cluster.metric(f'machinelog_inbox_messages_total{{result="{k}"}}') for k in counts} == counts
        ),
        "counts",
    )
    assert cluster.daemon.status()["machines"][0]["phase"] == "Provisioned"

    cluster.ec2.terminate([instance])
    send(cluster, STATE, instance, state="terminated")
    cluster.until_phase("a", "Failed")


def test_spot_warnings_wait_for_the_daemon_and_drain_whatever_the_limit(cluster):
    manage(cluster)
    cluster.add_set("web", 2, cluster.provider(spotMarketOptions={}))
    first, second = cluster.until_running(2)
    cluster.add_pod("app", node_of(first))
    cluster.daemon.stop()
    for machine in (first, second):
        send(cluster, SPOT, instance_of(machine))
    manage(cluster, "--removal-limit", "1/1h")
    cluster.until_gone(name_of(first))
    cluster.until_gone(name_of(second))
    assert cluster.pod("app") is None


def test_the_pause_switch(cluster):
    cluster.kube.create(CONFIG_MAPS, {"metadata": {"name": "machinelog"}, "data": {"paused": "true"}})
    cluster.add_set("web", 1)
    cluster.kube.patch(f"{SETS}/web/status", {"status": {"authoritativeAPI": "MachineAPI", "replicas": 0}})
    manage(cluster)
    until(lambda: "Withheld" in cluster.daemon.read("export"), "it to hold back")
    assert "PAUSED" in cluster.daemon.read("status") and cluster.metric("machinelog_paused") == 1
    assert {write["objectRef"]["resource"] for write in cluster.writes()} == {"leases"}
    cluster.kube.delete(f"{CONFIG_MAPS}/machinelog")
    cluster.until_running(1)


def test_an_earlier_point_gives_what_the_live_command_gave_then(cluster):
    manage(cluster, "--snapshot-every", "25")
    cluster.add_machine("bad", cluster.provider(ami={}))
    cluster.add_machine("good")
    cluster.until_phase("good", "Running")
    cluster.until_findings("MachineFailed")

    def answers(*flags):
        return [
            cluster.daemon.read(command, "-o", "json", *flags) for command in ("status", "diagnose", "status")
        ]

    then = until(lambda: (found := answers())[0] == found[2] and found, "a quiet moment")
    seq = json.loads(then[0])["seq"]
    for name in ("bad", "good"):
        cluster.delete(name)
    cluster.until_nothing_is_left()
    cluster.daemon.stop()
    calls, requests = (
        len(cluster.ec2.calls),
        sum(request["verb"] != "watch" for request in cluster.requests()),
    )
    assert answers("--at", str(seq)) == answers("--at", cluster.records()[seq - 1]["time"]) == then
    assert (len(cluster.ec2.calls), sum(request["verb"] != "watch" for request in cluster.requests())) == (
        calls,
        requests,
    )
