"""Rollouts on a real API server: under `--manage all`, and beside stand-ins for the stock controllers."""

import json
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress

from engine.demo.rollout import rollout
from engine.sandbox import capi_manifests
from engine.sandbox.daemon import MACHINELOG
from engine.sandbox.kube import CAPI_MACHINES, CAPI_SETS, SETS, TEMPLATES, ApiError
from engine.sandbox.manifests import ZONES
from engine.sandbox.waiting import until
from tests.e2e.driver import BUDGETS, instance_of, name_of, node_of
from tests.sandbox.objects import LEASES
from tests.stock_controllers import MachineController, SetController


class Cloud:
    def __init__(self, cluster):
        self.account, self.ec2 = cluster.account, cluster.ec2

    def names(self):
        found = [
            instance
            for made in self.account.ec2.describe_instances()["Reservations"]
            for instance in made["Instances"]
        ]
        return [
            tag["Value"] for instance in found for tag in instance.get("Tags", ()) if tag["Key"] == "Name"
        ]

    def launch(self, name, spec):
        tags = [{"Key": "Name", "Value": name}, {"Key": "kubernetes.io/cluster/demo", "Value": "owned"}]
        (made,) = self.account.ec2.run_instances(
            ImageId=spec["ami"]["id"],
            InstanceType=spec["instanceType"],
            MinCount=1,
            MaxCount=1,
            SubnetId=self.account.subnets[ZONES[0]],
            TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
        )["Instances"]
        return made["InstanceId"], made["PrivateIpAddress"], made["PrivateDnsName"]

    def terminate(self, id):
        self.ec2.terminate([id] if id in [host.id for host in self.ec2.living()] else [])
        return True


@contextmanager
def stock_controllers(cluster):
    controllers, done = (
        [SetController(cluster.kube), MachineController(cluster.kube, Cloud(cluster))],
        threading.Event(),
    )

    def run():
        while not done.wait(0.1):
            for controller in controllers:
                with suppress(ApiError):
                    controller.tick()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def as_user(cluster, *argv):
    return cluster.daemon.command(
        "rollout", *argv, "--kubeconfig", str(cluster.sandbox.control_plane.kubeconfig)
    )


def test_the_rollout_story(cluster):
    rollout(cluster.stage)
    assert [host.params["InstanceType"] for host in cluster.ec2.living()] == ["m7i.xlarge"] * 3
    assert len(cluster.ec2.hosts()) == 6


def test_beside_the_stock_controllers_with_only_the_permissions_of_assist(cluster):
    daemon = cluster.daemon
    daemon.env["KUBECONFIG"] = cluster.sandbox.accounts["assist"]
    with stock_controllers(cluster):
        cluster.add_set("web", 2, deletePolicy="Newest")
        assert "no daemon manages" in as_user(cluster, "start", "machineset/web").stderr
        aborted = as_user(cluster, "abort", "web")
        assert aborted.returncode == 0 and "no daemon manages" in aborted.stderr
        daemon.start("--manage", "csrs,rollouts", "--ec2-poll", "1s")
        cluster.until_ready(2)
        kept, retired = cluster.until_running(2)
        cluster.ec2.scheduled[instance_of(retired)] = "instance-retirement", "2031-01-01T00:00:00Z"
        until(lambda: cluster.metric('machinelog_machines_outdated{machine_set="web"}') == 1, "the event")

        cluster.add_pod("db", node_of(retired), labels={"app": "db"})
        cluster.add_budget("db", {"app": "db"})
        admin = {"KUBECONFIG": str(cluster.sandbox.control_plane.kubeconfig)}
        daemon.env |= admin
        (planned,) = json.loads(daemon.read("rollout", "plan", "-o", "json"))["machineSets"][0]["machines"]
        assert (planned["name"], planned["reasons"][0]["code"]) == (name_of(retired), "ScheduledEvent")
        assert planned["blockedBy"] == [{"pod": "default/db", "budgets": ["db"]}]
        cluster.kube.delete(f"{BUDGETS}/db")

        assert "Did you mean web?" in as_user(cluster, "start", "wbe").stderr
        cluster.sandbox.kubelets.join = False  # or the rollout may end before it is watched
        argv = [*MACHINELOG, "rollout", "status", "web", "--watch"]
        assert as_user(cluster, "start", "web").returncode == 0
        with subprocess.Popen(argv, env=daemon.env, stdout=subprocess.PIPE, text=True) as watching:
            assert any("0 of 1 replaced" in line for line in watching.stdout)
            cluster.sandbox.kubelets.join = True
            assert "No rollout is under way" in watching.stdout.read()
        assert watching.returncode == 0
        names = list(map(name_of, cluster.machines()))
    assert len(names) == 2 and name_of(kept) in names and name_of(retired) not in names
    assert cluster.machine_set("web")["metadata"]["generation"] == 1
    assert len(cluster.ec2.hosts()) == 3


