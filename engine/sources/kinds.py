"""The kinds of Kubernetes object that become facts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from engine.conversion.basics import CAPA, CAPI, MAPI
from engine.sources.views import cluster_api, configs, pools
from engine.sources.views.csrs import csr_view, is_for_a_kubelet
from engine.sources.views.health_checks import health_check_view
from engine.sources.views.infrastructure import infrastructure_view
from engine.sources.views.machine_api import machine_view, set_view
from engine.sources.views.metadata import Raw
from engine.sources.views.nodes import node_view
from statecharts import records as r


class Namespaces(NamedTuple):
    machine_api: str = "openshift-machine-api"
    cluster_api: str = "openshift-cluster-api"


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    api_version: str
    plural: str
    record: Callable[..., r.ObjectSeen]
    view: Callable[[Raw], Any]
    namespaced: bool = False
    keeps_raw: bool = False  # for those that we publish to, or read more of than their view
    only: str = ""  # the one object of interest
    home: str = ""  # its namespace, if that is not the Machines'
    written: str = ""  # its `kind` in a manifest, if that is not `name`
    part: str = ""  # what it belongs to, where a cluster has all of several kinds or none
    matters: Callable[[Raw], bool] = lambda raw: True

    @property
    def manifest_kind(self) -> str:
        return self.written or self.name

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def query(self) -> dict[str, str]:
        return {"fieldSelector": f"metadata.name={self.only}"} if self.only else {}

    def fact(self, raw: Raw) -> r.ObjectSeen:
        view = self.view(raw)
        return self.record(entity=view.uid, view=view)

    def namespace(self, namespaces: Namespaces) -> str:
        is_capi = self.group.endswith("cluster.x-k8s.io")
        return self.home or (namespaces.cluster_api if is_capi else namespaces.machine_api)

    def path(self, namespaces: Namespaces, name: str = "") -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = f"/namespaces/{self.namespace(namespaces)}" if self.namespaced else ""
        return f"{root}/{self.api_version}{scope}/{self.plural}" + (f"/{name}" if name else "")


MACHINES = Kind("Machine", MAPI, "machines", r.MachineSeen, machine_view, namespaced=True, keeps_raw=True)
SETS = Kind("MachineSet", MAPI, "machinesets", r.SetSeen, set_view, namespaced=True, keeps_raw=True)
NODES = Kind("Node", "v1", "nodes", r.NodeSeen, node_view)
INFRASTRUCTURE = Kind(
    "Infrastructure",
    "config.openshift.io/v1",
    "infrastructures",
    r.InfrastructureSeen,
    infrastructure_view,
    keeps_raw=True,
    only="cluster",
)
HEALTH_CHECKS = Kind(
    "MachineHealthCheck",
    MAPI,
    "machinehealthchecks",
    r.HealthCheckSeen,
    health_check_view,
    namespaced=True,
    keeps_raw=True,
)
CSRS = Kind(
    "CertificateSigningRequest",
    "certificates.k8s.io/v1",
    "certificatesigningrequests",
    r.CsrSeen,
    csr_view,
    matters=is_for_a_kubelet,
)
CLUSTER_VERSION = Kind(
    "ClusterVersion",
    "config.openshift.io/v1",
    "clusterversions",
    r.ConfigSeen,
    configs.cluster_version_view,
    only="version",
)
MACHINE_CONFIGURATION = Kind(
    "MachineConfiguration",
    "operator.openshift.io/v1",
    "machineconfigurations",
    r.ConfigSeen,
    configs.machine_configuration_view,
    only="cluster",
)


MCO = "machineconfiguration.openshift.io/v1"
POOLS = Kind("MachineConfigPool", MCO, "machineconfigpools", r.PoolSeen, pools.pool_view, keeps_raw=True)
OS_CONFIGS = Kind(
    "MachineOSConfig", MCO, "machineosconfigs", r.ConfigSeen, pools.os_config_view, part="layered pools"
)
OS_BUILDS = Kind(
    "MachineOSBuild", MCO, "machineosbuilds", r.ConfigSeen, pools.os_build_view, part="layered pools"
)


def _capi(name: str, version: str, record: Callable[..., r.ObjectSeen], view: Callable[[Raw], Any]) -> Kind:
    written = name.removeprefix("Capi")
    part = f"Cluster API ({CAPI}, {CAPA})"
    return Kind(name, version, f"{written.lower()}s", record, view, True, True, written=written, part=part)


CAPI_MACHINES = _capi("CapiMachine", CAPI, r.MachineSeen, cluster_api.machine_view)
CAPI_SETS = _capi("CapiMachineSet", CAPI, r.SetSeen, cluster_api.set_view)
CAPI_CLUSTERS = _capi("CapiCluster", CAPI, r.ConfigSeen, cluster_api.cluster_view)
AWS_MACHINES = _capi("AWSMachine", CAPA, r.InfraSeen, cluster_api.aws_machine_view)
TEMPLATES = _capi("AWSMachineTemplate", CAPA, r.InfraSeen, cluster_api.template_view)
AWS_CLUSTERS = _capi("AWSCluster", CAPA, r.ConfigSeen, cluster_api.aws_cluster_view)


class Family(NamedTuple):
    """The kinds that make up a Machine, or a set."""

    mapi: Kind
    capi: Kind
    infra: Kind


FAMILIES = {
    "Machine": Family(MACHINES, CAPI_MACHINES, AWS_MACHINES),
    "MachineSet": Family(SETS, CAPI_SETS, TEMPLATES),
}


def _config_map(name: str, view: Callable[[Raw], Any], home: str, only: str) -> Kind:
    return Kind(name, "v1", "configmaps", r.ConfigSeen, view, True, only=only, home=home, written="ConfigMap")


BOOT_IMAGES = _config_map(
    "BootImages", configs.boot_images_view, "openshift-machine-config-operator", "coreos-bootimages"
)
APPROVER_CONFIG = _config_map(
    "ApproverConfig",
    configs.approver_config_view,
    "openshift-cluster-machine-approver",
    "machine-approver-config",
)
BRAKES = _config_map("Brakes", configs.brakes_view, "", "machinelog")
KINDS = (
    BRAKES,
    INFRASTRUCTURE,
    CLUSTER_VERSION,
    MACHINE_CONFIGURATION,
    BOOT_IMAGES,
    APPROVER_CONFIG,
    HEALTH_CHECKS,
    CSRS,
    OS_CONFIGS,
    OS_BUILDS,
    POOLS,
    NODES,
    SETS,
    MACHINES,
    CAPI_CLUSTERS,
    AWS_CLUSTERS,
    TEMPLATES,
    AWS_MACHINES,
    CAPI_SETS,
    CAPI_MACHINES,
)
