"""The machine config operator's MachineConfiguration."""

from typing import Literal

from engine.apis.kind import Kind
from engine.apis.meta import Raw, Wire, WireSelector, read, reader
from statecharts.model.configs import (
    MachineConfigurationView,
)


class Partial(Wire, frozen=True):
    machine_resource_selector: WireSelector = WireSelector()


class Selection(Wire, frozen=True):
    mode: Literal["All", "Partial", "None"] = "None"
    partial: Partial = Partial()


class Manager(Wire, frozen=True):
    resource: str = ""
    api_group: str = ""
    selection: Selection = Selection()


class Managed(Wire, frozen=True):
    machine_managers: tuple[Manager, ...] = ()


class OperatorPart(Wire, frozen=True):
    managed_boot_images: Managed = Managed()
    managed_boot_images_status: Managed = Managed()


def _machine_configuration(raw: Raw) -> Raw:
    """The status shows a release's default too, but may lag behind the spec."""
    spec, status = (read(raw.get(part), OperatorPart, part) for part in ("spec", "status"))
    for each in (
        spec.managed_boot_images.machine_managers + status.managed_boot_images_status.machine_managers
    ):
        if (each.resource, each.api_group) == ("machinesets", "machine.openshift.io"):
            selector = each.selection.partial.machine_resource_selector.view()
            return {"mode": each.selection.mode, "selector": selector}
    return {}


machine_configuration_view = reader(MachineConfigurationView, _machine_configuration)


MACHINE_CONFIGURATION = Kind(
    "MachineConfiguration",
    "operator.openshift.io/v1",
    "machineconfigurations",
    machine_configuration_view,
    only="cluster",
)
