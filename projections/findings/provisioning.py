"""InvalidSpec, MachineFailed and ProvisioningStalled: why there is no instance."""

import re
from collections.abc import Iterator

from projections.findings import blocked, commands
from projections.findings.about import about, instance_line, replace_it
from projections.findings.finding import Finding, Keyed
from projections.wording import counted, sentence, some
from statecharts.charts.authority import MIGRATION_DEADLINE
from statecharts.charts.machine import is_overdue, waits_for
from statecharts.model.effects import CreateMachine
from statecharts.model.pairing import effective_authority
from statecharts.model.views import UNAPPLIED, ApiObjectView, ObjectView
from statecharts.policies import scaling
from statecharts.policies.drift import drift
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.membership import members
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet

# No wait fixes these, so they are reported at once.
LASTING = (
    "SecretMissing",
    "SecretMalformed",
    "NoCredentials",
    "BadRegion",
    "UnauthorizedOperation",
    "AuthFailure",
)
HINTS = {
    "InsufficientFreeAddresses": "The subnet has no free IP address. Free some, or use another subnet.",
    "ReservationCapacityExceeded": "The capacity reservation is full. Enlarge it, or free some instances.",
    "SpotMaxPriceTooLow": "The spot price is above maxPrice just now. Wait, raise it, or use another type.",
    "Insufficient": "AWS lacks that instance type in that zone just now. Wait, or use another type or zone.",
    "RequestLimitExceeded": "EC2 is throttling this account. Launches go on, more slowly.",
    "LimitExceeded": "An account quota is used up. Raise it in Service Quotas, or free some instances.",
    "Secret": "Create or fix that Secret. The launch is tried again by itself.",
    "UnauthorizedOperation": "Grant that action to the credentials. The launch is tried again by itself.",
}


def invalid(kind: str, view: ObjectView, flaw: str) -> Keyed:
    return flaw, Finding(
        code="InvalidSpec",
        kind=kind,
        name=view.name,
        headline=(
            f"{kind} {view.name} {'cannot be read, and is set aside' if view.set_aside else 'cannot be used'}"
        ),
        cause=flaw,
        fix=["Correct that field in the manifest."]
        if view.uid.startswith(UNAPPLIED)
        else ["Correct that field:", commands.on("edit", view)],
    )


def misspelt(kind: str, view: ApiObjectView) -> Iterator[Keyed]:
    """A set's Machines only repeat what its template says, or once said."""
    if view.warnings and not view.deleted and not (kind == "Machine" and view.owner):
        _, finding = invalid(kind, view, "; ".join(view.warnings))
        finding.severity, finding.headline = "warning", f"{kind} {view.name} has fields that do nothing"
        if not view.uid.startswith(UNAPPLIED):
            finding.fix[0] = "Correct that field, unless it is of a newer OpenShift than machinelog knows:"
        yield None, finding


def of_machine(s: MachineScope) -> Iterator[Keyed]:
    machine, view = s.machine, s.view
    owners = [s.machine_set] if s.machine_set else []
    yield from misspelt("Machine", view)
    if machine.phase == "Failed" and s.failure:
        if not any(each.view.flaw and each.view.flaw in s.failure.message for each in owners):
            yield _failed(s, s.failure.message or s.failure.reason or "Its status gives no reason")
    elif view.flaw and not (view.deleted and not view.set_aside):
        yield invalid("Machine", view, view.flaw)
    elif view.aws and view.aws.refused and not (s.instance_id or s.is_managed or view.deleted):
        yield invalid("Machine", view, view.aws.refused)
    elif machine.phase in ("", "Provisioning") and not _is_anothers(s):
        request = next((each for each in machine.requests.values() if each.error), None)
        if is_overdue(s) or (request and request.error_code in LASTING):
            declined = next((each.words for each in blocked.declined(s.fleet, machine)), "")
            yield _stalled(
                s, request.error if request else declined or machine.publish_error or view.last_error
            )


