"""`machinelog preflight` finds each obstacle, finds none once it is gone, and changes nothing."""

import asyncio
import base64
import json
import os
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import msgspec
import pytest
from werkzeug.wrappers import Response

from engine.apis.kind import Namespaces
from engine.preflight import iam
from engine.preflight.checks import preflight
from engine.sandbox import capi_manifests, manifests
from engine.sandbox.kube import (
    AWS_CLUSTERS,
    CAPI_MACHINES,
    CAPI_NAMESPACE,
    CRDS,
    LEASES,
    MACHINES,
    NAMESPACE,
    SECRETS,
    ApiError,
)
from engine.sandbox.waiting import until
from statecharts.model.effects import DUTIES
from tests.e2e.driver import CAPI_LEASES, SWEPT, commands
from tests.sandbox import admission
from tests.sandbox.admission import strictest_policies, strictest_webhooks
from tests.sandbox.proxy import Proxy, proxy_env

MANAGER = "system:serviceaccount:machinelog:machinelog-manage"
IN_POD = {"KUBERNETES_SERVICE_HOST": "127.0.0.1"}
OWN_KEY, MACHINES_KEY = "sandbox-from-environment", "sandbox-from-secret"


def check(cluster, *duties, account="manage", as_user="", with_aws=False, **env):
    """In that account's Pod. With no account, on an administrator's own machine."""
    sandbox = cluster.sandbox
    kubeconfig = sandbox.accounts[account] if account else str(sandbox.control_plane.daemon_kubeconfig)
    env = sandbox.env() | (IN_POD if account else {}) | env
    with (
        mock.patch.dict(os.environ, {name: value for name, value in env.items() if value}, clear=True),
        mock.patch.object(iam, "check", iam.check if with_aws else no_findings),
    ):
        return msgspec.to_builtins(asyncio.run(preflight(kubeconfig, Namespaces(), duties, as_user)))


async def no_findings(survey):
    """In place of the calls to AWS, which take most of a check's time."""
    for finding in ():
        yield finding


check_with_aws = partial(check, with_aws=True)


def found(report):
    return [(finding["code"], finding["name"]) for finding in report["findings"]]


def not_checked(report, words):
    return [line for line in report["notChecked"] if words in line]


@pytest.fixture(autouse=True)
def own_key_has_no_more_than_it_needs(cluster):
    """Preflight's dry run of this action is the one call that no overlay allows."""
    cluster.ec2.iam.deny(OWN_KEY, "ec2:DescribeSnapshots")
    yield
    for call in [call for call in cluster.ec2.calls if call.action == "DescribeSnapshots"]:
        assert call.params["DryRun"] == "true"
        cluster.ec2.calls.remove(call)


@pytest.fixture
def add(cluster):
    """Creates an object that the driver would not clear up."""

    def create(path, body):
        cluster.kube.create(path, body)
        own = f"{path}/{body['metadata']['name']}"
        stack.callback(until, lambda: cluster.kube.get(own) is None, f"{own} to go")
        stack.callback(cluster.kube.delete, own)
        return own

    with ExitStack() as stack:
        yield create


def add_kind(cluster, add, api_version, kind, scope, plural):
    crd = manifests.loose_crd(api_version, kind, scope)
    crd["metadata"]["name"] = f"{plural}.{crd['spec']['group']}"
    crd["spec"]["names"]["plural"] = plural
    add(CRDS, crd)
    namespace = f"/namespaces/{NAMESPACE}" if scope == "Namespaced" else ""
    path = f"/apis/{api_version}{namespace}/{plural}"
    until(lambda: cluster.sandbox.run_kubectl("get", "--raw", path).returncode == 0, kind)
    return path


def run_a_mirrored_machine(cluster):
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    cluster.add_set("web", 1)
    cluster.until_running(1)
    until(
        lambda: (
            [machine["spec"].get("providerID") for machine in cluster.kube.list(CAPI_MACHINES)]
            not in ([], [None])
        ),
        "the mirror",
    )
    cluster.daemon.stop()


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


def test_policies_on_mirrors_are_found_with_or_without_a_mirror_and_the_fix_works(cluster):
    expected = {("WriteRefused", "machine-api-machine-vap"), ("WriteRefused", "cluster-api-machine-vap")}
    with admission.installed(cluster.kube, strictest_policies()):
        assert set(found(check(cluster, "sync"))) == expected
    run_a_mirrored_machine(cluster)
    with admission.installed(cluster.kube, strictest_policies()):
        report = check(cluster, *DUTIES)
        assert set(found(report)) == expected and "Dry run of patch machines.cluster" in str(report)
        assert found(check(cluster, "machines")) == []
        for finding in report["findings"]:
            cluster.paste(*commands(finding["fix"]))
        admission.until_in_effect(cluster.kube)
        assert found(check(cluster, *DUTIES, account="", as_user=MANAGER)) == []


