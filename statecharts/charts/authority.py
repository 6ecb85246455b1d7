"""The `authority` chart: whose spec counts for a Machine or a set. While it is undecided, nobody acts.

Each step of a migration is read from the objects, so it resumes after a crash. If the spec is changed back,
the object is deleted, or an edit cannot be converted, the goal becomes the old side, by the same steps.
"""

from datetime import timedelta

from statecharts.charts.authority_actions import ACTIONS, Path
from statecharts.charts.chart import Chart, Edge, State, detour, forward, when
from statecharts.model.pairing import parts_of
from statecharts.policies.sync_scope import SyncScope

MIGRATION_DEADLINE = timedelta(minutes=5)  # for a whole change of authority


def states() -> list[State[Path]]:
    deadline = MIGRATION_DEADLINE.total_seconds()
    return [
        State("Undecided", "a readable authoritativeAPI", deadline),
        State("MachineAPI"),
        State("ClusterAPI"),
        State("Migrating.Pausing", "the old side to say that it has paused", deadline),
        State("Migrating.Copying", "the last edits to be mirrored", deadline),
        State("Migrating.Resuming", "the new side to be unpaused", deadline),
        State("Migrating.Committing", "the new authority to be written", deadline),
    ]


def edges() -> list[Edge[Path, SyncScope]]:
    return [
        detour(["Undecided", "ClusterAPI", "Migrating"], "MachineAPI", machine_api_is_named),
        detour(["Undecided", "MachineAPI", "Migrating"], "ClusterAPI", cluster_api_is_named),
        detour(["MachineAPI", "ClusterAPI", "Migrating"], "Undecided", nobody_is_named),
        detour(["Undecided", "MachineAPI", "ClusterAPI"], "Migrating.Pausing", migration_has_begun),
        detour(["Migrating"], "Migrating.Pausing", old_side_may_act),
        forward(["Migrating.Pausing"], "Migrating.Copying", old_side_has_paused),
        detour(["Migrating.Resuming", "Migrating.Committing"], "Migrating.Copying", new_side_is_behind),
        forward(["Migrating.Copying"], "Migrating.Resuming", new_side_is_up_to_date),
        forward(["Migrating.Resuming"], "Migrating.Committing", new_side_may_act),
        detour(["Migrating.Committing"], "Migrating.Resuming", new_side_is_paused),
    ]


@when("the status says MachineAPI")
def machine_api_is_named(s: SyncScope) -> bool:
    return s.authority == "MachineAPI"


@when("the status says ClusterAPI")
def cluster_api_is_named(s: SyncScope) -> bool:
    return s.authority == "ClusterAPI"


@when("the status says Migrating", stored_as="handover_has_begun")
def migration_has_begun(s: SyncScope) -> bool:
    return s.authority == "Migrating"


@when("no authority can be read")
def nobody_is_named(s: SyncScope) -> bool:
    return s.authority not in ("MachineAPI", "ClusterAPI", "Migrating")


@when("the old side has paused")
def old_side_has_paused(s: SyncScope) -> bool:
    if s.goal == "ClusterAPI":
        return s.mapi is None or s.mapi.pause_acked
    return s.capi is None or all(part.paused and part.pause_acked for part in parts_of(s.capi))


@when("the old side is not paused")
def old_side_may_act(s: SyncScope) -> bool:
    return not old_side_has_paused(s)


@when("the new side is up to date")
def new_side_is_up_to_date(s: SyncScope) -> bool:
    return s.goal == s.view.api or (s.is_mirrored and not s.obstacle)


@when("the new side is out of date")
def new_side_is_behind(s: SyncScope) -> bool:
    return not new_side_is_up_to_date(s)


@when("the new side is paused")
def new_side_is_paused(s: SyncScope) -> bool:
    """By its own annotations. A paused Cluster is no part of the migration."""
    own = s.entity.objects.get("ClusterAPI")
    is_infra_paused = s.capi is not None and any(part.paused for part in parts_of(s.capi)[1:])
    return s.goal == "ClusterAPI" and own is not None and (own.paused or is_infra_paused)


@when("the new side is unpaused")
def new_side_may_act(s: SyncScope) -> bool:
    return not new_side_is_paused(s)


AUTHORITY = Chart("authority", states(), edges(), ACTIONS)
