"""The commands of docs/deploying.md, on a control plane that makes Pods and deletes namespaces."""

import configparser
import json
from base64 import b64decode
from types import SimpleNamespace

import pytest

from engine.sandbox import manifests
from engine.sandbox.control_plane import ControlPlane
from engine.sandbox.kube import CAPI_NAMESPACE, CLUSTER_VERSIONS, CRDS, NAMESPACE
from engine.sandbox.programs import control_plane_programs
from engine.sandbox.waiting import until
from tests.e2e import overlays
from tests.e2e.driver import name_of
from tests.e2e.manual import Terminal, block
from tests.e2e.operators import VERSION, Operators
from tests.sandbox import admission
from tests.sandbox.admission import strictest_policies, strictest_webhooks
from tests.sandbox.objects import LEASES

OURS = "/api/v1/namespaces/machinelog"
SINGLE, THREE = "deploy/overlays/single-pod", "deploy/overlays"
INSTALL, ASSIST = block("Installing"), block("Installing", 2)
STOP_MACHINE_API = block("Stopping the Machine API's controllers")
STOP_CLUSTER_API = {
    release: block("Stopping the Cluster API's controllers", number)
    for number, release in enumerate(["4.21", "4.22"])
}
LET_IN, MANAGE = block("Letting machinelog write Cluster API objects"), block("Applying `manage`")
HAND_BACK, UNINSTALL = block("Returning control to the stock controllers"), block("Uninstalling")
FOREIGN = {"group": "apps", "kind": "Deployment", "namespace": NAMESPACE, "name": "other", "unmanaged": True}


@pytest.fixture(scope="module")
def openshift(tmp_path_factory):
    folder, programs = tmp_path_factory.mktemp("manual"), control_plane_programs(print)
    plane = ControlPlane(folder, programs)
    try:
        plane.start_etcd()
        plane.start_api_server()
        plane.kube.create(CRDS, manifests.loose_crd("config.openshift.io/v1", "ClusterVersion"))
        overlays.install_operator_kinds(plane.kube)
        for name in (NAMESPACE, CAPI_NAMESPACE, f"{CAPI_NAMESPACE}-operator"):
            plane.kube.create("/api/v1/namespaces", {"metadata": {"name": name}})
        plane.kube.create(CLUSTER_VERSIONS, manifests.cluster_version("4.21.0") | {"spec": {"channel": "a"}})
        plane.start_controller_manager(
            "deployment,replicaset,statefulset,namespace,garbagecollector,pvc-protection"
        )
        terminal = Terminal(folder, programs / "kubectl", plane.kubeconfig)
        yield SimpleNamespace(kube=plane.kube, paste=terminal.paste, attempt=terminal.attempt)
    finally:
        plane.stop()


def permissions(kube, account):
    """What the API server lets it do in the Machine API's namespace, beyond what anyone may."""

    def of(name):
        path, user = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", f"system:serviceaccount:{name}"
        rules = kube.create(path, {"spec": {"namespace": NAMESPACE}}, user)["status"]["resourceRules"]
        return {
            (verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]
        }

    return of(f"machinelog:machinelog-{account}") - of("default:nobody")


def until_only(kube, *accounts):
    def holders():
        return {overlay for overlay in overlays.NAMES if permissions(kube, overlay)}

    until(lambda: holders() == set(accounts), f"only {accounts} to have permissions")


def until_pods(kube, *accounts):
    def running():
        pods = kube.list(f"{OURS}/pods?labelSelector=app%3Dmachinelog")
        return [pod["spec"]["serviceAccountName"].removeprefix("machinelog-") for pod in pods]

    until(lambda: running() == list(accounts), f"Pods of {accounts}")


def volumes(kube):
    return {name_of(claim): claim["metadata"]["uid"] for claim in kube.list(f"{OURS}/persistentvolumeclaims")}


def uninstall(openshift):
    kinds = (
        "namespaces,clusterroles,clusterrolebindings,roles,rolebindings,leases,configmaps,credentialsrequests"
    )
    listing = f"oc get {kinds} --all-namespaces -o name"
    openshift.kube.create(LEASES, {"metadata": {"name": "machinelog-leader"}})
    assert "machinelog" in openshift.paste(listing)
    openshift.paste(UNINSTALL)
    assert "machinelog" not in openshift.paste(listing)
    until_only(openshift.kube)


