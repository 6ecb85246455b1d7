"""A stock controller that the take-over stops serves a webhook that machinelog's reads or writes need.

It is found in the webhook configurations and the CRDs.

Confirm: Read the configuration or CRD that it names, and see which Service the webhook calls.

Fix: Delete an admission webhook's configuration during the
[take-over](deploying.md#taking-over-from-the-stock-controllers), once the stock operator is stopped. For a
conversion webhook, first write each object once, so that it is stored in the version that machinelog speaks.
If that is not the storage version, leave the stock controllers running.
"""

from projections.findings.finding import Finding, as_finding
from projections.findings.rule import Problem, Rule, Step

RULE = Rule("WebhookWouldStop", __doc__)


def admission(kind: str, name: str, calls: list[str], removal: list[Step]) -> Finding:
    problem = Problem(
        kind=kind,
        name=name,
        headline=f"{kind} {name} would block machinelog's writes after the take-over",
        cause="A stock controller serves it, and a write is refused if its webhook does not answer.",
        evidence=calls,
        fix=removal,
    )
    return as_finding(RULE, problem)


def conversion(crd: str, spoken: str, others: str, is_storage: bool, why_down: str) -> Finding:
    """`spoken` is the version that machinelog speaks, and `others` are those that may be stored too."""
    fix = "Leave the stock controllers running, and the duties machines and sync out of --manage."
    if is_storage:
        fix = (
            f"While the webhook runs, write each object once so that it is stored as {spoken}. Then remove "
            f"{others} from the CRD's status.storedVersions."
        )
    problem = Problem(
        severity="warning" if is_storage else "error",
        kind="CustomResourceDefinition",
        name=crd,
        headline=f"Some {crd} may be unreadable without their conversion webhook",
        cause="The webhook is down."
        if why_down
        else "A stock controller that the take-over stops serves it.",
        evidence=list(filter(None, [stored_versions(spoken, others), why_down])),
        fix=[fix],
    )
    return as_finding(RULE, problem)


def stored_versions(spoken: str, others: str) -> str:
    return f"machinelog speaks {spoken}, and objects may be stored as {others}"
