import pytest

from engine.sandbox.cluster import Sandbox, own_crds
from tests.e2e.driver import Driver
from tests.places import SHARED

UPSTREAM = {
    "machines": "machine.openshift.io_machines",
    "machinesets": "machine.openshift.io_machinesets",
    "machinehealthchecks": "machine.openshift.io_machinehealthchecks",
    "machineconfigpools": "machineconfiguration.openshift.io_machineconfigpools",
    "infrastructures": "config.openshift.io_infrastructures",
}


def pytest_itemcollected(item):
    item.add_marker("servers")


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    """On the upstream CRDs where they are at hand, since those prune and validate. The demos run on ours."""
    pairs = [(SHARED / "crds" / f"{UPSTREAM.get(own.stem)}.yaml", own) for own in own_crds()]
    crds = [upstream if upstream.exists() else own for upstream, own in pairs]
    crds += sorted((SHARED / "crds").glob("*cluster.x-k8s.io_*.yaml"))
    with Sandbox(tmp_path_factory.mktemp("sandbox"), crds) as sandbox:
        yield sandbox


@pytest.fixture
def cluster(sandbox, tmp_path):
    driver = Driver(sandbox, tmp_path)
    try:
        yield driver
        driver.check_every_run()
    finally:
        driver.clear_up()