def test_pods_that_do_not_come_back_cost_one_machine_of_three_sets(cluster):
    """Beside the stock controllers, with the permissions of assist, and with no budget to help."""
    daemon, sets = cluster.daemon, ("web-a", "web-b", "web-c")
    daemon.env["KUBECONFIG"] = cluster.sandbox.accounts["assist"]
    with stock_controllers(cluster):
        for name in sets:
            cluster.add_set(name, 1)
        daemon.start("--manage", "csrs,rollouts")
        cluster.until_ready(3)
        old = set(map(name_of, cluster.machines()))
        apart = {"labelSelector": {"matchLabels": {"app": "shop"}}, "topologyKey": "kubernetes.io/hostname"}
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
        shop = cluster.add_workload("shop", 3, has_budget=False, affinity=affinity)
        cluster.sandbox.kubelets.node_faults = {"pods-not-ready"}
        for name in sets:
            template = {"spec": {"providerSpec": {"value": {"instanceType": "m7i.xlarge"}}}}
            meta = {"annotations": {"machinelog.io/rollout": "auto"}}
            cluster.kube.patch(f"{SETS}/{name}", {"metadata": meta, "spec": {"template": template}})

        def left():
            return old & set(map(name_of, cluster.machines()))

        until(lambda: len(left()) == 2, "the first old Machine to be gone")
        cluster.until_ready(5)
        daemon.kill()
        shutil.rmtree(daemon.data_dir)
        cluster.kube.delete(f"{LEASES}/machinelog-leader")
        daemon.start("--manage", "csrs,rollouts", "--join-deadline", "1s")
        words = "Deployment default/shop has 2 of the 3 Ready pods"
        (finding,) = until(
            lambda: [finding for finding in daemon.findings() if words in finding["message"]], words
        )
        assert len(left()) == 2 and shop.least_ready == 2

        assert finding["fix"][-1] == f"machinelog rollout resume {finding['name']}"
        as_user(cluster, "pause", finding["name"])
        assert "still waits" in as_user(cluster, "resume", finding["name"]).stdout
        assert (
            "machinelog.io/rollout-drain" in cluster.machine_set(finding["name"])["metadata"]["annotations"]
        )
        assert "no longer waits" in as_user(cluster, "resume", finding["name"]).stdout
        until(lambda: len(left()) == 1, "the next old Machine to be gone")


def test_a_watch_does_not_end_before_the_daemon_has_seen_the_request(cluster):
    daemon = cluster.daemon
    daemon.env["MACHINELOG_NATS"] = cluster.sandbox.nats_url
    cluster.manage()
    cluster.add_set("web", 1)
    (old,) = cluster.until_running(1)
    daemon.kill()
    assert as_user(cluster, "start", "web", "--all").returncode == 0
    argv, pipes = [*MACHINELOG, "rollout", "status", "web", "--watch"], subprocess.PIPE
    with subprocess.Popen(argv, env=daemon.env, stdout=pipes, stderr=pipes, text=True) as watching:
        assert any("Waiting for the daemon to see" in line for line in watching.stderr)
        cluster.manage()
        assert "No rollout is under way" in watching.stdout.read()
    assert watching.returncode == 0 and cluster.machine(name_of(old)) is None


def test_a_cluster_api_set_is_rolled_out_across_a_crash(cluster):
    kube = cluster.kube
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    cluster.stage.apply_capi_set("web", 1)
    cluster.until_ready(1)
    kube.create(TEMPLATES, capi_manifests.template("next", cluster.account.image, instanceType="m7i.xlarge"))
    kube.patch(f"{CAPI_SETS}/web", {"spec": {"template": {"spec": {"infrastructureRef": {"name": "next"}}}}})
    launch = cluster.ec2.hold("RunInstances", after_acting=True)
    assert as_user(cluster, "start", "web").returncode == 0
    until(launch.reached.is_set, "the launch")
    cluster.crash_and_restart()
    assert cluster.daemon.command("rollout", "status", "--watch").returncode == 0
    (machine,) = kube.list(CAPI_MACHINES)
    assert machine["metadata"]["ownerReferences"][0]["name"] == "web" and kube.list(SETS) == []
    assert [host.params["InstanceType"] for host in cluster.ec2.hosts()] == ["m6i.xlarge", "m7i.xlarge"]
