"""Finds the APIs that cannot be read now, or could not be once their conversion webhook is stopped."""

from collections.abc import AsyncIterator

from engine.apis.kind import Kind
from engine.apis.kinds import CAPI_MACHINES, FAMILIES, KINDS, MACHINES
from engine.clients.kube import ApiError
from engine.preflight.services import is_stopped_by_take_over, why_down
from engine.preflight.survey import Survey
from projections.findings.commands import oc
from projections.findings.finding import Finding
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
        is_convertible = kind.part == CAPI_MACHINES.part or any(kind in each for each in FAMILIES.values())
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
    stored = f"machinelog speaks {spoken}, and objects may be stored as {', '.join(others)}"
    is_read = bool(survey.objects.get(kind))
    if (why := await why_down(survey, webhook["clientConfig"])) and not is_read:
        return _unavailable(kind, "Its conversion webhook is down.", RESTORE, stored, why)
    if kind in survey.failures and "conversion webhook" in str(survey.failures[kind]):
        return None
    if not why and not is_stopped_by_take_over(survey, webhook["clientConfig"]):
        return None
    is_current = any(each["storage"] and each["name"] == spoken for each in crd["spec"]["versions"])
    return Finding(
        code="WebhookWouldStop",
        severity="warning" if is_current else "error",
        kind="CustomResourceDefinition",
        name=_name(kind),
        headline=f"Some {_name(kind)} may be unreadable without their conversion webhook",
        cause="The webhook is down." if why else "A stock controller that the take-over stops serves it.",
        evidence=[stored, *filter(None, [why])],
        fix=[
            f"While the webhook runs, write each object once so that it is stored as {spoken}. Then remove "
            f"{', '.join(others)} from the CRD's status.storedVersions."
            if is_current
            else "Leave the stock controllers running, and the duties machines and sync out of --manage."
        ],
    )


def _unavailable(kind: Kind, cause: str, fix: str, *evidence: str) -> Finding:
    return Finding(
        code="APIUnavailable",
        kind="API",
        name=_name(kind),
        headline=f"machinelog could not use {_name(kind)}",
        cause=cause,
        evidence=list(evidence),
        fix=[fix],
    )


def _name(kind: Kind) -> str:
    return ".".join(filter(None, [kind.plural, kind.group]))
