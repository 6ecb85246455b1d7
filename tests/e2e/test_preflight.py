"""`machinelog preflight` finds each obstacle, finds none once it is gone, and changes nothing."""

import json
from datetime import UTC, datetime, timedelta
from functools import partial
from unittest import mock

import pytest
from werkzeug.wrappers import Response

from engine.sandbox import manifests
from engine.sandbox.kube import (
    CRDS,
    MACHINES,
    NAMESPACE,
    SECRETS,
)
from engine.sandbox.waiting import until
from statecharts.model.effects import DUTIES
from tests.e2e.driver import CAPI_LEASES, SWEPT, commands
from tests.e2e.preflight import IN_POD, MANAGER, check, found, not_checked, run_a_mirrored_machine
from tests.sandbox.objects import LEASES
from tests.sandbox.proxy import Proxy, proxy_env

OWN_KEY, MACHINES_KEY = "sandbox-from-environment", "sandbox-from-secret"
check_with_aws = partial(check, with_aws=True)


@pytest.fixture(autouse=True)
def own_key_has_no_more_than_it_needs(cluster):
    """Preflight's dry run of this action is the one call that no overlay allows."""
    cluster.ec2.iam.deny(OWN_KEY, "ec2:DescribeSnapshots")
    yield
    for call in [call for call in cluster.ec2.calls if call.action == "DescribeSnapshots"]:
        assert call.params["DryRun"] == "true"
        cluster.ec2.calls.remove(call)


def add_kind(cluster, add, api_version, kind, scope, plural):
    crd = manifests.loose_crd(api_version, kind, scope)
    crd["metadata"]["name"] = f"{plural}.{crd['spec']['group']}"
    crd["spec"]["names"]["plural"] = plural
    add(CRDS, crd)
    namespace = f"/namespaces/{NAMESPACE}" if scope == "Namespaced" else ""
    path = f"/apis/{api_version}{namespace}/{plural}"
    until(lambda: cluster.sandbox.run_kubectl("get", "--raw", path).returncode == 0, kind)
    return path


def test_it_tries_every_kind_of_write_and_changes_nothing(cluster):
    def state():
        versions = {
            raw["metadata"]["uid"]: raw["metadata"]["resourceVersion"]
            for path in SWEPT
            for raw in cluster.kube.list(path)
        }
        return versions, [(host.id, host.state, host.tags) for host in cluster.ec2.hosts()]

    run_a_mirrored_machine(cluster)
    with cluster.sandbox.playing:
        before, asked, called = state(), len(cluster.writes()), len(cluster.ec2.calls)
        cluster.daemon.env |= IN_POD
        done = cluster.daemon.command("preflight", "--manage", "all", "-o", "json")
        assert state() == before
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr, report["findings"]) == (0, "", [])
    assert report["checked"]["user"] == MANAGER and "aws-cloud-credentials" in report["checked"]["aws"][0]
    (line,) = not_checked(report, "no dry run)")
    assert "elasticloadbalancing:RegisterTargets" in line and "kms:Decrypt" in line and "ec2:Run" not in line
    assert not_checked(report, "admission") == not_checked(report, "may not read") == []

    writes = [write for write in cluster.writes()[asked:] if "/selfsubject" not in write["requestURI"]]
    assert all(write["requestURI"].endswith("?dryRun=All") for write in writes)
    tried = {(write["verb"], write["objectRef"]["resource"]) for write in writes}
    assert tried >= {
        ("create", "machines"),
        ("patch", "machines"),
        ("patch", "nodes"),
        ("create", "awsmachines"),
    }
    calls = cluster.ec2.calls[called:]
    real = {call.action for call in calls if call.params.get("DryRun") != "true"}
    assert real == {"DescribeInstances", "GetCallerIdentity"}
    assert {call.action for call in calls} >= {"RunInstances", "TerminateInstances", "CreateTags"}


