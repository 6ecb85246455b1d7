"""The writes of a migration, in which authority passes from one API to the other.

The `authority` chart decides each step, and the handlers here make its write:

1. `SetAuthority` writes `Migrating` into the Machine API object's status. The Machine API pauses on that.
2. If the Cluster API is the old side, `Pause` annotates its objects. The old side says when it has stopped.
3. The last edits are mirrored. If the Cluster API is the new side, `Pause` then takes its annotations off.
4. `SetAuthority` writes the new side into the status.

So the two sides never act at once. A step is decided on a fingerprint of the objects, or on the goal that
they give, and is declined if fresh reads give another.
"""

from typing import Any

from engine import clock
from engine.apis.conditions import merged
from engine.apis.kind import Kind
from engine.apis.kinds import AWS_MACHINES
from engine.clients.kube import Raw
from engine.cluster.machine_list import BOTH, list_machines
from engine.cluster.objects import Cluster
from engine.cluster.pairs import Pair
from engine.effects.context import Context, Declined, NotYet, handles
from engine.effects.sync.locking import locked_pair
from projections.status.sync_status import in_sync
from statecharts.model.effects import Pause, SetAuthority
from statecharts.model.names import PAUSED_ANNOTATION
from statecharts.model.pairing import both_sides, effective_authority, fingerprint
from statecharts.model.views import Condition, SetView
from statecharts.policies.sync_scope import goal_of, holds_up_migration

AWAITING_RESYNC = Condition(
    "Synchronized",
    "Unknown",
    "AuthoritativeAPIChanged",
    "Waiting for resync after change of AuthoritativeAPI",
)


@handles(Pause)
async def pause(context: Context, effect: Pause) -> None:
    async with locked_pair(context, effect) as found:
        must_pause = goal_of(found.view) == "MachineAPI"
        if effective_authority(found.view) != "Migrating" or must_pause != effect.paused:
            raise Declined("no such migration is under way")
        await set_pause(context.cluster, found, effect.paused)


async def set_pause(cluster: Cluster, found: Pair[Any], paused: bool) -> tuple[Raw | None, Raw | None]:
    """Gives the Cluster API object and its AWSMachine as they are then."""

    async def mark(kind: Kind, raw: Raw | None) -> Raw | None:
        if raw is None or (PAUSED_ANNOTATION in (raw["metadata"].get("annotations") or {})) == paused:
            return raw
        annotations = {PAUSED_ANNOTATION: "" if paused else None}
        return await cluster.patch(kind, raw, {"metadata": {"annotations": annotations}})

    infra = found.aws_machine if found.capi else None
    return await mark(found.family.capi, found.capi), await mark(AWS_MACHINES, infra)


@handles(SetAuthority)
async def set_authority(context: Context, effect: SetAuthority) -> None:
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
            status["synchronizedGeneration"] = 0
            said = AWAITING_RESYNC
        status["conditions"] = merged(found.mapi["status"], [said], clock.stamp())
        await context.cluster.patch(found.family.mapi, found.mapi, {"status": status}, "/status")


async def _confirm_mirrored(context: Context, view: SetView) -> None:
    if context.creating[view.name]:
        raise NotYet("MachinesComing", "Waiting for its new Machines to be created", 1)
    set_uids = [side.uid for side in both_sides(view)]
    for pair in (await list_machines(context.cluster)).complete_under(*BOTH):
        machine = pair.view
        if machine.owner and machine.owner.uid in set_uids and holds_up_migration(machine):
            raise Declined(f"Machine {machine.name} has no mirror yet")
