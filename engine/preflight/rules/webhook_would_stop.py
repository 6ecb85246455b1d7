"""A stock controller that the take-over stops serves a webhook that machinelog's reads or writes need.

It is found in the webhook configurations and the CRDs.

Confirm: Read the configuration or CRD that it names, and see which Service the webhook calls.

Fix: Delete an admission webhook's configuration during the
[take-over](deploying.md#taking-over-from-the-stock-controllers), once the stock operator is stopped. For a
conversion webhook, first write each object once, so that it is stored in the version that machinelog speaks.
If that is not the storage version, leave the stock controllers running.
"""

from engine.clients.kube import Raw
from engine.preflight.survey import Survey
from projections.findings.rule import Problem, Rule, Step

RULE = Rule("WebhookWouldStop", __doc__)


def is_stopped_by_take_over(survey: Survey, client_config: Raw) -> bool:
    service = client_config.get("service") or {}
    if service.get("name", "").startswith("machine-api-operator"):
        return survey.has("machines", "health")
    return service.get("namespace") == survey.namespaces.cluster_api and survey.has("machines", "sync")


def admission(kind: str, name: str, calls: list[str], removal: list[Step]) -> Problem:
    return Problem(
        kind=kind,
        name=name,
        headline=f"{kind} {name} would block machinelog's writes after the take-over",
        cause="A stock controller serves it, and a write is refused if its webhook does not answer.",
        evidence=calls,
        fix=removal,
    )


def conversion(crd: str, spoken: str, others: str, is_storage: bool, why_down: str) -> Problem:
    """`spoken` is the version that machinelog speaks, and `others` are those that may be stored too."""
    fix = "Leave the stock controllers running, and the duties machines and sync out of --manage."
    if is_storage:
        fix = (
            f"While the webhook runs, write each object once so that it is stored as {spoken}. Then remove "
            f"{others} from the CRD's status.storedVersions."
        )
    served_by_stock = "A stock controller that the take-over stops serves it."
    return Problem(
        severity="warning" if is_storage else "error",
        kind="CustomResourceDefinition",
        name=crd,
        headline=f"Some {crd} may be unreadable without their conversion webhook",
        cause="The webhook is down." if why_down else served_by_stock,
        evidence=list(filter(None, [stored_versions(spoken, others), why_down])),
        fix=[fix],
    )


def stored_versions(spoken: str, others: str) -> str:
    return f"machinelog speaks {spoken}, and objects may be stored as {others}"
