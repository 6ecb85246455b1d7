"""The machine config operator's MachineConfiguration."""

from typing import Literal

from engine.apis.kind import Kind
from engine.apis.meta import Metadata, Raw, Wire, read, reader
from statecharts.model.configs import MachineConfigurationView
from statecharts.model.selectors import Selector


class Partial(Wire, frozen=True):
    machine_resource_selector: Selector = Selector()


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


@reader(MachineConfigurationView)
def machine_configuration_view(raw: Raw, meta: Metadata) -> MachineConfigurationView:
    """The status shows a release's default too, but may lag behind the spec."""
    wanted = read(raw.get("spec"), OperatorPart, "spec").managed_boot_images
    shown = read(raw.get("status"), OperatorPart, "status").managed_boot_images_status
    for manager in wanted.machine_managers + shown.machine_managers:
        if (manager.resource, manager.api_group) == ("machinesets", "machine.openshift.io"):
            selector = manager.selection.partial.machine_resource_selector
            return MachineConfigurationView(**meta.identity(), mode=manager.selection.mode, selector=selector)
    return MachineConfigurationView(**meta.identity())


MACHINE_CONFIGURATION = Kind(
    "MachineConfiguration", "operator.openshift.io/v1", machine_configuration_view, only="cluster"
)
