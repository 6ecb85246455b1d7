"""Every handler here works on a fresh pair, with our other writers kept out."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from engine.apis.kinds import FAMILIES
from engine.cluster.pairs import Pair, read_pair
from engine.effects.context import Context, Declined
from statecharts.model.effects import SyncEffect
from statecharts.model.pairing import both_sides


@asynccontextmanager
async def locked_pair(context: Context, effect: SyncEffect) -> AsyncIterator[Pair[Any]]:
    family, name = FAMILIES[effect.kind], effect.target.name
    async with context.cluster.editing(family.mapi, name):
        found = await read_pair(context.cluster, family, effect.target, whole=True)
        if found is None or found.view.uid != effect.target.uid:
            raise Declined(f"{effect.kind} {name} is gone, or its authority has changed")
        if any(side.set_aside for side in both_sides(found.view)):
            raise Declined(f"{effect.kind} {name} cannot be read")
        yield found
