"""The starts of the Cluster API's timeouts for a drain and for volumes, kept in the Machine's status."""

from datetime import datetime

from engine import clock
from engine.apis.kinds import CAPI_MACHINES
from engine.effects.context import Context, DrainMemory
from engine.effects.preconditions import deleting_machine
from statecharts.model.views import MachineView, Ref


async def timeout_start(context: Context, view: MachineView, field: str, kept: DrainMemory) -> datetime:
    """Written even without a timeout, since one may be set later. An old CRD drops it, so it is kept too."""
    if field not in kept.started:
        async with context.cluster.editing(CAPI_MACHINES, view.name):
            found = await deleting_machine(context, Ref(view.name, view.uid), to_write=True)
            changes = {"status": {"deletion": {field: clock.stamp()}}}
            await context.cluster.patch(CAPI_MACHINES, found.raw, changes, "/status")
        kept.started[field] = clock.now()
    return kept.started[field]
