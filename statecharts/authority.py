"""The `authority` chart: whose spec counts for a Machine or a set. While it is undecided, nobody acts.

Each step of a handover is read from the objects, so it resumes after a crash. If the wish is taken back, the
object is deleted, or an edit cannot be converted, the goal becomes the old side, by the same steps.
"""

from datetime import timedelta

from statecharts import sync_asks as asks
from statecharts.chart import Chart, Edge, State
from statecharts.twins import Twins

PATIENCE = timedelta(minutes=5)  # for a whole change of authority
SETTLED = (asks.mirror, asks.begin_handover, asks.unpair, asks.delete_twin, asks.release_twins)


def states() -> list[State[Twins]]:
    deadline = PATIENCE.total_seconds()
    return [
        State("Undecided", "a readable authoritativeAPI", deadline),
        State("MachineAPI", asks=SETTLED),
        State("ClusterAPI", asks=SETTLED),
        State(
            "Migrating.Pausing", "the old side to say that it has paused", deadline, (asks.pause_cluster_api,)
        ),
        State("Migrating.Copying", "the last edits to be mirrored", deadline, (asks.mirror,)),
        State("Migrating.Resuming", "the new side to be unpaused", deadline, (asks.resume_cluster_api,)),
        State("Migrating.Committing", "the new authority to be written", deadline, (asks.end_handover,)),
    ]


def edges() -> list[Edge[Twins]]:
    return [
        Edge("Undecided ClusterAPI Migrating", "MachineAPI", machine_api_is_named),
        Edge("Undecided MachineAPI Migrating", "ClusterAPI", cluster_api_is_named),
        Edge("MachineAPI ClusterAPI Migrating", "Undecided", nobody_is_named),
        Edge("Undecided MachineAPI ClusterAPI", "Migrating.Pausing", handover_has_begun),
        Edge("Migrating", "Migrating.Pausing", old_side_may_act),
        Edge("Migrating.Pausing", "Migrating.Copying", old_side_has_paused),
        Edge("Migrating.Resuming Migrating.Committing", "Migrating.Copying", new_side_is_behind),
        Edge("Migrating.Copying", "Migrating.Resuming", new_side_is_up_to_date),
        Edge("Migrating.Resuming", "Migrating.Committing", new_side_may_act),
        Edge("Migrating.Committing", "Migrating.Resuming", new_side_is_paused),
    ]


def machine_api_is_named(t: Twins) -> bool:
    return t.ruler == "MachineAPI"


def cluster_api_is_named(t: Twins) -> bool:
    return t.ruler == "ClusterAPI"


def handover_has_begun(t: Twins) -> bool:
    return t.ruler == "Migrating"


def nobody_is_named(t: Twins) -> bool:
    return t.ruler not in ("MachineAPI", "ClusterAPI", "Migrating")


def old_side_has_paused(t: Twins) -> bool:
    if t.goal == "ClusterAPI":
        return t.mapi is None or t.mapi.pause_acked
    return t.capi is None or all(each.paused and each.pause_acked for each in asks.parts(t.capi))


def old_side_may_act(t: Twins) -> bool:
    return not old_side_has_paused(t)


def new_side_is_up_to_date(t: Twins) -> bool:
    return t.goal == t.view.api or (t.is_mirrored and not t.obstacle)


def new_side_is_behind(t: Twins) -> bool:
    return not new_side_is_up_to_date(t)


def new_side_is_paused(t: Twins) -> bool:
    """By its own annotations. A paused Cluster is no part of the handover."""
    own = t.entity.faces.get("ClusterAPI")
    is_infra_paused = t.capi is not None and any(each.paused for each in asks.parts(t.capi)[1:])
    return t.goal == "ClusterAPI" and own is not None and (own.paused or is_infra_paused)


def new_side_may_act(t: Twins) -> bool:
    return not new_side_is_paused(t)


AUTHORITY: Chart[Twins] = Chart("authority", states(), edges())
