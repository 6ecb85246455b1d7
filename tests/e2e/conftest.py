import pytest
import yaml

from engine.sandbox.cluster import Sandbox
from tests.crds import strictest_crds
from tests.e2e import overlays
from engine.sandbox.kube import CRDS
from engine.sandbox.waiting import until
from tests.crds import strictest_capi_crds, strictest_crds
from tests.e2e.driver import Driver
from tests.places import ROOT


def pytest_itemcollected(item):
    item.add_marker("servers")


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox"), strictest_crds()) as sandbox:
        deploy(sandbox)
        yield sandbox


def deploy(sandbox):
    """Every test's daemon runs under an overlay's service account, so that a missing permission fails it."""
    overlays.install_operator_kinds(sandbox.kube)
    # Applying one overlay takes away the permissions of another, so the roles of `assist` are renamed.
    rbac = [
        each for each in overlays.objects("assist") if each["kind"].endswith(("Role", "Binding", "Account"))
    ]
    renamed = sandbox.folder / "assist.yaml"
    renamed.write_text(yaml.safe_dump_all(rbac).replace("machinelog-manage", "machinelog-assist"))
    for source in (["-k", f"{ROOT}/deploy/overlays/manage"], ["-f", str(renamed)]):
        done = sandbox.run_kubectl("apply", "--validate=strict", "--warnings-as-errors", *source)
        assert done.returncode == 0, done.stderr
    sandbox.accounts = {
        name: str(sandbox.control_plane.kubeconfig_of("machinelog", f"machinelog-{name}"))
        for name in overlays.NAMES
    }


@pytest.fixture
def cluster(sandbox, tmp_path):
    driver = Driver(sandbox, tmp_path)
    try:
        yield driver
        driver.check_every_run()
    finally:
        driver.clear_up()


@pytest.fixture
def v1beta1(sandbox):
    """The Cluster API as up to OpenShift 4.20. Name it before `cluster`, so that it is undone after it."""
    sandbox.replace_capi_crds("v1beta1", strictest_capi_crds("v1beta1"))
    yield
    sandbox.replace_capi_crds("v1beta2", strictest_capi_crds("v1beta2"))


@pytest.fixture(params=["v1beta1", "v1beta2"])
def each_capi(request):
    if request.param == "v1beta1":
        request.getfixturevalue("v1beta1")
    return request.param
