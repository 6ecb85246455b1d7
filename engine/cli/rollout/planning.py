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
    gaps = list(filter(None, [gap, *_other_gaps(fleet)]))
    plans = [plan(fleet, each, workloads, replaces_all) for each in sets]
    if as_json:
        say_json({"machineSets": plans, "notChecked": gaps})
        return
    say(heading(fleet, origin))
    for each in plans:
        _show(each)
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
        lines = [("Due", each.message) for each in machine.reasons]
        lines += [("Held", machine.held_by)] if machine.held_by else []
        for each in machine.blocked_by:
            how = "allows no disruption" if len(each.budgets) == 1 else "both select it"
            lines.append(
                ("Blocked", f"pod {each.pod}: PodDisruptionBudget {' and '.join(each.budgets)} {how}")
            )
        for label, line in lines:
            say(f"       {label:8} {line}")


def _other_gaps(fleet: Fleet) -> list[str]:
    sources, gaps = fleet.sources, []
    if not sources.is_synced("ScheduledEvent"):
        why = [each.reason for each in sources.get("ScheduledEvent", {}).values() if each.reason]
        gaps.append(f"scheduled retirements ({why[0] if why else 'EC2 was not asked'})")
    kinds = {"Machine" if each.view.api == "MachineAPI" else "CapiMachine" for each in fleet.sets.values()}
    return gaps + ["Machines that were not seen"] * (not all(map(sources.is_synced, kinds)))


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


def _nodes(fleet: Fleet) -> list[str]:
    return [each.node.name for each in fleet.machines.values() if each.node]


async def _list_workloads(source: Source, fleet: Fleet, found: Workloads) -> str:
    """Gives what was not checked, if they cannot be listed."""
    from engine.clients.kube import ApiError, connect
    from engine.sources.identity import identify
    from engine.sources.pod_lists import list_pods

    try:
        kube = await connect(source.kubeconfig)
        try:
            if fleet.run.cluster_uid not in ("", (await identify(kube))[1]):
                raise UserError("the kubeconfig leads to another cluster than the log's")
            await list_pods(kube, found, _nodes(fleet))
        finally:
            await kube.close()
    except (ApiError, UserError) as error:
        return f"pods and budgets ({error})"
    return ""
