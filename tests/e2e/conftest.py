from contextlib import ExitStack

import pytest
import yaml

from engine.sandbox.kube import ApiError
from engine.sandbox.waiting import until
from tests.e2e import overlays
from tests.e2e.driver import Driver
from tests.places import ROOT
from tests.sandbox.cluster import SharedSandbox
from tests.sandbox.crds import strictest_capi_crds, strictest_crds
from tests.sandbox.objects import EVENTS


def pytest_itemcollected(item):
    item.add_marker("servers")


def capi_crds(version):
    """While a conversion webhook is down, the API server's cache retries without a pause, and takes a core.

    So only test_capi_upgrade.py has such a webhook. Elsewhere the driver checks that none would be needed.
    """
    unconverted = {"conversion": {"strategy": "None"}}
    return [crd | {"spec": crd["spec"] | unconverted} for crd in strictest_capi_crds(version)]


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    with SharedSandbox(
        tmp_path_factory.mktemp("sandbox"), [*strictest_crds(), *capi_crds("v1beta2")]
    ) as sandbox:
        sandbox.installed_capi = "v1beta2"
        deploy(sandbox)
        yield sandbox


def deploy(sandbox):
    """Every test's daemon runs under an overlay's service account, so that a missing permission fails it."""
    overlays.install_operator_kinds(sandbox.kube)
    # Applying one overlay takes away the permissions of another, so the roles of `assist` are renamed.
    rbac = [
        manifest
        for manifest in overlays.objects("assist")
        if manifest["kind"].endswith(("Role", "Binding", "Account"))
    ]
    renamed = sandbox.folder / "assist.yaml"
    renamed.write_text(yaml.safe_dump_all(rbac).replace("machinelog-manage", "machinelog-assist"))
    for source in (["-k", f"{ROOT}/deploy/overlays/manage"], ["-f", str(renamed)]):
        done = sandbox.run_kubectl("apply", "--validate=strict", "--warnings-as-errors", *source)
        assert done.returncode == 0, done.stderr
    # Their pods would land on the tests' Nodes.
    for plural in ("deployments", "statefulsets"):
        sandbox.kube.delete(f"/apis/apps/v1/namespaces/machinelog/{plural}")
    sandbox.accounts = {
        name: str(sandbox.control_plane.kubeconfig_of("machinelog", f"machinelog-{name}"))
        for name in overlays.NAMES
    }


@pytest.fixture
def capi_version():
    """As from OpenShift 4.21. A test chooses another by a parameter of this name."""
    return "v1beta2"


def serve_capi(sandbox, version):
    sandbox.replace_capi_crds(version, capi_crds(version))
    sandbox.installed_capi = version
    owner = {"apiVersion": f"cluster.x-k8s.io/{version}", "kind": "MachineSet", "name": "a", "uid": "a"}
    probe = {"metadata": {"name": "probe", "ownerReferences": [owner | {"blockOwnerDeletion": True}]}}

    def takes_it_as_an_owner():
        """The API server's admission plugins learn of a new version only every 30 s."""
        try:
            sandbox.kube.create(
                f"{EVENTS}?dryRun=All", probe, "system:serviceaccount:machinelog:machinelog-manage"
            )
        except ApiError as error:
            return "RESTMapping" not in str(error)
        return True

    until(takes_it_as_an_owner, f"{version} to be known", timeout=90)


@pytest.fixture
def cluster(sandbox, capi_version, tmp_path):
    if sandbox.installed_capi != capi_version:
        serve_capi(sandbox, capi_version)
    driver = Driver(sandbox, tmp_path)
    try:
        yield driver
        driver.check_every_run()
    finally:
        driver.clear_up()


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