def test_iam_is_asked_by_dry_runs_with_the_credentials_that_a_run_would_use(cluster):
    run_a_mirrored_machine(cluster)
    cluster.ec2.iam.deny(MACHINES_KEY, "ec2:TerminateInstances", "ec2:DescribeSubnets", "iam:PassRole")
    (finding,) = check_with_aws(cluster, "machines")["findings"]
    assert (finding["code"], finding["severity"]) == ("PermissionMissing", "error")
    denied = [line.split()[2] for line in finding["evidence"]]
    assert denied == ["ec2:DescribeSubnets:", "ec2:TerminateInstances:", "iam:PassRole:"]
    assert found(check_with_aws(cluster, "repairs")) == []

    cluster.ec2.iam.revoked_keys.add(OWN_KEY)
    (finding,) = check_with_aws(cluster, account="observe")["findings"]
    assert (finding["code"], finding["severity"]) == ("CredentialsRefused", "warning")
    assert "the Pod's own credentials" in finding["headline"]

    # What takes a dry run for a real call is never asked to change anything.
    cluster.ec2.iam.deny(MACHINES_KEY)
    called = len(cluster.ec2.calls)
    with mock.patch.object(cluster.ec2, "_dry_run", empty_answer):
        report = check_with_aws(cluster, "machines")
    assert all(call.action.startswith(("Describe", "GetCaller")) for call in cluster.ec2.calls[called:])
    assert "ec2:TerminateInstances" in not_checked(report, "honours dry runs")[0]


def test_root_keys_in_the_pod_are_a_warning(cluster):
    assert found(check_with_aws(cluster, account="observe")) == []
    cluster.ec2.iam.deny(OWN_KEY)
    (finding,) = check_with_aws(cluster, account="observe")["findings"]
    assert (finding["code"], finding["severity"]) == ("CredentialsTooBroad", "warning")
    assert found(check_with_aws(cluster, account="")) == []


def empty_answer(params):
    return Response(f"<{params['Action']}Response/>")


def test_credentials_that_only_the_pod_has_are_no_finding_elsewhere(cluster):
    none = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    cluster.add_set("web", 0)
    role = (
        "[default]\nrole_arn = arn:aws:iam::123456789012:role/stock\nweb_identity_token_file = /nonexistent\n"
    )
    cluster.kube.patch(f"{SECRETS}/aws-cloud-credentials", {"stringData": {"credentials": role}})
    for duties in ((), ("machines",)):
        report = check_with_aws(cluster, *duties, account="", **none)
        assert found(report) == report["checked"]["aws"] == [] and not_checked(report, "AWS with")
    assert [code for code, _ in found(check_with_aws(cluster, "machines", **none))] == ["CredentialsRefused"]
    report = check_with_aws(cluster, "machines")
    assert found(report) == []
    assert "the Pod's own credentials, in place of Secret aws-cloud" in report["checked"]["aws"][0]


def test_it_says_whose_permissions_it_checked(cluster):
    cluster.expects_refusals = True
    observer = MANAGER.replace("manage", "observe")
    cluster.daemon.env |= cluster.sandbox.env()
    done = cluster.daemon.command("preflight", "--manage", "csrs", "--as", observer)
    assert done.returncode == 1
    for words in (
        "for --manage csrs: 1 problem",
        f"Kubernetes was checked as {observer}",
        "AWS was checked with your own credentials in us-east-1 (arn:aws:",
        "May not patch certificatesigningrequests.certificates.k8s.io/approval (for csrs)",
        "The overlay assist grants them",
        "the Pod's own AWS credentials",
    ):
        assert words in done.stdout
    assert "watching" not in done.stdout and "secrets" not in done.stdout

    report = check(cluster, *DUTIES, account="")
    assert found(report) == [] and report["checked"]["user"] == "machinelog"
    assert not_checked(report, f"--as {MANAGER}")
    assert found(check(cluster, "csrs", "repairs", "pools", "rollouts", account="assist")) == []
    assert found(check(cluster, "machines", account="assist")) == [
        ("PermissionMissing", MANAGER.replace("manage", "assist"))
    ]

    cluster.daemon.env["KUBECONFIG"] = cluster.account_with("stranger", [])
    done = cluster.daemon.command("preflight")
    assert done.returncode == 1 and "May not list, watch nodes (for watching)" in done.stdout
    done = cluster.daemon.command("preflight", "--as", observer)
    assert done.returncode == 2 and "cannot impersonate" in done.stderr and done.stdout == ""


