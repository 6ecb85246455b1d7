"""ProvisioningStalled for a set that lacks Machines, while nothing says why."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from projections.findings import commands
from projections.findings.finding import Finding, Keyed, Waiting
from projections.status.overview import has_seen_machines
from projections.wording import counted
from statecharts.model import names
from statecharts.model.pairing import effective_authority, is_paused_by_user
from statecharts.model.views import UNAPPLIED, SetView
from statecharts.policies import scaling
from statecharts.policies.membership import members_of
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet

PATIENCE = timedelta(minutes=10)


def of_set(fleet: Fleet, machine_set: MachineSet, now: datetime) -> Iterator[Keyed]:
    view = machine_set.view
    if (wait := _shortage(fleet, machine_set)) and _is_overdue(wait, now):
        finding = Finding(
            code="ProvisioningStalled",
            kind="MachineSet",
            name=view.name,
            headline=wait.message,
            cause="Nothing creates the rest. Likely the MachineSet controller is down, or is refused.",
            since=wait.since,
            confirm=[commands.in_namespace(view.namespace, "get", "pods"), _controller_logs(view)],
            fix=["Start that controller, or fix the error in its log. It then creates the Machines."],
        )
        if fleet.is_dump and not fleet.run.is_listing:
            finding.evidence = ["This takes the dump's list of Machines to be whole"]
        yield ("shortage", view.api), finding


def waiting(fleet: Fleet, machine_set: MachineSet, now: datetime) -> Iterator[Waiting]:
    if (wait := _shortage(fleet, machine_set)) and not _is_overdue(wait, now):
        yield wait


def _is_overdue(wait: Waiting, now: datetime) -> bool:
    return wait.since is not None and now >= wait.since + PATIENCE


def _shortage(fleet: Fleet, machine_set: MachineSet) -> Waiting | None:
    view = machine_set.view
    if not has_seen_machines(fleet, machine_set) or _is_explained(fleet, machine_set):
        return None
    if (count := len(members_of(fleet, machine_set).entries)) >= view.replicas:
        return None
    message = f"MachineSet {view.name} has {counted(count, 'Machine')} and should have {view.replicas}"
    wait = Waiting(kind="MachineSet", name=view.name, message=message)
    if wanted_since := view.created if view.generation == 1 else machine_set.edited:
        owned = [each.view for each in fleet.machines.owned_by(machine_set)]
        wait.since = max([wanted_since, *(each.deleted or each.created for each in owned)])
    else:  # it may have been scaled a moment ago
        wait.evidence = ["Nothing shows since when. If it lasts, read its controller's log:"]
        wait.evidence.append(_controller_logs(view))
    return wait


def _is_explained(fleet: Fleet, machine_set: MachineSet) -> bool:
    """No Machine is due, or machinelog creates them itself and reports what hinders it."""
    view = machine_set.view
    return bool(
        view.deleted
        or view.flaw
        or view.uid.startswith(UNAPPLIED)
        or is_paused_by_user(view)
        or effective_authority(view) != view.api
        or names.DISABLE_CREATE_ANNOTATION in view.annotations
        or scaling.waits_for(fleet, machine_set)
        or (fleet.manages("machines") and not view.other_cloud)
        or (machine_set.losses and machine_set.losses.generations > 1)
    )


def _controller_logs(view: SetView) -> str:
    if view.api == "ClusterAPI":
        return commands.in_namespace(
            view.namespace, "logs", "deployment/capi-controller-manager", "--tail=50"
        )
    container = ("deployment/machine-api-controllers", "-c", "machineset-controller")
    return commands.in_namespace(view.namespace, "logs", *container, "--tail=50")
