"""The upstream CRDs where they are at hand, since those prune and validate. The demos run on ours."""

from engine.sandbox.cluster import own_crds
from tests.places import SHARED

UPSTREAM = {
    "machines": "machine.openshift.io_machines",
    "machinesets": "machine.openshift.io_machinesets",
    "machinehealthchecks": "machine.openshift.io_machinehealthchecks",
    "machineconfigpools": "machineconfiguration.openshift.io_machineconfigpools",
    "infrastructures": "config.openshift.io_infrastructures",
}


def strictest_crds():
    pairs = [(SHARED / "crds" / f"{UPSTREAM.get(own.stem)}.yaml", own) for own in own_crds()]
    crds = [upstream if upstream.exists() else own for upstream, own in pairs]
    return crds + sorted((SHARED / "crds").glob("*cluster.x-k8s.io_*.yaml"))
