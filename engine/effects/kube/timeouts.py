"""The Cluster API's timeouts for a drain and for volumes. Their starts are kept in the Machine's status."""

from datetime import datetime, timedelta

from engine import clock
from engine.apis.kinds import CAPI_MACHINES
from engine.effects.context import Context, DrainProgress
from engine.effects.preconditions import deleting_machine
from statecharts.model.views import MachineView, Ref


async def drain_has_timed_out(context: Context, view: MachineView, progress: DrainProgress) -> bool:
    if view.api != "ClusterAPI":
        return False
    start = view.drain_started or await _start(context, view, "nodeDrainStartTime", progress)
    return _has_passed(start, view.drain_timeout)


async def detach_has_timed_out(context: Context, view: MachineView, progress: DrainProgress) -> bool:
    start = view.detach_started or await _start(context, view, "waitForNodeVolumeDetachStartTime", progress)
    return _has_passed(start, view.detach_timeout)


async def _start(context: Context, view: MachineView, field: str, progress: DrainProgress) -> datetime:
    """Written even without a timeout, since one may be set later. An old CRD drops it, so it is kept too."""
    if field not in progress.started:
        async with context.cluster.editing(CAPI_MACHINES, view.name):
            found = await deleting_machine(context, Ref(view.name, view.uid), to_write=True)
            changes = {"status": {"deletion": {field: clock.stamp()}}}
            await context.cluster.patch(CAPI_MACHINES, found.raw, changes, "/status")
        progress.started[field] = clock.now()
    return progress.started[field]


def _has_passed(start: datetime, timeout: float) -> bool:
    return timeout > 0 and clock.now() >= start + timedelta(seconds=timeout)
