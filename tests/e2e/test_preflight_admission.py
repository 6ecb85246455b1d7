"""`machinelog preflight` finds the webhooks and admission policies that would be in the way."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from engine.sandbox import capi_manifests
from engine.sandbox.kube import (
    AWS_CLUSTERS,
    CAPI_NAMESPACE,
    CRDS,
    ApiError,
)
from engine.sandbox.waiting import until
from statecharts.model.effects import DUTIES
from tests.e2e.driver import commands
from tests.e2e.preflight import MANAGER, check, found, not_checked, run_a_mirrored_machine
from tests.sandbox import admission
from tests.sandbox.admission import strictest_policies, strictest_webhooks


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
