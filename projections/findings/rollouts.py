"""A rollout that does not go on, and an annotation that cannot be followed."""

from collections.abc import Callable, Iterator

from projections.findings import commands
from projections.findings.finding import Finding, Keyed
from projections.status.rollout_status import waits_for
from projections.wording import sentence
from statecharts.charts.machine import waits_for as machine_waits_for
from statecharts.charts.rollout import due_at
from statecharts.policies.rollout_machines import RolloutMachine
from statecharts.policies.rollout_scope import RolloutScope, invalid_request
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet

CausesOf = Callable[[Machine], list[str]]  # by its own findings


def of_set(fleet: Fleet, machine_set: MachineSet, causes_of: CausesOf) -> Iterator[Keyed]:
    view, state = machine_set.view, machine_set.rollout_state
    if problem := invalid_request(view):
        yield (
            None,
            Finding(
                code="InvalidSpec",
                kind="MachineSet",
                name=view.name,
                headline=f"MachineSet {view.name} has an annotation that machinelog cannot follow",
                cause=problem,
                evidence=["None of its Machines is replaced meanwhile"],
                fix=["Correct or remove that annotation:", commands.on("edit", view)],
            ),
        )
        return
    is_overdue = (due := due_at(machine_set)) is not None and fleet.now >= due
    if state != "Waiting.Stalled" and not is_overdue:
        return
    r = RolloutScope.of(fleet, machine_set)
    finding = Finding(
        code="RolloutStalled",
        severity="warning" if state == "Waiting.Blocked" else "error",
        kind="MachineSet",
        name=view.name,
        headline=f"The rollout of MachineSet {view.name} has stopped",
        cause=sentence(r.stall or r.obstacle or f"it waits for {waits_for(r, machine_set)}"),
        since=machine_set.rollout_since,
        evidence=[f"{len(r.due)} of its {len(r.members)} Machines are still to be replaced"],
        confirm=[f"machinelog rollout status {commands.word(view.name)}"],
        fix=["Remove that cause, and the rollout goes on by itself."],
        related=[each.name for each in (*r.replacements, *r.leaving)],
    )
    if state == "Waiting.Stalled" and r.stalled:
        first = r.stalled[0]
        finding.cause = f"Its replacement {first.name} does not come up. {_cause(first, causes_of)}"
        finding.evidence.append("No Machine that serves is removed meanwhile")
        finding.fix = [
            "Correct or revert the template. The attempt is then cleared away:",
            commands.on("edit", view),
            "If the cause was elsewhere and is gone, delete the attempt, and another is made:",
            *(commands.on("delete", each.view) for each in r.stalled),
            "Its instance is lost with it, and the Machine that it was to replace stays.",
        ]
    elif not fleet.is_dump and "rollouts" not in fleet.run.duties:
        finding.cause, finding.severity = "No daemon runs with the duty rollouts.", "warning"
        finding.fix, finding.prevent = [], commands.run_with(fleet, "rollouts")
    yield None, finding


def _cause(replacement: RolloutMachine, causes_of: CausesOf) -> str:
    for field, old, new in replacement.drift[:1]:
        return f"It was made from the template, but has {field} {old or 'unset'} in place of {new or 'none'}."
    scope = replacement.scope
    if scope and (causes := causes_of(scope.machine)):
        return causes[0]
    if replacement.node and replacement.node.cordoned:
        return f"Its Node {replacement.node.name} is cordoned."
    return sentence(f"it waits for {(scope and machine_waits_for(scope)) or 'its Node to be Ready'}")
