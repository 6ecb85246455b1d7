"""The Machine API's kinds. Whether an object can be mirrored is for the Cluster API's version to say."""

from functools import partial

from engine.apis.kind import Kind
from engine.apis.machine_v1beta1 import status
from engine.apis.machine_v1beta1.health_checks import health_check_view
from engine.apis.machine_v1beta1.machines import MAPI, ConversionCheck, machine_view, set_view
from statecharts.model.records import HealthCheckSeen, MachineSeen, SetSeen

_kind = partial(Kind, namespaced=True, keeps_raw=True)

HEALTH_CHECKS = _kind(
    "MachineHealthCheck",
    MAPI,
    "machinehealthchecks",
    health_check_view,
    HealthCheckSeen,
    status_patch=status.check_status_changes,
)


def machines(check: ConversionCheck) -> Kind:
    view = partial(machine_view, check=check)
    return _kind(
        "Machine",
        MAPI,
        "machines",
        view,
        MachineSeen,
        patch=status.machine_changes,
        status_patch=status.machine_status_changes,
    )


def machine_sets(check: ConversionCheck) -> Kind:
    view = partial(set_view, check=check)
    return _kind(
        "MachineSet",
        MAPI,
        "machinesets",
        view,
        SetSeen,
        patch=status.set_changes,
        status_patch=status.set_status_changes,
    )
