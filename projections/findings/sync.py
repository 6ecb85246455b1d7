"""SyncFailed and StrayMirror: the two APIs disagree."""

from collections.abc import Iterator

from projections.findings import commands
from projections.findings.about import about, if_really_absent, instance_line, loss
from projections.findings.finding import Finding, Keyed
from projections.status.sync_status import CAPI_MACHINE_NOT_FOUND, known_sync_condition
from projections.wording import sentence
from statecharts.charts.authority import AUTHORITY, MIGRATION_DEADLINE
from statecharts.model.names import SYNC_FINALIZER
from statecharts.model.pairing import is_orphaned_mirror
from statecharts.model.views import UNAPPLIED, ApiObjectView
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.sync_scope import SyncScope


def stray(s: MachineScope) -> Finding | None:
    """Where the Cluster API cannot be seen, the stock controller's condition will do."""
    view = s.view
    is_said = view.synchronized is not None and view.synchronized.reason == CAPI_MACHINE_NOT_FOUND.reason
    if view.deleted or not s.is_stray or not (s.fleet.sources.is_synced("CapiMachine") or is_said):
        return None
    fix = [
        "If the first command does not list it, delete it. Should it stay, diagnose again:",
        commands.on("delete", view, "--wait=false"),
        loss(s),
    ]
    return Finding(
        code="StrayMirror",
        severity="error" if s.instance_id else "warning",
        **about(s),
        headline=f"Machine {view.name} mirrors nothing",
        cause=(
            "Its set is under the Cluster API, which has no such Machine. Likely the "
            "Machine API made it before it had read the set's authority."
        ),
        since=view.created,
        evidence=[instance_line(s), "It is not counted, and gets no mirror and no instance from machinelog"],
        confirm=[
            commands.oc("get", "machines.cluster.x-k8s.io", "-A"),
            commands.search_instances(s.access.region, view.name),
        ],
        fix=fix if is_said else if_really_absent(s.fleet, view.name, "its Cluster API Machine", fix),
        prevent=commands.run_with(s.fleet, "machines", "sync"),
    )


def _orphaned_mirror(t: SyncScope) -> Finding | None:
    """After a lost watch, the Machine API object may only be unseen."""
    view = t.view
    if not is_orphaned_mirror(view) or not t.fleet.sources.is_synced(t.kind):
        return None
    fix = [
        "To keep it, under the Cluster API:",
        *commands.unpause(view),
        f"Or delete it. {'Its instance is' if t.kind == 'Machine' else 'Its Machines are'} then lost too:",
        commands.on("delete", view, "--wait=false"),
    ]
    return Finding(
        code="StrayMirror",
        kind=t.kind,
        name=view.name,
        related=[view.owner.name] if view.owner else [],
        headline=f"Cluster API {t.kind} {view.name} mirrors nothing, and is paused",
        cause="Its Machine API object is gone, so nothing runs it. Likely a finalizer was removed by hand.",
        evidence=[f"It still has the finalizer {SYNC_FINALIZER}"],
        fix=if_really_absent(t.fleet, view.name, "its Machine API object", fix),
    )


def of_entity(t: SyncScope) -> Iterator[Keyed]:
    mapi, said, since = t.mapi, known_sync_condition(t), t.entity.unsettled_since
    if left := _orphaned_mirror(t):
        yield None, left
    if mapi is None or t.is_stray or mapi.flaw or (t.is_ending and t.authority != "Migrating"):
        return
    is_needed = t.authority != "MachineAPI" or mapi.wanted_authority == "ClusterAPI"
    finding = Finding(
        code="SyncFailed",
        severity="error" if is_needed else "warning",
        kind=t.kind,
        name=mapi.name,
        related=[mapi.owner.name] if mapi.owner else [],
        headline=f"{t.kind} {mapi.name} is not mirrored between the two APIs",
        cause="",
        evidence=[f"Its authority is {t.authority}, and its spec asks for {mapi.wanted_authority}"],
    )
    if said and said.status == "False" and (is_needed or not t.view.is_control_plane):
        finding.cause, finding.since = said.message or said.reason, said.since
        finding.evidence.append(f"Synchronized=False, {said.reason}")
        if t.authority == "ClusterAPI" and t.capi is None:
            finding.evidence.append("Until it has a Cluster API object, neither API runs it")
        finding.fix = ["Correct the fields that the cause names."]
        if not mapi.uid.startswith(UNAPPLIED):
            finding.fix = [
                "Correct the fields that the cause names. The sync is then tried again:",
                commands.on("edit", t.view),
            ]
        yield (said.reason, said.message, mapi.owner), finding
    elif since and t.fleet.now >= since + MIGRATION_DEADLINE:
        waits_for = (
            AUTHORITY.states[t.entity.authority].waits_for or t.obstacle or "the two objects to be in sync"
        )
        errors = [
            each.error for each in t.entity.requests.values() if each.error and each.effect.duty == "sync"
        ]
        finding.headline = f"{t.kind} {mapi.name} has not passed to {mapi.wanted_authority}"
        finding.cause, finding.since = (
            sentence(f"it waits for {waits_for}"),
            None if t.fleet.is_dump else since,
        )
        finding.evidence += errors
        finding.fix = [
            "Remove that cause, or set spec.authoritativeAPI back:",
            _set_authority(mapi, t.view.api),
        ]
        finding.prevent = commands.run_with(t.fleet, "machines", "sync")
        yield (waits_for, mapi.owner), finding


def _set_authority(mapi: ApiObjectView, api: str) -> str:
    return commands.on("patch", mapi, *commands.patch({"spec": {"authoritativeAPI": api}}))
