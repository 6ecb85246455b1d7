"""Dry runs of the writes that the manual asks of a person. ROSA and OpenShift Dedicated deny them."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.apis.config_v1.cluster_version import CLUSTER_VERSION
from engine.apis.kinds import SETS
from engine.clients.kube import ApiError, Raw
from engine.errors import Unreachable
from engine.preflight.survey import Survey, has_status
from engine.preflight.writes import NAME
from projections.findings.rule import Problem
from projections.findings.rules.machinelog import write_refused

CREDENTIALS_API = "cloudcredential.openshift.io/v1"
DENIERS = {"Webhook": write_refused.WEBHOOK_DENIES, "ValidatingAdmissionPolicy": write_refused.POLICY_DENIES}


class Step(NamedTuple):
    what: str
    method: str
    path: str
    body: Raw
    instead: str


async def check(survey: Survey) -> None:
    if survey.is_in_pod:
        return
    for step in _steps(survey):
        try:
            await survey.kube.request(step.method, step.path, step.body, {"dryRun": "All"})
        except (ApiError, Unreachable) as error:
            if problem := _denial(step, str(error)):
                survey.report(write_refused.RULE, problem)
            elif not has_status(error, 404):
                survey.skip(f"whether you may {step.what}", str(error))


def _steps(survey: Survey) -> Iterator[Step]:
    request = {
        "apiVersion": CREDENTIALS_API,
        "kind": "CredentialsRequest",
        "metadata": {"name": NAME},
        "spec": {"secretRef": {"name": NAME, "namespace": "default"}},
    }
    path = f"/apis/{CREDENTIALS_API}/namespaces/default/credentialsrequests"  # ours may not exist yet
    instead = "Take it out of the overlay, and create the Secret aws yourself."
    yield Step("create the overlay's CredentialsRequest", "POST", path, request, instead)
    if survey.has("machines", "health", "sync"):
        path = CLUSTER_VERSION.path(survey.namespaces, "version")
        instead = "The stock controllers cannot be stopped, so stay with the overlay assist."
        yield Step("override operators in the ClusterVersion", "PATCH", path, {}, instead)
    # Without --as, the dry runs of machinelog's own writes are the caller's too.
    if survey.has("rollouts") and survey.subject is not survey.kube:
        for raw in survey.objects.get(SETS, [])[:1]:
            path = SETS.path(survey.namespaces, raw["metadata"]["name"])
            instead = "Nor may you annotate one, so you cannot start or stop a rollout."
            yield Step("change a MachineSet", "PATCH", path, {}, instead)


def _denial(step: Step, error: str) -> Problem | None:
    for kind, pattern in DENIERS.items():
        if found := pattern.search(error):
            return Problem(
                kind=kind,
                name=found[1],
                headline=f"{kind} {found[1]} would not let you {step.what}",
                cause="It denied a dry run. ROSA and OpenShift Dedicated deny this to administrators too.",
                evidence=[error[found.start() :]],
                fix=[step.instead, "See docs/deploying.md, ROSA and OpenShift Dedicated."],
            )
    return None
