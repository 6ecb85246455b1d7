"""The daemon stays up, says what is wrong, and carries on by itself."""

import os
import signal
from pathlib import Path

from engine.sandbox.kube import NODES
from engine.sandbox.waiting import until
from tests.e2e.relay import Relay


def until_unready(cluster, words):
    until(
        lambda: (answer := cluster.daemon.get("/readyz"))[0] == 503 and words in answer[1],
        f"/readyz to say {words}",
    )
    assert cluster.daemon.get("/healthz")[0] == 200


def test_the_api_server_goes_and_comes_back(cluster):
    cluster.expects_refusals = True
    cluster.manage()
    cluster.add_set("web", 1)
    cluster.until_ready(1)
    cluster.sandbox.control_plane.stop_api_server()
    try:
        until_unready(cluster, "a full view of the cluster")
        assert cluster.metric('machinelog_source_up{kind="Machine"}') == 0
    finally:
        cluster.sandbox.control_plane.start_api_server()
    until(
        lambda: (
            cluster.sandbox.run_kubectl(
                "scale", "machinesets.machine.openshift.io/web", "--replicas=2"
            ).returncode
            == 0
        ),
        "a scale",
    )
    cluster.until_ready(2)
    assert cluster.ec2.count("TerminateInstances") == 0


def test_half_open_watches_are_given_up(cluster):
    url = cluster.sandbox.control_plane.url
    relay, kubeconfig = Relay(int(url.rpartition(":")[2])), cluster.folder / "relayed"
    kubeconfig.write_text(
        Path(cluster.sandbox.accounts["observe"]).read_text().replace(url, f"https://127.0.0.1:{relay.port}")
    )
    try:
        cluster.daemon.start("--kubeconfig", str(kubeconfig), "--watch-timeout", "2s")
        relay.silence()
        cluster.add_machine("unheard")
        cluster.until_state("Provisioning.Waiting")
        assert "timed out" in cluster.daemon.output()
    finally:
        relay.close()


def test_a_watch_whose_version_has_aged_out_lists_again(cluster):
    cluster.daemon.start("--watch-timeout", "1s")
    os.kill(cluster.daemon.process.pid, signal.SIGSTOP)
    ended = len(
        [
            request
            for request in cluster.requests()
            if request["stage"] == "ResponseComplete" and request["verb"] == "watch"
        ]
    )
    until(
        lambda: (
            sum(
                request["stage"] == "ResponseComplete" and request["verb"] == "watch"
                for request in cluster.requests()
            )
            > ended + 10
        ),
        "watches to end",
    )
    cluster.expects_refusals = True
    cluster.kube.create(NODES, {"metadata": {"name": "unheard"}})
    cluster.sandbox.control_plane.stop_api_server()  # which forgets all versions up to the present
    cluster.sandbox.control_plane.start_api_server()
    os.kill(cluster.daemon.process.pid, signal.SIGCONT)
    until(lambda: "unheard" in cluster.daemon.read("export"), "the Node to be seen")


def test_a_rotated_token_is_picked_up(cluster):
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    kubeconfig = cluster.account_with("rotated", rules)
    cluster.daemon.start("--kubeconfig", kubeconfig, "--watch-timeout", "1s")
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    cluster.kube.delete(f"{accounts}/rotated")
    cluster.kube.create(accounts, {"metadata": {"name": "rotated"}})
    cluster.until_said("401")
    cluster.sandbox.control_plane.kubeconfig_of("default", "rotated")
    cluster.add_machine("later")
    cluster.until_state("Provisioning.Waiting")


def test_a_full_store_stops_all_work_until_there_is_room(cluster):
    (cluster.folder / "small.conf").write_text("jetstream { max_file_store: 30000 }")
    cluster.restart_nats("-c", str(cluster.folder / "small.conf"))
    cluster.daemon.env["MACHINELOG_NATS"] = cluster.sandbox.nats_url
    cluster.manage()
    cluster.add_set("web", 5)
    until_unready(cluster, "Cannot write to NATS")
    assert cluster.metric("machinelog_log_up") == 0
    cluster.sandbox.stop_nats()
    cluster.sandbox.start_nats()
    cluster.until_ready(5)
    assert len(cluster.ec2.hosts()) == 5
