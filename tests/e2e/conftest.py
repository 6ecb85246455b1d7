import pytest

from engine.sandbox import manifests
from engine.sandbox.cluster import Sandbox
from engine.sandbox.kube import CRDS
from engine.sandbox.waiting import until
from tests.crds import strictest_crds
from tests.e2e.driver import Driver
from tests.places import ROOT

OPERATORS = [
    ("monitoring.coreos.com/v1", "ServiceMonitor"),
    ("monitoring.coreos.com/v1", "PrometheusRule"),
    ("cloudcredential.openshift.io/v1", "CredentialsRequest"),
]


def pytest_itemcollected(item):
    item.add_marker("servers")


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox"), strictest_crds()) as sandbox:
        deploy(sandbox)
        yield sandbox


def deploy(sandbox):
    """Every test's daemon runs under an overlay's service account, so that a missing permission fails it."""
    sandbox.kube.create("/api/v1/namespaces", {"metadata": {"name": "openshift-cloud-credential-operator"}})
    for version, kind in OPERATORS:
        sandbox.kube.create(CRDS, manifests.loose_crd(version, kind, "Namespaced"))
        until(lambda version=version, kind=kind: kind in str(sandbox.kube.get(f"/apis/{version}")), kind)
    sandbox.accounts = {}
    for overlay in ("observe", "manage"):
        done = sandbox.run_kubectl(
            "apply", "--validate=strict", "--warnings-as-errors", "-k", f"{ROOT}/deploy/overlays/{overlay}"
        )
        assert done.returncode == 0, done.stderr
        sandbox.accounts[overlay] = str(
            sandbox.control_plane.kubeconfig_of("machinelog", f"machinelog-{overlay}")
        )


@pytest.fixture
def cluster(sandbox, tmp_path):
    driver = Driver(sandbox, tmp_path)
    try:
        yield driver
        driver.check_every_run()
    finally:
        driver.clear_up()
