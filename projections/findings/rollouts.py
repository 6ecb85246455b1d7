"""A rollout that does not go on, and a label or an annotation that cannot be followed."""

from collections.abc import Callable, Iterator

from projections.findings import commands
from projections.findings.finding import Finding, Keyed
from projections.status.rollout_plan import in_words
from projections.status.rollout_status import still_due, waits_for
from projections.wording import sentence
from statecharts.charts.machine import waits_for as machine_waits_for
from statecharts.charts.rollout import due_at
from statecharts.model import names
from statecharts.model.rollouts import FailedAttempt, RolloutDrain
from statecharts.policies.rollouts import holds, other_sets
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.policies.rollouts.requests import invalid_request
from statecharts.policies.rollouts.scope import RolloutScope
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet

CausesOf = Callable[[Machine], list[str]]  # by its own findings
NONE_IS_REMOVED = "No Machine that serves is removed meanwhile"


def of_set(fleet: Fleet, machine_set: MachineSet, causes_of: CausesOf) -> Iterator[Keyed]:
    view, state = machine_set.view, machine_set.rollout_state
    if problem := invalid_request(view):
        finding = Finding(
            code="InvalidSpec",
            kind="MachineSet",
            name=view.name,
            headline=f"MachineSet {view.name} has a label or an annotation that machinelog cannot follow",
            cause=problem,
            evidence=["None of its Machines is replaced meanwhile"],
            fix=["Correct or remove it:", commands.on("edit", view)],
        )
        yield None, finding
        if not other_sets.missing_pods(fleet, view):
            return
    is_overdue = (due := due_at(machine_set)) is not None and fleet.now >= due
    if state == "Waiting.Stalled" or is_overdue or other_sets.missing_pods(fleet, view):
        yield None, _stopped(RolloutScope.of(fleet, machine_set), machine_set, causes_of)


def _stopped(r: RolloutScope, machine_set: MachineSet, causes_of: CausesOf) -> Finding:
    fleet, view, state = r.fleet, r.view, machine_set.rollout_state
    finding = Finding(
        code="RolloutStalled",
        severity="warning" if state in ("Waiting.Blocked", "Replacing.Queued") else "error",
        kind="MachineSet",
        name=view.name,
        headline=f"The rollout of MachineSet {view.name} has stopped",
        cause=sentence(r.stall or r.obstacle or f"it waits for {waits_for(r, machine_set)}"),
        since=machine_set.rollout_since,
        evidence=still_due(r),
        confirm=[f"machinelog rollout status {commands.word(view.name)}"],
        fix=["Remove that cause, and the rollout goes on by itself."],
        related=[each.name for each in (*r.replacements, *r.leaving)],
    )
    if r.settings.drain and other_sets.missing_pods(fleet, view):
        _explain_missing_pods(finding, r, r.settings.drain)
    elif r.failure:
        _explain_failure(finding, r, r.failure)
    elif state == "Waiting.Stalled" and (r.due_again or r.stalled):
        _explain_attempt(finding, r, causes_of)
    elif not fleet.is_dump and "rollouts" not in fleet.run.duties:
        finding.cause, finding.severity = "No daemon runs with the duty rollouts.", "warning"
        finding.fix, finding.prevent = [], commands.run_with(fleet, "rollouts")
    return finding


def _explain_missing_pods(finding: Finding, r: RolloutScope, drain: RolloutDrain) -> None:
    finding.evidence.append("No rollout in the cluster drains another Machine meanwhile")
    finding.confirm = [
        commands.in_namespace(namespace, "get", "pods", "-o", "wide")
        for namespace in sorted({each.workload.namespace for each in drain.workloads})[:3]
    ]
    finding.confirm.append("If pods fail only on the new Nodes, the template is at fault.")
    finding.fix = [
        "Get those pods to run, and the rollout goes on by itself.",
        "If the template is at fault, revert it in each set. The new Machines are then replaced again:",
        commands.on("edit", r.view),
        "Meanwhile, cordon the new Nodes and delete those pods, if other Nodes can take them.",
    ]
    if drain.ended:
        is_stopped = r.settings.is_paused or r.settings.is_aborted
        twice = " (run it twice, since the first time only ends the pause or the abort)" if is_stopped else ""
        finding.fix += [
            f"To go on without those pods, which may cost the next Machine's too{twice}:",
            _resume(r),
        ]


