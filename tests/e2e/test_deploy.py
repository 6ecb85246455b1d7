"""What the overlays hold besides RBAC, which every other test here runs under."""

import json
import re
import subprocess

import pytest
import yaml

from engine.log.binary import nats_server
from tests.e2e.driver import allowed_in_aws
from tests.places import ROOT

OVERLAYS = ROOT / "deploy" / "overlays"
IMPLIED = {
    "PassRole",
    "CreateGrant",
    "Decrypt",
    "DescribeKey",
    "GenerateDataKeyWithoutPlaintext",
    "ReEncrypt*",
}
PASSWORDS = {f"{name}_PASSWORD": f"p{name.lower()}" for name in ("MACHINELOG", "EVENTS", "PEER")}


def rendered(cluster, overlay, kind):
    objects = yaml.safe_load_all(cluster.sandbox.run_kubectl("kustomize", str(OVERLAYS / overlay)).stdout)
    return next(each for each in objects if each["kind"] == kind)


def test_the_manage_policy_allows_what_the_engine_calls_and_what_a_launch_implies():
    source = "".join(
        path.read_text()
        for part in ("effects", "sources", "cluster")
        for path in (ROOT / "engine" / part).rglob("*.py")
    )
    calls = re.findall(r'"((?:describe|get|run|terminate|create|register|deregister)_[a-z_]+)"', source)
    assert allowed_in_aws("manage") - IMPLIED == {each.title().replace("_", "") for each in calls}


@pytest.mark.parametrize("overlay", ["observe", "manage"])
def test_the_credentials_request_is_the_policy(cluster, overlay):
    entries = rendered(cluster, overlay, "CredentialsRequest")["spec"]["providerSpec"]["statementEntries"]
    statements = json.loads((OVERLAYS / overlay / "iam-policy.json").read_text())["Statement"]
    assert [(e["action"], e.get("policyCondition")) for e in entries] == [
        (s["Action"], s.get("Condition")) for s in statements
    ]


def test_the_deployments_arguments_nats_users_and_alerts_fit_the_daemon(cluster, monkeypatch):
    server = rendered(cluster, "manage", "StatefulSet")["spec"]["template"]["spec"]["containers"][0]
    env = {
        each["name"]: each.get("value", "nats-0").replace("$(PEER_PASSWORD)", "p") for each in server["env"]
    }
    checked = subprocess.run(
        [nats_server(), "-t", "-c", ROOT / "deploy/base/nats.conf"], env=env | PASSWORDS, check=False
    )
    assert checked.returncode == 0

    for name, value in PASSWORDS.items():
        monkeypatch.setenv(name, value)
    cluster.restart_nats("-c", str(ROOT / "deploy/base/users.conf"))
    cluster.daemon.env["MACHINELOG_NATS"] = cluster.sandbox.nats_url.replace(
        "//", "//machinelog:pmachinelog@"
    )
    _, *flags = rendered(cluster, "manage", "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"]
    here = ["--listen", cluster.daemon.address, "--nats-replicas", "1", "--snapshot-every", "20"]
    cluster.daemon.start(*flags, *here)
    cluster.add_set("web", 2)
    cluster.stage.until_ready(2)
    cluster.until_said("Stored a snapshot")
    assert "Permissions Violation" not in (cluster.sandbox.folder / "nats-server.log").read_text()

    rules = rendered(cluster, "manage", "PrometheusRule")["spec"]["groups"][0]["rules"]
    served = set(re.findall(r"# TYPE (\w+)", cluster.daemon.get("/metrics")[1]))
    assert {name for each in rules for name in re.findall(r"machinelog_\w+", each["expr"])} <= served
