"""machinelog raised an exception over an object.

It [does nothing more for that object](running.md#objects-that-are-set-aside), and the others carry on.

Confirm: The finding says where in machinelog it was raised. Look for an unusual value in the object.

Fix: Correct that value: machinelog tries again whenever the object changes. Report the fault, with the
output of `machinelog export`.
"""

from typing import Any

from projections.findings import commands, subjects
from projections.findings.rule import Problem, Problems, Rule
from projections.wording import sentence
from statecharts.model.faults import fault_in
from statecharts.state.entities import Entity

RULE = Rule("SetAside", __doc__, quotes_logs=False)


@RULE.check(subjects.entities_set_aside)
def is_set_aside(entity: Entity, context: subjects.Context) -> Problems:
    yield _problem(subjects.KINDS[type(entity)], entity.name, entity.fault)


def cannot_diagnose(subject: subjects.Subject[Any], error: Exception) -> Problem:
    return _problem(subject.kind, subject.name, f"It cannot be diagnosed: {fault_in(error)}")


def _problem(kind: str, name: str, fault: str) -> Problem:
    effect = "machinelog does nothing for it, and tries again whenever it changes. Other objects carry on"
    fix = "Look for an unusual value in it, and report the fault with the output of:"
    return Problem(
        shared_cause=fault,
        headline=f"{kind} {name} is set aside",
        cause=sentence(fault),
        evidence=[effect],
        fix=[fix, commands.machinelog("export")],
    )
