"""Finds the APIs that cannot be read now, or could not be once their conversion webhook is stopped."""

from engine.apis.kind import Kind
from engine.apis.kinds import CAPI_MACHINES, FAMILIES, KINDS, MACHINES
from engine.preflight.rules import webhook_would_stop
from engine.preflight.survey import Survey, has_status
from engine.preflight.webhooks import why_down
from projections.findings.commands import oc
from projections.findings.rule import Problem, Step
from projections.findings.rules.machinelog import api_unavailable
from projections.wording import sentence

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RESTORE = "Start the controller that serves the conversion webhook."


async def check(survey: Survey) -> None:
    if not {MACHINES, CAPI_MACHINES} & {*survey.objects, *survey.failures}:
        cause = "The cluster has neither the Machine API nor the Cluster API."
        _unavailable(survey, MACHINES, cause, oc("apply", "-f", "deploy/crds"))
    if survey.duties:
        name = survey.namespaces.machine_api
        if await survey.read(f"/api/v1/namespaces/{name}", f"the namespace {name}") == {}:
            _unavailable(survey, MACHINES, f"The cluster has no namespace {name}.", "Set --namespace.")
    for kind in KINDS:
        error = survey.failures.get(kind)
        if has_status(error, 403):
            survey.skip(f"what depends on {_name(kind)}", error)
        is_explained = await _check_conversion(survey, kind)
        if error and not has_status(error, 403) and not is_explained:
            fix = RESTORE if "conversion webhook" in str(error) else "Look at the API server's log."
            _unavailable(survey, kind, sentence(str(error)), fix)


async def _check_conversion(survey: Survey, kind: Kind) -> bool:
    """Whether its conversion webhook has a finding."""
    is_convertible = kind.part == CAPI_MACHINES.part or any(kind in family for family in FAMILIES.values())
    if not is_convertible or kind not in survey.versions:
        return False
    crd = await survey.read(f"{CRDS}/{_name(kind)}", "the conversion webhooks of CRDs")
    webhook = crd and crd["spec"].get("conversion", {}).get("webhook")
    spoken = survey.versions[kind].partition("/")[2]
    if not crd or not webhook or not (others := sorted(set(crd["status"]["storedVersions"]) - {spoken})):
        return False
    stored = ", ".join(others)
    if (why := await why_down(survey, webhook["clientConfig"])) and not survey.objects.get(kind):
        versions = webhook_would_stop.stored_versions(spoken, stored)
        _unavailable(survey, kind, "Its conversion webhook is down.", RESTORE, versions, why)
        return True
    if "conversion webhook" in str(survey.failures.get(kind)):
        return False
    if not why and not webhook_would_stop.is_stopped_by_take_over(survey, webhook["clientConfig"]):
        return False
    is_storage = any(version["storage"] and version["name"] == spoken for version in crd["spec"]["versions"])
    problem = webhook_would_stop.conversion(_name(kind), spoken, stored, is_storage, why)
    survey.report(webhook_would_stop.RULE, problem)
    return True


def _unavailable(survey: Survey, kind: Kind, cause: str, fix: Step, *evidence: str) -> None:
    name = _name(kind)
    headline = f"machinelog could not use {name}"
    problem = Problem(kind="API", name=name, headline=headline, cause=cause, evidence=evidence, fix=[fix])
    survey.report(api_unavailable.RULE, problem)


def _name(kind: Kind) -> str:
    return ".".join(filter(None, [kind.plural, kind.group]))