def of_set(fleet: Fleet, machine_set: MachineSet) -> Iterator[Keyed]:
    view, losses = machine_set.view, machine_set.losses
    if view.deleted:
        return
    yield from misspelt("MachineSet", view)
    if view.flaw:
        yield invalid("MachineSet", view, view.flaw)
        return
    finding = Finding(code="ProvisioningStalled", kind="MachineSet", name=view.name, headline="", cause="")
    if losses and losses.generations > 1 and not machine_set.join_failure:
        if sum(each.node is not None for each in members(fleet, machine_set)) < view.replicas:
            finding.code = "MachineFailed" if losses.first.how == "Failed" else finding.code
            finding.headline, finding.cause = (
                f"MachineSet {view.name} keeps replacing its Machines",
                scaling.row_of(losses),
            )
            finding.evidence = [f"{counted(losses.count, 'Machine')} lost, in {losses.generations} rounds"]
            if fleet.manages("machines") and scaling.why_held(fleet, machine_set):
                finding.evidence.append(f"It backs off until {losses.held_until:%H:%M:%SZ}")
            finding.fix = ["Fix the cause. A changed template is tried at once:", commands.on("edit", view)]
            finding.confirm = [
                commands.in_namespace(view.namespace, "get", "events", "--sort-by=.lastTimestamp")
            ]
            yield None, finding
    elif failing := [
        each
        for each in machine_set.requests.values()
        if each.error and isinstance(each.effect, CreateMachine)
    ]:
        finding.headline, finding.since = f"MachineSet {view.name} cannot create Machines", failing[0].time
        finding.cause = sentence(failing[0].error)
        finding.fix = ["Correct the template, or whatever refuses it:", commands.on("edit", view)]
        yield None, finding
    elif (lack := scaling.waits_for(fleet, machine_set)) and fleet.now >= view.created + MIGRATION_DEADLINE:
        if view.unconvertible or (view.mirror and view.mirror.deleted):
            return  # each has a finding of its own
        finding.headline = f"MachineSet {view.name} creates no Machines"
        finding.cause = sentence(f"it waits for {lack}")
        finding.evidence = list(filter(None, [machine_set.publish_error]))
        finding.fix = ["Start or fix the controller that keeps the two APIs in sync."]
        if fleet.is_paused:
            finding.fix = ["machinelog is paused. It goes on once that switch is off."]
        else:
            finding.prevent = commands.run_with(fleet, "machines", "sync")
        yield lack, finding


def _is_anothers(s: MachineScope) -> bool:
    """A mirror whose authoritative side we cannot see says nothing of the machine."""
    return (
        effective_authority(s.view) == "ClusterAPI"
        and s.view.api == "MachineAPI"
        and not s.fleet.sources.is_synced("CapiMachine")
    )


def _failed(s: MachineScope, error: str) -> Keyed:
    is_serving = s.node is not None and s.node.is_ready and not s.instance_is_gone
    if not s.instance_id:
        fix = [*_correct_the_source(s), *replace_it(s)]
    elif is_serving:
        fix = [
            "Its Node is Ready, so there is no hurry. Move what it holds, then replace it:",
            *replace_it(s),
        ]
    elif s.instance_is_gone or s.names_a_foreign_instance:
        fix = replace_it(s)
    else:
        fix = ["If that shows the instance, save what you need from it. Then replace it:", *replace_it(s)]
    return None if s.instance_id else (error, s.view.owner), Finding(
        code="MachineFailed",
        **about(s),
        headline=f"Machine {s.machine.name} has failed, and will not recover",
        cause=sentence(error),
        evidence=[instance_line(s)],
        confirm=[commands.describe_instance(s.access.region, s.instance_id)] if s.instance_id else [],
        fix=fix,
    )


def _correct_the_source(s: MachineScope) -> list[str]:
    """Of a Machine that never had an instance: its successor is made from the same spec."""
    machine_set, owner = s.fleet.set_of(s.view), s.view.owner
    if machine_set is None and owner:
        return [f"Correct the template of {owner.kind} {owner.name} first, or the next one fails too."]
    if machine_set is None:
        return ["Save its manifest and correct it, since a copy fails too. Apply that once this one is gone:"]
    view = machine_set.view
    changed = [each.field for each in drift(s.view, view)]
    was_refused = bool(s.view.invalid or (s.view.aws and s.view.aws.refused))
    if not view.flaw and (was_refused or changed):
        what = f" ({some(changed)})" if changed else ""
        return [f"The set's template has changed since{what}. If that was the correction, only this is left:"]
    return ["Correct the set's template first, or the next one fails too:", commands.on("edit", view)]


def _stalled(s: MachineScope, error: str) -> Keyed:
    machine, view = s.machine, s.view
    cause = sentence(error) if error else "Nothing reports an error."
    if machine.state == "Provisioning.Waiting" and not error:
        cause = f"No controller has taken it up. Its authority is {machine.authority}."
    if view.provider_id and not view.other_cloud and not s.instance_id:
        cause = "Its spec.providerID names no EC2 instance. It should read aws:///ZONE/i-ID, or be empty."
    hint = next((hint for word, hint in HINTS.items() if word in error), "")
    if s.instance_id:
        confirm = [commands.describe_instance(s.access.region, s.instance_id)]
    else:
        confirm = [] if s.is_managed else [commands.controller_logs(view)]
    if hint or not error:
        fix = [hint or "Find out why its controller does not go on with it."]
    elif s.instance_id or view.provider_id or view.node:
        fix = ["Fix that cause. It is tried again by itself."]
    else:
        fix = ["Fix that cause. Only if that cannot be done for this Machine, replace it:", *replace_it(s)]
    return (waits_for(s), re.sub(r"[0-9a-f-]{36}", "", error), view.owner), Finding(  # less its request id
        code="ProvisioningStalled",
        **about(s),
        headline=f"Machine {machine.name} still waits for {waits_for(s)}",
        cause=cause,
        since=s.since,
        evidence=[instance_line(s)],
        confirm=confirm,
        fix=fix,
    )