def test_a_stock_controller_counts_while_it_holds_the_lease_of_a_duty(cluster):
    for path, name, age in (
        (LEASES, "cluster-api-provider-healthcheck-leader", 0),
        (LEASES, "cluster-api-provider-aws-leader", 1000),
        (CAPI_LEASES, "machine-api-migration-leader", 0),
    ):
        renewed = (datetime.now(UTC) - timedelta(seconds=age)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": "stock", "leaseDurationSeconds": 500, "renewTime": renewed}
        cluster.kube.create(path, {"metadata": {"name": name}, "spec": spec})
    assert [finding["headline"] for finding in check(cluster, *DUTIES)["findings"]] == [
        "The duty health would be refused",
        "The duty sync would be refused",
    ]
    assert found(check(cluster, "machines", "csrs")) == []


def test_a_control_plane_template_must_spell_out_the_defaults(cluster, add):
    plural = "controlplanemachinesets"
    path = add_kind(cluster, add, "machine.openshift.io/v1", "ControlPlaneMachineSet", "Namespaced", plural)
    master = manifests.machine("master-0", cluster.provider())
    master["metadata"]["labels"]["machine.openshift.io/cluster-api-machine-role"] = "master"
    cluster.kube.create(MACHINES, master)
    cluster.add_machine("worker", cluster.provider(instanceType="c5.large"))
    bare = cluster.provider(userDataSecret=None, credentialsSecret={}, instanceType="", placement={})
    template = {"machines_v1beta1_machine_openshift_io": {"spec": {"providerSpec": {"value": bare}}}}
    body = {"apiVersion": "machine.openshift.io/v1", "kind": "ControlPlaneMachineSet"}
    cluster.kube.create(
        path, body | {"metadata": {"name": "cluster"}, "spec": {"state": "Active", "template": template}}
    )
    assert found(check(cluster, "csrs", "repairs", "pools")) == []

    (finding,) = check(cluster, "machines")["findings"]
    assert (finding["code"], finding["severity"]) == ("TemplateReliesOnDefaults", "error")
    assert len(commands(finding["fix"])) == 5
    for command in commands(finding["fix"]):
        cluster.paste(command)
    (fixed,) = cluster.kube.get(f"{path}/cluster")["spec"]["template"].values()
    assert fixed["spec"]["providerSpec"]["value"] == cluster.provider(placement={"region": "us-east-1"})
    assert found(check(cluster, "machines")) == []


def test_the_pods_proxy_settings_are_compared_with_the_clusters(cluster, add):
    def kinds(**env):
        report = check(cluster, **env)
        assert "hunter2" not in str(report)
        return [(finding["code"], finding["kind"]) for finding in report["findings"]]

    path = add_kind(cluster, add, "config.openshift.io/v1", "Proxy", "Cluster", "proxies")
    api_server = cluster.sandbox.control_plane.url.removeprefix("https://")
    with Proxy() as proxy:
        url = proxy.url.replace("//", "//sre:hunter2@")
        status = {"httpProxy": url, "httpsProxy": url, "noProxy": ".svc,172.30.0.0/16"}
        body = {"apiVersion": "config.openshift.io/v1", "kind": "Proxy", "metadata": {"name": "cluster"}}
        cluster.kube.create(path, body | {"status": status})
        assert kinds() == kinds(account="") == [("ProxyMisconfigured", "Proxy")]
        assert kinds(**proxy_env(url, ".svc")) == [("ProxyMisconfigured", "ConfigMap")]
        assert kinds(with_aws=True, **proxy_env(url, api_server)) == []
        proxy.refused_ports.add(int(cluster.ec2.url.rpartition(":")[2]))
        assert kinds(with_aws=True, **proxy_env(url, api_server)) == [("APIUnavailable", "API")]

    settings = {"metadata": {"name": "proxy"}, "data": {"HTTPS_PROXY": url, "NO_PROXY": ".svc"}}
    config_map = add("/api/v1/namespaces/machinelog/configmaps", settings)
    assert kinds(account="") == [("ProxyMisconfigured", "ConfigMap")]
    cluster.kube.patch(config_map, {"data": {"NO_PROXY": status["noProxy"]}})
    assert kinds(account="") == []
