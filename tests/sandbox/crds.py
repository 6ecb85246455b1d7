"""The upstream CRDs where they are at hand, since those prune and validate. The demos run on ours."""

from functools import cache

import yaml

from engine.sandbox import capi_manifests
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
    return [*crds, *sorted((SHARED / "crds").glob("infrastructure.cluster.*.yaml")), *strictest_capi_crds()]


@cache
def strictest_capi_crds(version="v1beta2"):
    """Those of OpenShift 4.20 for v1beta1. For v1beta2 those of 4.21, with their conversion webhook down."""
    old, new = (SHARED / "crds").glob("cluster.*.yaml"), SHARED.glob("openshift-4.21/cluster-api-crds.yaml")
    documents = (
        yaml.load_all(path.read_text(), yaml.CSafeLoader) for path in (old if version == "v1beta1" else new)
    )
    found = [crd for file in documents for crd in file if crd and crd["spec"]["group"] == "cluster.x-k8s.io"]
    if version == "v1beta2":
        for crd in found:
            crd["spec"]["conversion"]["webhook"]["clientConfig"] = capi_manifests.closed_client_config()
    return found or capi_manifests.core_crds(version)
