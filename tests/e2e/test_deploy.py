"""The daemon and NATS, run as the overlays set them up. Every other test here runs under their RBAC too."""

import json
import re
import shutil
from functools import partial

import pytest

from engine import clock
from engine.sandbox import manifests
from engine.sandbox.kube import CSRS, NODES, POOLS, SECRETS, SETS
from engine.sandbox.waiting import until
from statecharts.model.names import REPAIR_IMAGE_ANNOTATION
from tests.e2e import overlays
from tests.e2e.driver import allowed_in_aws, name_of, phase
from tests.e2e.nats_cluster import OverlayNats
from tests.e2e.overlays import rendered
from tests.places import ROOT
from tests.sandbox.objects import HEALTH_CHECKS, LEASES

OVERLAYS = ROOT / "deploy" / "overlays"
IMPLIED = {
    "PassRole",
    "CreateServiceLinkedRole",
    "CreateGrant",
    "Decrypt",
    "DescribeKey",
    "GenerateDataKeyWithoutPlaintext",
    "ReEncrypt*",
}
PASSWORDS = {f"{name}_PASSWORD": f"p{name.lower()}" for name in ("MACHINELOG", "EVENTS", "PEER")}


def test_the_manage_policy_allows_what_the_engine_calls_and_what_a_launch_implies():
    source = "".join(
        path.read_text()
        for part in ("effects", "sources", "cluster")
        for path in (ROOT / "engine" / part).rglob("*.py")
    )
    verbs = "describe|get|run|terminate|create|register|deregister|allocate|release|associate|disassociate"
    calls = re.findall(rf'"((?:{verbs})_[a-z0-9_]+)"', source)
    assert allowed_in_aws("manage") - IMPLIED == {call.title().replace("_", "") for call in calls}


@pytest.mark.parametrize("overlay", overlays.NAMES)
def test_the_credentials_request_is_the_policy(overlay):
    request = rendered(overlay, "CredentialsRequest")["spec"]
    statements = json.loads((OVERLAYS / overlay / "iam-policy.json").read_text())["Statement"]
    assert [
        (entry["action"], entry.get("policyCondition"))
        for entry in request["providerSpec"]["statementEntries"]
    ] == [(statement["Action"], statement.get("Condition")) for statement in statements]
    assert request["serviceAccountNames"] == [overlays.pod(overlay)["serviceAccountName"]]
    assert rendered(overlay, "CredentialsRequest")["metadata"]["namespace"] == "machinelog"


def test_every_overlay_has_the_same_objects_outside_its_namespace():
    """Else one would be left behind by the next overlay, or by uninstalling."""

    def outside(overlay):
        found = ((manifest["kind"], manifest["metadata"]) for manifest in overlays.objects(overlay))
        return {(kind, meta["name"]) for kind, meta in found if meta.get("namespace") != "machinelog"}

    for path in OVERLAYS.rglob("kustomization.yaml"):
        assert outside(str(path.parent.relative_to(OVERLAYS))) == outside("observe")


