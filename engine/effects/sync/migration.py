"""The writes of a change of authority."""

from typing import Any

from engine import clock
from engine.apis.conditions import merged
from engine.apis.kinds import AWS_MACHINES
from engine.clients.kube import Raw
from engine.cluster.machine_list import BOTH, list_machines
from engine.cluster.objects import Cluster
from engine.cluster.pairs import Pair
from engine.effects.context import Context, Declined, Done, Memory, NotYet
from engine.effects.registry import handles
from engine.effects.sync.locking import locked_pair
from projections.status.sync_status import in_sync
from statecharts.model.effects import Pause, SetAuthority
from statecharts.model.names import PAUSED_ANNOTATION
from statecharts.model.pairing import effective_authority, fingerprint
from statecharts.model.views import Condition, SetView
from statecharts.policies.sync_scope import goal_of

CHANGED = Condition(
    "Synchronized",
    "Unknown",
    "AuthoritativeAPIChanged",
    "Waiting for resync after change of AuthoritativeAPI",
)


@handles(Pause)
async def pause(context: Context, effect: Pause, memory: Memory) -> Done:
    async with locked_pair(context, effect) as found:
        if (
            effective_authority(found.view) != "Migrating"
            or (goal_of(found.view) == "MachineAPI") != effect.paused
        ):
            raise Declined("no such migration is under way")
        await set_pause(context.cluster, found, effect.paused)
    return Done()


async def set_pause(cluster: Cluster, found: Pair[Any], paused: bool) -> tuple[Raw | None, Raw | None]:
    """Gives the Cluster API object and its AWSMachine as they are then."""

    async def mark(kind: Any, raw: Raw | None) -> Raw | None:
        if raw is None or (PAUSED_ANNOTATION in (raw["metadata"].get("annotations") or {})) == paused:
            return raw
        return await cluster.patch(
            kind, raw, {"metadata": {"annotations": {PAUSED_ANNOTATION: "" if paused else None}}}
        )

    infra = found.infra if found.capi and found.family.infra is AWS_MACHINES else None
    return await mark(found.family.capi, found.capi), await mark(AWS_MACHINES, infra)


@handles(SetAuthority)
async def set_authority(context: Context, effect: SetAuthority, memory: Memory) -> Done:
    """The fingerprint covers both specs, the desired authority, the pauses, a launch and a deletion."""
    async with locked_pair(context, effect) as found:
        view = found.view
        if found.mapi is None or fingerprint(view) != effect.fingerprint:
            raise Declined("it has changed since this was decided")
        if isinstance(view, SetView) and effect.authority != view.api:
            await _confirm_mirrored(context, view)
        status: Raw = {"authoritativeAPI": effect.authority}
        said = in_sync(effect.kind, view.api)
        if effect.authority != "Migrating":
            status["synchronizedGeneration"], said = 0, CHANGED
        status["conditions"] = merged(found.mapi["status"].get("conditions") or [], [said], clock.stamp())
        await context.cluster.patch(found.family.mapi, found.mapi, {"status": status}, "/status")
    return Done()


async def _confirm_mirrored(context: Context, view: SetView) -> None:
    """A Machine that the new side cannot see would be made again there."""
    if context.creating[view.name]:
        raise NotYet("MachinesComing", "Waiting for its new Machines to be created", 1)
    own = (view.uid, view.mirror.uid if view.mirror else "")
    for machine in (each.view for each in (await list_machines(context.cluster)).complete_under(*BOTH)):
        if machine.owner and machine.owner.uid in own and not machine.mirror and not machine.deleted:
            raise Declined(f"Machine {machine.name} has no mirror yet")
