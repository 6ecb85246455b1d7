"""Finds the admission webhooks that block our writes now, or would once the stock controllers are stopped."""

from engine.clients.kube import Raw
from engine.preflight.permissions import ADMISSION
from engine.preflight.rules import webhook_would_stop
from engine.preflight.survey import TAKING_OVER, Survey
from engine.preflight.writes import Writes, ask_to_admit
from projections.findings.commands import oc
from projections.findings.rule import Problem, Step
from projections.findings.rules.machinelog import write_refused
from projections.wording import some

KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
IS_DOWN = "Its server is down, and a write is refused if its webhook does not answer."
STOCK = {
    f"{who}-{how}-webhook-configuration" for who in ("capi", "capa") for how in ("mutating", "validating")
}


async def check(survey: Survey, writes: Writes) -> None:
    explained: set[str] = set()
    for kind in KINDS:
        for raw in await survey.read_all(f"/apis/{ADMISSION}/v1/{kind.lower()}s", "admission webhooks") or ():
            if await _check_configuration(survey, writes, kind, raw):
                explained.update(webhook["name"] for webhook in raw["webhooks"])
    for (by, name), evidence in writes.refusals.items():
        if by == "webhook":
            _refuses(survey, "Webhook", name, "It denied a dry run.", evidence, *ask_to_admit(survey))
        elif by == "down" and name not in explained:
            _refuses(survey, "Webhook", name, IS_DOWN, evidence, "Start its server.")


async def _check_configuration(survey: Survey, writes: Writes, kind: str, raw: Raw) -> bool:
    """Whether it has a finding."""
    name = raw["metadata"]["name"]
    down: list[str] = []
    stopping: list[str] = []
    is_stock = name in STOCK and survey.has("machines", "sync")
    for webhook in raw.get("webhooks") or ():
        guarded = writes.matching(webhook.get("rules"), webhook)
        if webhook.get("failurePolicy") == "Ignore" or not guarded:
            continue
        examples = some(list(map(str, guarded)), 3)
        calls = f"{webhook['name']} has failurePolicy Fail, and matches: {examples}"
        is_untried = not writes.admitted.intersection(guarded)
        if refused := writes.refusals.get(("down", webhook["name"])):
            down += refused
        elif is_untried and (why := await why_down(survey, webhook["clientConfig"])):
            down += [why, calls]
        elif is_untried and "url" in webhook["clientConfig"] and not is_stock:
            survey.skip(f"whether the webhook {webhook['name']} is up", "no dry run reached it")
        if is_stock or webhook_would_stop.is_stopped_by_take_over(survey, webhook["clientConfig"]):
            stopping.append(calls)
    removal: list[Step] = [
        f"Delete it once the stock operator is stopped, and no sooner. {TAKING_OVER}",
        oc("delete", kind.lower(), name),
    ]
    if down:
        fix = removal if stopping else ["Start its server."]
        _refuses(survey, kind, name, IS_DOWN, list(dict.fromkeys(down)), *fix)
    elif stopping:
        survey.report(webhook_would_stop.RULE, webhook_would_stop.admission(kind, name, stopping, removal))
    return bool(down or stopping)


async def why_down(survey: Survey, client_config: Raw) -> str:
    """Without calling the webhook. Empty if it is up, or if that cannot be told."""
    if not (service := client_config.get("service")):
        return ""
    path = f"/apis/discovery.k8s.io/v1/namespaces/{service['namespace']}/endpointslices"
    selector = f"kubernetes.io/service-name={service['name']}"
    slices = await survey.read_all(path, "the endpoints of webhooks", labelSelector=selector)
    endpoints = (endpoint for found in slices or () for endpoint in found.get("endpoints") or ())
    if slices is None or any(endpoint.get("conditions", {}).get("ready", True) for endpoint in endpoints):
        return ""
    return f"Service {service['namespace']}/{service['name']} has no ready endpoint"


def _refuses(survey: Survey, kind: str, name: str, cause: str, evidence: list[str], *fix: Step) -> None:
    headline = f"{kind} {name} would block machinelog's writes"
    problem = Problem(kind=kind, name=name, headline=headline, cause=cause, evidence=evidence, fix=fix)
    survey.report(write_refused.RULE, problem)
