"""The kinds of Kubernetes object that become facts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from engine.sources.views.infrastructure import infrastructure_view
from engine.sources.views.machine_api import machine_view, set_view
from engine.sources.views.metadata import Raw
from engine.sources.views.nodes import node_view
from statecharts import records as r


@dataclass(frozen=True)
class Kind:
    name: str
    api_version: str
    plural: str
    record: Callable[..., r.ObjectSeen]
    view: Callable[[Raw], Any]
    namespaced: bool = False
    keeps_raw: bool = False  # for those that we publish to, or read more of than their view
    only: str = ""  # the one object of interest

    def fact(self, raw: Raw) -> r.ObjectSeen:
        view = self.view(raw)
        return self.record(entity=view.uid, view=view)

    def path(self, namespace: str, name: str = "") -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = f"/namespaces/{namespace}" if self.namespaced else ""
        return f"{root}/{self.api_version}{scope}/{self.plural}" + (f"/{name}" if name else "")


MAPI = "machine.openshift.io/v1beta1"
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
KINDS = (INFRASTRUCTURE, NODES, SETS, MACHINES)