def test_every_overlay_links_its_alerts_to_the_address_in_one_file(tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    path = tmp_path / "deploy" / "components" / "manual-links" / "manual.yaml"
    path.write_text(re.sub("url: .*", "url: https://docs.example/a/b", path.read_text()))
    for overlay in (*overlays.NAMES, "single-pod/manage"):
        rules = rendered(overlay, "PrometheusRule", tmp_path)["spec"]["groups"][0]["rules"]
        starts = {rule["annotations"]["runbook_url"].rpartition("/")[0] for rule in rules}
        assert starts == {"https://docs.example/a/b"}


def start_as(cluster, overlay, *more, root=ROOT, **values):
    """With the overlay's account, arguments and MACHINELOG_ variables. `values` replace its addresses."""
    daemon, container = cluster.daemon, overlays.container(overlay, root=root)
    env = {
        variable["name"]: variable["value"]
        for variable in container["env"]
        if variable["name"].startswith("MACHINELOG_")
    }
    assert values.keys() <= env.keys()
    account = overlays.pod(overlay, root=root)["serviceAccountName"].removeprefix("machinelog-")
    daemon.env |= env | values | {"KUBECONFIG": cluster.sandbox.accounts[account]}
    daemon.env.pop("PYTHONPATH", None)
    if root != ROOT:
        daemon.env["PYTHONPATH"] = str(root)
    command, *flags = container["args"]
    assert command == "run"
    daemon.start(*flags, "--listen", daemon.address, *more)


def test_one_pod_does_every_duty_of_assist_with_its_permissions_and_has_the_metrics_of_its_alerts(cluster):
    kube, sandbox = cluster.kube, cluster.sandbox
    sandbox.install_history("4.1.41", "4.12.5")
    cluster.account.set_dhcp_domain("example.com")
    sandbox.kubelets.set_provider_id = False
    stub = {"userData": json.dumps(manifests.OLD_STUB)}
    kube.create(SECRETS, {"metadata": {"name": "old-user-data"}, "stringData": stub})
    old = {"ami": {"id": cluster.account.old_image}, "userDataSecret": {"name": "old-user-data"}}
    stock = cluster.another_daemon()
    stock.start("--manage", "machines")
    cluster.add_machine("new")
    cluster.add_set("old", 1, cluster.provider(**old))
    until(lambda: list(map(phase, cluster.machines())) == ["Provisioned"] * 2, "two instances")
    until(lambda: "example.com" in str(cluster.machine("new")["status"].get("addresses")), "its DHCP name")
    until(lambda: kube.list(CSRS), "a CSR")
    stock.stop()
    (stalled,) = {*map(name_of, cluster.machines())} - {"new"}
    kube.patch(f"{SETS}/old", {"metadata": {"annotations": {REPAIR_IMAGE_ANNOTATION: "true"}}})
    kube.create(POOLS, manifests.pool("infra"))
    kube.create(NODES, manifests.pool_node("a", "infra"))
    kube.patch(f"{POOLS}/infra/status", {"status": {"machineCount": 5, "observedGeneration": 1}})
    held = {"holderIdentity": "stock", "leaseDurationSeconds": 3600, "renewTime": f"{clock.now():%FT%T.%fZ}"}
    kube.create(LEASES, {"metadata": {"name": "cluster-api-provider-aws-leader"}, "spec": held})
    kube.create(
        HEALTH_CHECKS,
        {
            "apiVersion": "machine.openshift.io/v1beta1",
            "kind": "MachineHealthCheck",
            "metadata": {"name": "all"},
            "spec": {"selector": {}},
        },
    )
    calls = len(cluster.ec2.calls)

    data = str(cluster.daemon.data_dir)
    start_as(cluster, "single-pod/assist", "--join-deadline", "1s", MACHINELOG_DATA_DIR=data)
    until(
        lambda: any(node["spec"].get("providerID") for node in kube.list(NODES)), "a Node, and its providerID"
    )
    until(lambda: "deletionTimestamp" in cluster.machine(stalled)["metadata"], "the boot image repair")
    until(lambda: kube.get(f"{POOLS}/infra")["status"]["machineCount"] == 1, "the pool's count")
    assert {call.action for call in cluster.ec2.calls[calls:]} <= allowed_in_aws("assist")
    assert all(action.startswith(("Describe", "Get")) for action in allowed_in_aws("assist"))

    metrics = cluster.daemon.get("/metrics")[1]
    rules = rendered("single-pod/assist", "PrometheusRule")["spec"]["groups"][0]["rules"]
    expressions = " ".join(rule["expr"] for rule in rules)
    assert set(re.findall(r"machinelog_\w+", expressions)) <= set(re.findall(r"# TYPE (\w+)", metrics))
    assert [label for label in re.findall(r'\w+="\w+"', expressions) if label not in metrics] == []
    named = re.findall(r"`(Machinelog\w+)`", (ROOT / "docs/deploying.md").read_text())
    assert named and set(named) <= {rule["alert"] for rule in rules}


def test_three_servers_keep_the_first_releases_log_and_refill_an_empty_volume(cluster, tmp_path):
    old, servers = overlays.check_out("17cc217", tmp_path), OverlayNats(tmp_path, PASSWORDS)
    names = ["nats-0", "nats-1", "nats-2"]
    server = overlays.container("manage", "StatefulSet")
    startup = server["startupProbe"]
    assert startup["periodSeconds"] * startup["failureThreshold"] >= 15 * 60

    def until_ready(name):
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            until(partial(servers.ask, name, server[probe]["httpGet"]["path"]), f"the {probe} of {name}")

    def stored(name):
        accounts = (servers.ask(name, "/jsz?streams=true") or {}).get("account_details", [])
        streams = (stream for account in accounts for stream in account.get("stream_detail", []))
        return sum(stream["state"]["messages"] for stream in streams if stream["name"] == "MACHINELOG_demo")

    try:
        for name in names:
            servers.start(name, old)
        for name in names:
            until_ready(name)
        urls = ",".join(f"nats://machinelog:pmachinelog@{address}" for address in servers.addresses)
        start_as(cluster, "manage", root=old, MACHINELOG_NATS=urls)
        cluster.add_set("web", 1)
        cluster.until_running(1)
        cluster.daemon.stop()
        before = cluster.records()

        for name in names:
            servers.servers[name].stop()
        shutil.rmtree(servers.volume("nats-1"))
        for name in ("nats-0", "nats-2"):
            servers.start(name)
        until_ready("nats-0")
        servers.start("nats-1")
        until_ready("nats-1")
        until(lambda: stored("nats-1") == stored("nats-0") > 0, "the empty server to catch up")

        start_as(cluster, "manage", "--snapshot-every", "20", MACHINELOG_NATS=urls)
        cluster.scale("web", 2)
        cluster.until_running(2)
        cluster.until_said("Stored a snapshot")
        cluster.daemon.stop()  # an earlier release may have decided otherwise, so its log is not verified
        kept = [(record["seq"], record["type"], record["time"]) for record in cluster.records()]
        assert before and kept[: len(before)] == [
            (record["seq"], record["type"], record["time"]) for record in before
        ]
        assert len(cluster.ec2.hosts()) == 2
        assert not any(
            "Permissions Violation" in server.log.read_text() for server in servers.servers.values()
        )
    finally:
        servers.stop()
