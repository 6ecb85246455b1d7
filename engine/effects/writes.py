"""The writes that several handlers make. Each holds only if its object is still as it was read."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping

from msgspec import json

from engine.clients.kube import ApiError
from engine.cluster.pairs import Pair
from engine.effects.context import Context
from engine.effects.preconditions import confirm_cluster_not_paused
from statecharts.model.value import Value
from statecharts.model.views import MachineView, SetView


async def annotate(
    context: Context, found: Pair[SetView] | Pair[MachineView], changes: Mapping[str, str | Value | None]
) -> None:
    """A note is written as JSON."""
    notes = {key: json.encode(note).decode() for key, note in changes.items() if isinstance(note, Value)}
    await context.cluster.patch(found.kind, found.raw, {"metadata": {"annotations": {**changes, **notes}}})


async def all_of(steps: Iterable[Awaitable[None]]) -> None:
    """Lets each end before it raises, so that none is still on its way at the next attempt."""
    for error in await asyncio.gather(*steps, return_exceptions=True):
        if error:
            raise error


async def delete_machines(context: Context, machines: list[Pair[MachineView]]) -> None:
    for view in {found.view.cluster_name: found.view for found in machines}.values():
        await confirm_cluster_not_paused(context, view)

    async def delete(found: Pair[MachineView]) -> None:
        # If it goes with its mirror set, its Machine API object is deleted already.
        api = "ClusterAPI" if found.view.deleted and found.capi else found.view.api
        try:
            await context.cluster.delete(*found.side(api))
        except ApiError as error:
            if not error.object_is_absent:
                raise

    await all_of(map(delete, machines))
