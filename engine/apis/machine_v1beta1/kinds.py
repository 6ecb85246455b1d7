"""The Machine API's kinds. Whether an object can be mirrored is for the Cluster API's version to say."""

from functools import partial

from engine.apis.kind import Kind
from engine.apis.machine_v1beta1 import status
from engine.apis.machine_v1beta1.health_checks import health_check_view
from engine.apis.machine_v1beta1.machines import MAPI, Obstacles, read_machine, read_set, shared_fields
from engine.apis.meta import reader
from statecharts.model.records import HealthCheckSeen, MachineSeen, SetSeen
from statecharts.model.views import MachineView, SetView

_kind = partial(Kind, namespaced=True, keeps_raw=True)

HEALTH_CHECKS = _kind(
    "MachineHealthCheck", MAPI, health_check_view, HealthCheckSeen, status_patch=status.check_status_changes
)


def machines(obstacles: Obstacles) -> Kind:
    view = reader(MachineView, shared_fields)(partial(read_machine, obstacles=obstacles))
    return _kind("Machine", MAPI, view, MachineSeen, status.machine_changes, status.machine_status_changes)


def machine_sets(obstacles: Obstacles) -> Kind:
    view = reader(SetView, shared_fields)(partial(read_set, obstacles=obstacles))
    return _kind("MachineSet", MAPI, view, SetSeen, status.set_changes, status.set_status_changes)