def test_any_policy_or_webhook_that_refuses_a_dry_run_is_named(cluster):
    def policy(action):
        rule = {
            "apiGroups": ["*"],
            "apiVersions": ["*"],
            "operations": ["UPDATE"],
            "resources": ["machinesets"],
        }
        validation = {"expression": "false", "message": "frozen until Monday"}
        spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
        binding = {"policyName": "freeze", "validationActions": [action]}
        return [
            {"kind": kind, "metadata": {"name": "freeze"}, "spec": body}
            for kind, body in ((admission.POLICY, spec), (admission.BINDING, binding))
        ]

    with admission.installed(cluster.kube, policy("Deny")):
        assert not_checked(check(cluster, "repairs"), "policies freeze")
        cluster.add_set("web", 0)
        (finding,) = check(cluster, "repairs")["findings"]
        assert finding["name"] == "freeze" and "frozen until Monday" in finding["evidence"][0]
        assert "system:serviceaccount:" in finding["fix"][0]
    with admission.installed(cluster.kube, policy("Warn")):
        assert found(check(cluster, "repairs")) == []
    with admission.installed(
        cluster.kube, [webhook("guard", "machinesets", capi_manifests.closed_client_config())]
    ):
        (finding,) = check(cluster, "repairs")["findings"]
        assert (finding["code"], finding["name"]) == ("WriteRefused", "guard")
        assert "connection refused" in finding["evidence"][0] and commands(finding["fix"]) == []
        assert found(check(cluster, "csrs")) == []
    with (
        judging_webhook(cluster.sandbox.folder) as server,
        admission.installed(cluster.kube, [webhook("guard", "machinesets", server.client_config)]),
    ):
        assert found(check(cluster, "repairs")) == []
        server.allows = False
        (finding,) = check(cluster, "repairs")["findings"]
        assert finding["name"] == "guard.example.test" and "ask the platform team" in finding["evidence"][0]


