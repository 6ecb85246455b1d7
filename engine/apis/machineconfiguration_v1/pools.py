"""Views of MachineConfigPools, and of the objects that make one layered."""

from typing import Literal

from engine.apis.kind import Kind
from engine.apis.machineconfiguration_v1.status import count_changes
from engine.apis.meta import Raw, Unreadable, Wire, WireCondition, WireSelector, read, reader
from statecharts.model.configs import OsBuildView, OsConfigView
from statecharts.model.records import PoolSeen
from statecharts.model.views import Counts, PoolView

BUILD_STATES: tuple[Literal["Failed", "Succeeded", "Building", "Prepared"], ...] = (
    "Failed",
    "Succeeded",
    "Building",
    "Prepared",
)


class Named(Wire, frozen=True):
    name: str = ""


class PoolSpec(Wire, frozen=True):
    node_selector: WireSelector | None = None
    configuration: Named = Named()
    paused: bool = False
    max_unavailable: int | str = ""


class Status(Wire, frozen=True):
    configuration: Named = Named()
    conditions: tuple[WireCondition, ...] = ()
    current_image_pull_spec: str = ""

    @property
    def holding(self) -> list[str]:
        return sorted(each.type for each in self.conditions if each.status == "True")


class LayerSpec(Wire, frozen=True):
    machine_config_pool: Named = Named()
    machine_config: Named = Named()
    machine_o_s_config: Named = Named()


def _pool(raw: Raw) -> Raw:
    spec, status = read(raw.get("spec"), PoolSpec, "spec"), read(raw.get("status"), Status, "status")
    for number, each in enumerate(spec.node_selector.match_expressions if spec.node_selector else ()):
        if bool(each.values) != (each.operator in ("In", "NotIn")):
            raise Unreadable(f"spec.nodeSelector.matchExpressions[{number}].values: do not fit the operator")
    is_counted = any(key.lower().endswith("machinecount") for key in raw.get("status") or ())
    return {
        "selector": spec.node_selector and spec.node_selector.view(),
        "target": spec.configuration.name,
        "paused": spec.paused,
        "recorded": read(raw["status"], Counts, "status") if is_counted else None,
        "max_unavailable": str(spec.max_unavailable)[:20],
        "updating_since": next(
            (
                each.view().since
                for each in status.conditions
                if (each.type, each.status) == ("Updating", "True")
            ),
            None,
        ),
        "configuration": status.configuration.name,
        "degraded_conditions": tuple(each for each in status.holding if each.endswith("Degraded")),
    }


def _os_config(raw: Raw) -> Raw:
    spec, status = read(raw.get("spec"), LayerSpec, "spec"), read(raw.get("status"), Status, "status")
    return {"pool": spec.machine_config_pool.name, "image": status.current_image_pull_spec}


def _os_build(raw: Raw) -> Raw:
    spec, status = read(raw.get("spec"), LayerSpec, "spec"), read(raw.get("status"), Status, "status")
    state = next((each for each in BUILD_STATES if each in status.holding), "")
    return {"config": spec.machine_o_s_config.name, "target": spec.machine_config.name, "state": state}


pool_view = reader(PoolView, _pool)
os_config_view = reader(OsConfigView, _os_config)
os_build_view = reader(OsBuildView, _os_build)


MCO = "machineconfiguration.openshift.io/v1"
POOLS = Kind(
    "MachineConfigPool",
    MCO,
    "machineconfigpools",
    pool_view,
    PoolSeen,
    keeps_raw=True,
    status_patch=count_changes,
)
OS_CONFIGS = Kind("MachineOSConfig", MCO, "machineosconfigs", os_config_view, part="layered pools")
OS_BUILDS = Kind("MachineOSBuild", MCO, "machineosbuilds", os_build_view, part="layered pools")
