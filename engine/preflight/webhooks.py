"""Finds the admission webhooks that block our writes now, or would once the stock controllers are stopped."""

from collections.abc import AsyncIterator, Sequence

from engine.clients.kube import Raw
from engine.preflight.overlays import ask_to_admit
from engine.preflight.permissions import ADMISSION
from engine.preflight.rules import webhook_would_stop
from engine.preflight.services import is_stopped_by_take_over, why_down
from engine.preflight.survey import TAKING_OVER, Survey
from engine.preflight.writes import Writes
from projections.findings.commands import oc
from projections.findings.finding import Finding, as_finding
from projections.findings.rule import Problem, Step
from projections.findings.rules.machinelog import write_refused
from projections.wording import some

KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
STOCK = {
    f"{who}-{how}-webhook-configuration" for who in ("capi", "capa") for how in ("mutating", "validating")
}


async def check(survey: Survey, writes: Writes) -> AsyncIterator[Finding]:
    explained: set[str] = set()
    for kind in KINDS:
        for raw in await survey.read_all(f"/apis/{ADMISSION}/v1/{kind.lower()}s", "admission webhooks") or ():
            if finding := await _of_configuration(survey, writes, kind, raw):
                explained.update(webhook["name"] for webhook in raw["webhooks"])
                yield finding
    for by, name in dict.fromkeys((refusal.by, refusal.name) for refusal in writes.refusals):
        if by == "webhook":
            cause, fix = "It denied a dry run.", ask_to_admit(survey)
            yield _refused("Webhook", name, cause, writes.refused(by, name), fix)
        elif by == "down" and name not in explained:
            yield _down("Webhook", name, writes.refused(by, name), ["Start its server."])


async def _of_configuration(survey: Survey, writes: Writes, kind: str, raw: Raw) -> Finding | None:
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
        if refused := writes.refused("down", webhook["name"]):
            down += refused
        elif is_untried and (why := await why_down(survey, webhook["clientConfig"])):
            down += [why, calls]
        elif is_untried and "url" in webhook["clientConfig"] and not is_stock:
            survey.skip(f"whether the webhook {webhook['name']} is up", "no dry run reached it")
        if is_stock or is_stopped_by_take_over(survey, webhook["clientConfig"]):
            stopping.append(calls)
    removal: list[Step] = [
        f"Delete it once the stock operator is stopped, and no sooner. {TAKING_OVER}",
        oc("delete", kind.lower(), name),
    ]
    if down:
        return _down(kind, name, list(dict.fromkeys(down)), removal if stopping else ["Start its server."])
    return webhook_would_stop.admission(kind, name, stopping, removal) if stopping else None


def _down(kind: str, name: str, evidence: list[str], fix: Sequence[Step]) -> Finding:
    cause = "Its server is down, and a write is refused if its webhook does not answer."
    return _refused(kind, name, cause, evidence, fix)


def _refused(kind: str, name: str, cause: str, evidence: list[str], fix: Sequence[Step]) -> Finding:
    headline = f"{kind} {name} would block machinelog's writes"
    problem = Problem(kind=kind, name=name, headline=headline, cause=cause, evidence=evidence, fix=fix)
    return as_finding(write_refused.RULE, problem)
