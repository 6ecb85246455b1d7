"""`machinelog rollout plan`."""

import asyncio

from engine.cli import values
from engine.cli.reading import heading, read_fleet
from engine.cli.rollout.choosing import chosen_sets
from engine.cli.source import Source
from engine.cli.terminal import say, say_json
from engine.errors import UserError
from projections.status.rollout_plan import Plan, plan
from projections.wording import counted
from statecharts.model.pods import Workloads
from statecharts.model.records import Record
from statecharts.policies.drain_blockers import cluster_labels
from statecharts.policies.draining_nodes import Drains
from statecharts.policies.scaling import members_are_synced
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply


def show_plan(source: Source, name: str | None, replaces_all: bool, as_json: bool) -> None:
    workloads = Workloads()
    fleet, origin = _read_files(source, workloads) if source.file else read_fleet(source)
    sets = chosen_sets(fleet, name, origin)
    if source.file:
        gap = "pods and budgets that are not in the input"
    else:
        gap = asyncio.run(_list_workloads(source, fleet, workloads))
    workloads.cluster_labels = cluster_labels(fleet)
    gaps = list(filter(None, [gap, *_other_gaps(fleet)]))
    plans = [plan(fleet, machine_set, workloads, replaces_all) for machine_set in sets]
    if as_json:
        say_json({"machineSets": plans, "notChecked": gaps})
        return
    say(heading(fleet, origin))
    for found in plans:
        _show(found)
    if gaps:
        say()
        say(f"Not checked: {'; '.join(gaps)}")


def _show(found: Plan) -> None:
    say()
    if not found.machines:
        say(f"MachineSet {found.name}: no Machine is due")
    else:
        due = f"{len(found.machines)} of {counted(found.replicas, 'Machine')} due"
        say(f"MachineSet {found.name}: {due}, {found.max_surge} at a time")
    if found.refusal:
        say(f"  It gets no rollout: {found.refusal}")
    if found.waits_because:
        say(f"  A rollout would wait, since {found.waits_because}")
    for machine in found.machines:
        say(f"  {machine.order or '-':>3}  {machine.name}  {machine.node or ''}".rstrip())
        for reason in machine.reasons:
            say(f"       Due      {reason.message}")
        if machine.held_by:
            say(f"       Held     {machine.held_by}")
        for blocker in machine.blocked_by:
            budgets = " and ".join(blocker.budgets)
            how = "allows no disruption" if len(blocker.budgets) == 1 else "both select it"
            say(f"       Blocked  pod {blocker.pod}: PodDisruptionBudget {budgets} {how}")


def _other_gaps(fleet: Fleet) -> list[str]:
    sources, gaps = fleet.sources, []
    if not sources.is_synced("ScheduledEvent"):
        why = [source.reason for source in sources.get("ScheduledEvent", {}).values() if source.reason]
        gaps.append(f"scheduled retirements ({why[0] if why else 'EC2 was not asked'})")
    if not all(members_are_synced(fleet, machine_set.view) for machine_set in fleet.sets.values()):
        gaps.append("Machines that were not seen")
    return gaps


def _read_files(source: Source, workloads: Workloads) -> tuple[Fleet, str]:
    from engine.cli.files import read_files
    from engine.sources.dumps import pods
    from engine.sources.dumps.dump import Dump

    def read_pods(dump: Dump) -> None:
        pods.Reader(dump, _nodes(fleet)).read()
        workloads.absorb(dump.workloads)

    def take(record: Record) -> bool:
        apply(fleet, record)
        return True

    fleet, now = Fleet(), values.time(source.now, "--now")
    return fleet, read_files(source.file or [], now, take, read_pods, source.namespaces)


def _nodes(fleet: Fleet) -> Drains:
    return {machine.node.name: machine.view for machine in fleet.machines.values() if machine.node}


async def _list_workloads(source: Source, fleet: Fleet, found: Workloads) -> str:
    """Gives what was not checked, if they cannot be listed."""
    from engine.cli.rollout.confirming import confirm_same_cluster
    from engine.clients.kube import ApiError, connect
    from engine.sources.pod_lists import list_pods, read_drain_rules

    try:
        async with await connect(source.kubeconfig) as kube:
            await confirm_same_cluster(kube, fleet)
            await list_pods(kube, found, list(_nodes(fleet)))
            await read_drain_rules(kube, found, _nodes(fleet))
    except (ApiError, UserError) as error:
        return f"pods and budgets ({error})"
    return ""