def _explain_failure(finding: Finding, r: RolloutScope, failure: FailedAttempt) -> None:
    finding.cause = failure.cause
    finding.evidence.append(NONE_IS_REMOVED)
    finding.related.append(failure.machine)
    finding.fix = [
        "Correct or revert the template, and the rollout goes on by itself:",
        commands.on("edit", r.view),
        "If the template is right, and the cause is gone or does no harm, go on:",
        _resume(r),
    ]


def _explain_attempt(finding: Finding, r: RolloutScope, causes_of: CausesOf) -> None:
    finding.cause = why_of_no_use(r, [*r.due_again, *r.stalled][0], causes_of)
    finding.evidence.append(NONE_IS_REMOVED)
    finding.fix = [
        "Correct or revert the template. The attempt is then cleared away:",
        commands.on("edit", r.view),
    ]
    if r.stalled:
        finding.fix += [
            "If the cause was elsewhere and is gone, delete the attempt, and another is made:",
            *(commands.on("delete", each.view) for each in r.stalled),
            "Its instance is lost with it, and the Machine that it was to replace stays.",
        ]


def _resume(r: RolloutScope) -> str:
    return f"machinelog rollout resume {commands.word(r.view.name)}"


def why_of_no_use(r: RolloutScope, new: RolloutMachine, causes_of: CausesOf) -> str:
    if new.due_again_by and not new.has_failed:
        return f"Its new Machine {new.name} is due again, and so would the next one be. {_why_due(new)}"
    return f"Its replacement {new.name} does not come up. {_why_not_up(r, new, causes_of)}"


def _why_due(new: RolloutMachine) -> str:
    for field, old, wanted in new.drift[:1]:
        said = (
            f"It was made from the template, but has {field} {old or 'unset'} in place of {wanted or 'none'}."
        )
        if new.view.api == "MachineAPI" and set(old.split()) < set(wanted.split()):
            return (
                f"{said} Likely the cluster does not know a field of the template, and its webhook drops it."
            )
        return said
    return sentence(in_words(new.due_again_by[0]))


def _why_not_up(r: RolloutScope, new: RolloutMachine, causes_of: CausesOf) -> str:
    scope = new.scope
    if scope and (causes := causes_of(scope.machine)):
        return causes[0]
    if why := r.unfit.get(new):
        return sentence(why)
    waits = f"it waits for {(scope and machine_waits_for(scope)) or 'its Node to be Ready'}"
    errors = [each.error for each in scope.machine.requests.values()] if scope else []
    error = next(filter(None, [*errors, new.view.last_error]), "")
    return sentence(f"{waits}: {error}" if error else waits)


def unknown_keys(fleet: Fleet, machine: Machine) -> Iterator[Keyed]:
    """Each holds the Machine. Where its set has such a key too, that is likely where it came from."""
    view, machine_set = machine.view, fleet.set_of(machine.view)
    if view.deleted or (machine_set and machine_set.view.rollout.invalid):
        return
    node = fleet.nodes.get(machine.node.name) if machine.node else None
    for part, key in holds.unknown_keys(view.labels, view.annotations, holds.KNOWN_ON_MACHINES):
        removal = commands.on(_verb(part), view, f"{key}-")
        yield ("Machine", part, key), _unknown("Machine", view.name, f"the unknown {part} {key}", removal)
    if node:
        for part, key in holds.unknown_keys(node.labels, node.annotations, holds.KNOWN_ON_MACHINES):
            removal = commands.on_node(_verb(part), node.name, f"{key}-")
            yield ("Node", part, key), _unknown("Node", node.name, f"the unknown {part} {key}", removal)
    if "rollouts" in fleet.run.duties and machine_set and machine_set.rollout_state != "Idle":
        for pod, hold in zip(machine.holding_pods, machine.pod_summary.holds, strict=False):
            if hold != holds.DO_NOT_DISRUPT:
                namespace, _, name = pod.partition("/")
                look = commands.in_namespace(namespace, "edit", "pod", commands.value(name))
                yield ("Pod", hold), _unknown("Pod", pod, hold, look)


def _verb(part: str) -> str:
    return "label" if part == "label" else "annotate"


def _unknown(kind: str, name: str, key: str, removal: str) -> Finding:
    hold = f'{names.DO_NOT_DISRUPT_ANNOTATION}: "true"'
    return Finding(
        code="InvalidSpec",
        severity="warning",
        kind=kind,
        name=name,
        headline=f"{kind} {name} has a label or an annotation that machinelog cannot follow",
        cause=f"It has {key}.",
        evidence=["No rollout removes that Machine meanwhile"],
        fix=[f"To keep holding the Machine, first add the annotation {hold}. Then remove this one:", removal],
    )
