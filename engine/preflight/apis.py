"""Finds the APIs that cannot be read now, or could not be once their conversion webhook is stopped."""

from collections.abc import AsyncIterator

from engine.apis.kind import Kind
from engine.apis.kinds import CAPI_MACHINES, FAMILIES, KINDS, MACHINES
from engine.clients.kube import ApiError
from engine.preflight.rules import webhook_would_stop
from engine.preflight.services import is_stopped_by_take_over, why_down
from engine.preflight.survey import Survey
from projections.findings.commands import oc
from projections.findings.finding import Finding, as_finding
from projections.findings.rule import Problem, Step
from projections.findings.rules.machinelog import api_unavailable
from projections.wording import sentence

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RESTORE = "Start the controller that serves the conversion webhook."


async def check(survey: Survey) -> AsyncIterator[Finding]:
    if not {MACHINES, CAPI_MACHINES} & {*survey.objects, *survey.failures}:
        cause = "The cluster has neither the Machine API nor the Cluster API."
        yield _unavailable(MACHINES, cause, oc("apply", "-f", "deploy/crds"))
    if survey.duties:
        name = survey.namespaces.machine_api
        if await survey.read(f"/api/v1/namespaces/{name}", f"the namespace {name}") == {}:
            yield _unavailable(MACHINES, f"The cluster has no namespace {name}.", "Set --namespace.")
    for kind in KINDS:
        error = survey.failures.get(kind)
        is_forbidden = isinstance(error, ApiError) and error.status == 403
        if is_forbidden:
            survey.skip(f"what depends on {_name(kind)}", error)
        is_convertible = kind.part == CAPI_MACHINES.part or any(
            kind in family for family in FAMILIES.values()
        )
        if is_convertible and kind in survey.versions and (finding := await _conversion(survey, kind)):
            yield finding
        elif error and not is_forbidden:
            fix = RESTORE if "conversion webhook" in str(error) else "Look at the API server's log."
            yield _unavailable(kind, sentence(str(error)), fix)


async def _conversion(survey: Survey, kind: Kind) -> Finding | None:
    crd = await survey.read(f"{CRDS}/{_name(kind)}", "the conversion webhooks of CRDs")
    webhook = crd and crd["spec"].get("conversion", {}).get("webhook")
    spoken = survey.versions[kind].partition("/")[2]
    if not crd or not webhook or not (others := sorted(set(crd["status"]["storedVersions"]) - {spoken})):
        return None
    stored = ", ".join(others)
    is_read = bool(survey.objects.get(kind))
    if (why := await why_down(survey, webhook["clientConfig"])) and not is_read:
        versions = webhook_would_stop.stored_versions(spoken, stored)
        return _unavailable(kind, "Its conversion webhook is down.", RESTORE, versions, why)
    if kind in survey.failures and "conversion webhook" in str(survey.failures[kind]):
        return None
    if not why and not is_stopped_by_take_over(survey, webhook["clientConfig"]):
        return None
    is_storage = any(version["storage"] and version["name"] == spoken for version in crd["spec"]["versions"])
    return webhook_would_stop.conversion(_name(kind), spoken, stored, is_storage, why)


def _unavailable(kind: Kind, cause: str, fix: Step, *evidence: str) -> Finding:
    problem = Problem(
        kind="API",
        name=_name(kind),
        headline=f"machinelog could not use {_name(kind)}",
        cause=cause,
        evidence=list(evidence),
        fix=[fix],
    )
    return as_finding(api_unavailable.RULE, problem)


def _name(kind: Kind) -> str:
    return ".".join(filter(None, [kind.plural, kind.group]))
