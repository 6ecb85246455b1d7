"""Asks the API server about each permission that the duties need."""

import asyncio
from collections.abc import AsyncIterator

from engine.clients.kube import MOST_AT_ONCE
from engine.preflight.permissions import Permission
from engine.preflight.survey import Survey
from projections.findings.finding import Finding
from projections.wording import counted

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
OVERLAYS = {"observe": set(), "assist": {"csrs", "repairs", "pools", "rollouts"}}  # `manage` has every duty


async def check(survey: Survey) -> AsyncIterator[Finding]:
    turns = asyncio.Semaphore(MOST_AT_ONCE)

    async def is_allowed(each: Permission) -> bool:
        resource, _, subresource = each.resource.partition("/")
        asked = each._asdict() | {"resource": resource, "subresource": subresource}
        async with turns:
            review = await survey.subject.request("POST", REVIEWS, {"spec": {"resourceAttributes": asked}})
        return bool(review["status"]["allowed"])

    answers = await asyncio.gather(*map(is_allowed, survey.needed))
    if lacking := [each for each, answer in zip(survey.needed, answers, strict=True) if not answer]:
        yield _finding(survey, lacking)
    for each in survey.fleet.checks.values() if survey.has("health") else ():
        if each.view.template:
            survey.skip(f"RBAC for the remediationTemplate of {each.name}", "no overlay grants it")


def ask_to_admit(survey: Survey) -> list[str]:
    """An administrator who runs the check is not who will write."""
    if survey.user.startswith("system:serviceaccount:"):
        return [f"Ask its owner to admit the writes of {survey.user}."]
    account = account_for(survey.duties)
    return [
        f"Ask its owner to admit the writes of machinelog's service account, {account}.",
        f"This dry run was made as {survey.who}. To make it as that account, add --as {account}",
    ]


def _finding(survey: Survey, lacking: list[Permission]) -> Finding:
    verbs: dict[tuple[Permission, str], list[str]] = {}
    for each in lacking:
        purpose = ", ".join(survey.needed[each]) or "watching"
        verbs.setdefault((each._replace(verb=""), purpose), []).append(each.verb)
    overlay, account = overlay_for(survey.duties), account_for(survey.duties)
    return Finding(
        code="PermissionMissing",
        kind="User",
        name=survey.who,
        headline=f"User {survey.who} lacks {counted(len(lacking), 'permission')} in Kubernetes",
        cause="No role that is bound to this user allows these requests.",
        evidence=[
            f"May not {each._replace(verb=', '.join(found))} (for {purpose})"
            for (each, purpose), found in verbs.items()
        ],
        fix=[
            f"The overlay {overlay} grants them to {account}, with its duties. See docs/deploying.md.",
            "To run machinelog as another user or on other namespaces, bind such roles yourself.",
        ],
    )


def overlay_for(duties: tuple[str, ...]) -> str:
    return next((name for name, has in OVERLAYS.items() if has.issuperset(duties)), "manage")


def account_for(duties: tuple[str, ...]) -> str:
    return f"system:serviceaccount:machinelog:machinelog-{overlay_for(duties)}"
