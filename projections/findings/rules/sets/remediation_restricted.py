"""A MachineHealthCheck has an unhealthy Machine, and `maxUnhealthy` keeps it from acting.

It is reported at once, with each Machine that counts against the limit, and why.

Confirm: Describe the MachineHealthCheck, and look for what those Machines share.

Fix: Fix that cause, such as the network, a zone or expired certificates. The check then goes on by itself.
Raising `maxUnhealthy` would replace them all at once.
"""

from projections.findings import commands, subjects
from projections.findings.evidence import MOST_NAMED, is_absence_real
from projections.findings.rule import Problem, Problems, Rule, Waiting
from projections.wording import some
from statecharts.policies import health
from statecharts.state.entities import HealthCheck, Machine
from statecharts.state.fleet import Fleet

RULE = Rule("RemediationRestricted", __doc__)


@RULE.check(subjects.health_checks)
def check_is_held_back(check: HealthCheck, context: subjects.Context) -> Problems:
    """Machines that are only starting or leaving count against the limit, but are no reason to report it."""
    fleet, restriction = context.fleet, health.restriction(check)
    machines = [fleet.machines[id] for id in sorted(check.not_healthy)]
    held = [machine.name for machine in machines if check.targets[machine.id] == "Unhealthy"]
    if check.view.paused:
        why = "It is paused"
    elif not restriction:
        why = check.warnings.get("RemovalsLimited", "")
    elif held:
        yield _restricted(fleet, check, restriction, sorted(machines, key=lambda machine: machine.name))
        return
    else:  # these will be unhealthy once their timeout is up
        why = restriction
        held = [m.name for m in machines if m.node and health.assess_in(fleet, check.view, m).due]
    if why and held:
        message = f"MachineHealthCheck {check.name} will not remediate {some(held)} for now"
        yield Waiting(message=message, evidence=[why], related=held)


def _restricted(fleet: Fleet, check: HealthCheck, why: str, machines: list[Machine]) -> Problem:
    names = [machine.name for machine in machines]
    shown = machines[:MOST_NAMED]
    evidence = [f"{machine.name}: {_why_unhealthy(fleet, check, machine)}" for machine in shown]
    if rest := names[MOST_NAMED:]:
        evidence.append(f"And {some(rest)}")
    return Problem(
        related=names,
        headline=f"MachineHealthCheck {check.name} may not remediate its Machines",
        cause=f"{why}.",
        evidence=evidence,
        confirm=[commands.on("describe", check.view)],
        fix=[
            "Fix the cause that they share, such as the network, a zone or expired certificates.",
            "The check then goes on by itself. Raising maxUnhealthy would replace them all at once.",
        ],
    )


def _why_unhealthy(fleet: Fleet, check: HealthCheck, machine: Machine) -> str:
    """The log's reason gives the check's timeout, and takes a missing Node to be gone."""
    found = health.assess_in(fleet, check.view, machine)
    if found.symptom:
        return f"its Node has had {found.symptom} for more than {found.timeout:g}s"
    if found.missing_node and not is_absence_real(fleet):
        return f"its Node {found.missing_node} is not in this dump"
    return found.reason