def test_one_pod_is_installed_given_duties_and_removed(openshift):
    kube, arn = openshift.kube, "arn:aws:iam::123456789012:role/machinelog"
    openshift.paste(INSTALL, block("AWS credentials"), ROLE_ARN=arn)
    until_pods(kube, "observe")
    until_only(kube, "observe")
    assert {verb for verb, _ in permissions(kube, "observe")} == {"get", "list", "watch"}
    (pod,), claims = kube.list(f"{OURS}/pods"), volumes(kube)
    assert list(claims) == ["log"] and not pod["spec"].get("priority")

    (container,) = pod["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    env = {variable["name"]: variable["value"] for variable in container["env"]}
    sources = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    secret = kube.get(f"{OURS}/secrets/{sources['aws']['secret']['secretName']}")
    config = configparser.ConfigParser()
    config.read_string(
        b64decode(secret["data"][env["AWS_CONFIG_FILE"].removeprefix(f"{mounts['aws']}/")]).decode()
    )
    token = sources["sts-token"]["projected"]["sources"][0]["serviceAccountToken"]["path"]
    assert dict(config["default"]) == {
        "role_arn": arn,
        "web_identity_token_file": f"{mounts['sts-token']}/{token}",
    }
    assert env["MACHINELOG_DATA_DIR"].startswith(f"{mounts['log']}/")

    openshift.paste(MANAGE, OVERLAYS=SINGLE)
    until_only(kube, "observe", "manage")
    managing = permissions(kube, "manage")
    openshift.paste(ASSIST, OVERLAYS=SINGLE)
    until_pods(kube, "assist")
    until_only(kube, "observe", "assist")
    assisting = permissions(kube, "assist")
    assert ("approve", "signers") in assisting and assisting < managing
    assert {("delete", "nodes"), ("create", "pods/eviction")} <= managing - assisting
    openshift.paste(INSTALL)
    until_only(kube, "observe")
    assert volumes(kube) == claims

    openshift.paste(block("Three NATS servers"))
    until(lambda: len(kube.list(f"{OURS}/pods")) == 5, "two daemons and three servers")
    claims = volumes(kube)
    openshift.paste(block("Replacing a volume"), POD="nats-1")
    until(lambda: volumes(kube).get("data-nats-1") not in (None, claims["data-nats-1"]), "a new volume")
    assert {name for name, uid in volumes(kube).items() if uid != claims[name]} == {"data-nats-1"}
    uninstall(openshift)


def test_the_first_releases_installation_keeps_its_volumes_and_leaves_no_permission(openshift, tmp_path):
    kube, old = openshift.kube, overlays.check_out("17cc217", tmp_path) / "deploy" / "overlays"

    def install_as_released(*names):
        openshift.paste(*(f"oc apply -k {old / name}" for name in names))
        until_only(kube, "observe", "manage")
        assert {("delete", "nodes"), ("get", "secrets")} <= permissions(kube, "manage")

    install_as_released("manage", "observe")
    until(lambda: {f"data-nats-{number}" for number in range(3)} <= volumes(kube).keys(), "three volumes")
    claims = volumes(kube)
    assert "openshift.io/cluster-monitoring" in kube.get(OURS)["metadata"]["labels"]
    openshift.paste(block("Moving the CredentialsRequest", page="../CHANGELOG.md"))
    upgrade = block("Upgrading from the first release", page="../CHANGELOG.md")
    openshift.paste(HAND_BACK, upgrade, OVERLAYS=THREE)
    requests = kube.list("/apis/cloudcredential.openshift.io/v1/credentialsrequests")
    assert [request["metadata"]["namespace"] for request in requests] == ["machinelog"]
    until_only(kube, "observe")
    assert volumes(kube) == claims
    assert "openshift.io/cluster-monitoring" not in kube.get(OURS)["metadata"]["labels"]
    assert kube.list("/apis/rbac.authorization.k8s.io/v1/namespaces/machinelog/rolebindings") == []

    install_as_released("manage")
    uninstall(openshift)


@pytest.mark.parametrize(("release", "overrides"), [("4.21", None), ("4.22", [FOREIGN])])
def test_the_take_over_holds_against_the_operators_and_the_hand_back_undoes_it(openshift, release, overrides):
    kube, webhooks, policies = openshift.kube, strictest_webhooks(), strictest_policies()
    kube.patch(VERSION, {"spec": {"overrides": overrides}})

    def configurations():
        return kube.list(admission.PATHS[admission.MUTATING]) + kube.list(
            admission.PATHS[admission.VALIDATING]
        )

    def rules():
        return [policy["spec"] for policy in kube.list(admission.PATHS[admission.POLICY])]

    for policy in policies:
        if policy["kind"] == admission.POLICY and not kube.get(
            f"{admission.PATHS[admission.POLICY]}/{name_of(policy)}"
        ):
            kube.create(admission.PATHS[admission.POLICY], policy)
    before = rules()
    with Operators(kube, release, webhooks) as operators:
        until(lambda: operators.running() == operators.all and len(configurations()) == 4, "the stock parts")
        (wrong,) = (commands for name, commands in STOP_CLUSTER_API.items() if name != release)
        assert "NotFound" in openshift.attempt(STOP_MACHINE_API, wrong).stderr
        assert {namespace for namespace, _ in operators.all - operators.scaled_up()} == {NAMESPACE}

        openshift.paste(STOP_MACHINE_API, STOP_CLUSTER_API[release], LET_IN, MANAGE, OVERLAYS=SINGLE)
        assert operators.running() == operators.scaled_up() == set() and configurations() == []
        stored = kube.get(VERSION)["spec"]["overrides"]
        assert len(stored) == len(set(map(json.dumps, stored))) and (FOREIGN in stored) == bool(overrides)
        assert sum("machinelog-manage" in str(spec) for spec in rules()) == 2
        until_only(kube, "observe", "manage")

        openshift.paste(HAND_BACK, OVERLAYS=SINGLE)
        until(lambda: operators.running() == operators.all and len(configurations()) == 4, "them to return")
    assert kube.get(VERSION)["spec"] == {"channel": "a", "overrides": overrides or []}
    assert rules() == before
    until_only(kube, "observe")