def test_what_a_managed_cluster_denies_to_people_is_found(cluster):
    def denied(*duties, **how):
        findings = check(cluster, *duties, **how)["findings"]
        assert {finding["name"] for finding in findings} <= {"people.example.test"}
        return [finding["headline"].split()[-1] for finding in findings]

    cluster.add_set("web", 0)
    cluster.sandbox.install_history("4.19.0", "4.19.0")
    groups = ["cloudcredential.openshift.io", "machine.openshift.io", "config.openshift.io"]
    rule = {"apiGroups": groups, "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
    people = {"name": "people", "expression": "!request.userInfo.username.startsWith('system:')"}
    with judging_webhook(cluster.sandbox.folder) as server:
        guard = webhook("people", "", server.client_config, rules=[rule], matchConditions=[people])
        with admission.installed(cluster.kube, [guard]):
            assert denied(*DUTIES, account="", as_user=MANAGER) == []
            server.allows = False
            assert denied(account="") == ["CredentialsRequest"]
            everything = ["CredentialsRequest", "ClusterVersion", "MachineSet"]
            assert denied(*DUTIES, account="", as_user=MANAGER) == everything
            assert denied(*DUTIES) == []
            paused = cluster.daemon.command(
                "rollout", "pause", "web", "--kubeconfig", str(cluster.sandbox.control_plane.kubeconfig)
            )
            assert paused.returncode == 2 and "people.example.test" in paused.stderr


@contextmanager
def judging_webhook(folder):
    class Judge(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            verdict = {"allowed": server.allows, "status": {"message": "ask the platform team"}}
            review["response"] = verdict | {"uid": review.pop("request")["uid"]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.crt", folder / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Judge) as server:
        server.socket, server.allows = context.wrap_socket(server.socket, server_side=True), True
        bundle = base64.b64encode((folder / "ca.crt").read_bytes()).decode()
        server.client_config = {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": bundle}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def webhook(name, resource, client_config, **more):
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": [resource]}
    fixed = {"name": f"{name}.example.test", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    webhooks = [fixed | {"rules": [rule], "clientConfig": client_config} | more]
    return {"kind": admission.VALIDATING, "metadata": {"name": name}, "webhooks": webhooks}


def service(namespace, name):
    """No such Service is ever made, so the API server has no address to call."""
    return {"service": {"namespace": namespace, "name": name}}


def add_endpoint(add, namespace, name):
    """With no port."""
    body = {
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "addressType": "FQDN",
        "endpoints": [{"addresses": ["webhook.invalid"], "conditions": {"ready": True}}],
    }
    add(f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices", body)


def test_webhooks_that_are_down_or_that_the_take_over_would_stop(cluster, add):
    stock = service(CAPI_NAMESPACE, "capi-webhook-service")
    elsewhere = {"matchLabels": {"kubernetes.io/metadata.name": "default"}}
    configurations = [
        webhook("stock", "machines", stock),
        webhook("other", "machines", service("default", "other")),
        webhook("lenient", "machines", stock, failurePolicy="Ignore"),
        webhook("unrelated", "deployments", stock),
        webhook("elsewhere", "machines", stock, namespaceSelector=elsewhere),
    ]
    with admission.installed(cluster.kube, configurations):
        assert found(check(cluster, "machines")) == [("WriteRefused", "other"), ("WriteRefused", "stock")]
        add_endpoint(add, CAPI_NAMESPACE, "capi-webhook-service")
        add_endpoint(add, "default", "other")
        assert found(check(cluster, "machines")) == [("WebhookWouldStop", "stock")]
        assert found(check(cluster, "csrs", "repairs", "pools")) == []
        cluster.expects_refusals = True  # this account may not read the namespaces' labels
        assert found(check(cluster, "machines", account="observe"))[1:] == [("WebhookWouldStop", "stock")]


def test_openshifts_own_webhooks_are_found_and_the_fix_works(cluster):
    with admission.installed(cluster.kube, webhooks := strictest_webhooks()):
        findings = check(cluster, *DUTIES)["findings"]
        assert {finding["name"] for finding in findings} == {
            configuration["metadata"]["name"] for configuration in webhooks
        }
        for finding in findings:
            cluster.paste(*commands(finding["fix"]))
        assert found(check(cluster, *DUTIES)) == []


def test_a_conversion_webhook_counts_only_if_what_is_stored_needs_it(cluster, add):
    def can_list():
        try:
            return cluster.kube.list(AWS_CLUSTERS) is not None
        except ApiError:
            return False

    def stores_one():
        with suppress(ApiError):
            return cluster.kube.create(AWS_CLUSTERS, capi_manifests.AWS_CLUSTER)

    name = "awsclusters.infrastructure.cluster.x-k8s.io"
    path, before = f"{CRDS}/{name}", cluster.kube.get(f"{CRDS}/{name}")["spec"]
    (spoken,) = (version for version in before["versions"] if version["name"] == "v1beta2")
    hook = {
        "clientConfig": service(CAPI_NAMESPACE, "capa-webhook-service"),
        "conversionReviewVersions": ["v1"],
    }
    try:
        cluster.kube.patch(path, {"spec": {"conversion": {"strategy": "Webhook", "webhook": hook}}})
        assert found(check(cluster, "machines")) == []
        versions = [spoken | {"storage": False}, spoken | {"name": "v1beta3"}]
        cluster.kube.patch(path, {"spec": {"versions": versions}})
        assert found(check(cluster, account="observe")) == [("APIUnavailable", name)]
        add_endpoint(add, CAPI_NAMESPACE, "capa-webhook-service")
        assert found(check(cluster, account="observe")) == []
        assert found(check(cluster, "machines")) == [("WebhookWouldStop", name)]
        cluster.kube.patch(path, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        until(stores_one, "an AWSCluster to be stored")
        hook["clientConfig"] = capi_manifests.closed_client_config()
        cluster.kube.patch(path, {"spec": {"conversion": {"strategy": "Webhook", "webhook": hook}}})
        until(lambda: not can_list(), "the conversion to fail")
        assert found(check(cluster, account="observe")) == [("APIUnavailable", name)]
    finally:
        cluster.kube.patch(path, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        until(can_list, "the conversion to end")
        cluster.kube.delete(AWS_CLUSTERS)
        versions = [spoken, spoken | {"name": "v1beta3", "storage": False}]
        cluster.kube.patch(path, {"spec": {"versions": versions}})
        cluster.kube.patch(f"{path}/status", {"status": {"storedVersions": ["v1beta2"]}})
        cluster.kube.patch(path, {"spec": {"versions": before["versions"]}})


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
