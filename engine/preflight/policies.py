"""Finds the admission policies that would refuse our writes."""

from engine.clients.kube import Raw
from engine.preflight.permissions import ADMISSION, account_for
from engine.preflight.survey import TAKING_OVER, Survey
from engine.preflight.writes import Writes, ask_to_admit
from projections.findings.commands import oc, patch
from projections.findings.rule import Problem, Step
from projections.findings.rules.machinelog import write_refused
from projections.wording import some

POLICIES = f"/apis/{ADMISSION}/v1/validatingadmissionpolicies"
BINDINGS = f"/apis/{ADMISSION}/v1/validatingadmissionpolicybindings"
ACCOUNT = account_for(("sync",))
GUARDS_MIRRORS = "It lets only the stock controllers change a mirror, so no mirror could follow its source."


async def check(survey: Survey, writes: Writes) -> None:
    refusing = {name: evidence for (by, name), evidence in writes.refusals.items() if by == "policy"}
    guarding_mirrors: dict[str, Raw] = {}
    untried = []
    bindings = [raw["spec"] for raw in await survey.read_all(BINDINGS, "admission policies") or ()]
    for policy in await survey.read_all(POLICIES, "admission policies") or ():
        name, constraints = policy["metadata"]["name"], policy["spec"].get("matchConstraints") or {}
        guarded = {
            write
            for binding in bindings
            if binding["policyName"] == name and "Deny" in binding["validationActions"]
            for write in writes.matching(
                constraints.get("resourceRules"), constraints, binding.get("matchResources") or {}
            )
        }
        if guarded and survey.has("sync") and _guards_mirrors_from(survey.user, policy):
            guarding_mirrors[name] = policy
            refusing.setdefault(name, []).append(f"Its matchConditions exempt others, but not {survey.who}")
        elif guarded - writes.admitted and name not in refusing:
            untried.append(name)
    if untried:
        survey.skip(f"the admission policies {some(untried, 10)}", "a write that they guard had no dry run")
    for name, evidence in refusing.items():
        cause = "It denied a dry run."
        fix: list[Step] = [*ask_to_admit(survey)]
        if name in guarding_mirrors:
            cause = GUARDS_MIRRORS
            fix = _exempting(guarding_mirrors[name], survey.user)
        problem = Problem(
            kind="ValidatingAdmissionPolicy",
            name=name,
            headline=f"ValidatingAdmissionPolicy {name} would refuse the writes of {survey.who}",
            cause=cause,
            evidence=evidence,
            fix=fix,
        )
        survey.report(write_refused.RULE, problem)


def _exempting(policy: Raw, user: str) -> list[Step]:
    condition = {"name": "except-machinelog", "expression": f'request.userInfo.username != "{ACCOUNT}"'}
    changes = patch({"spec": {"matchConditions": [condition]}}, "strategic")
    steps: list[Step] = []
    if _guards_mirrors_from(ACCOUNT, policy):
        steps += [
            f"Exempt machinelog's service account, once the stock operator is stopped. {TAKING_OVER}",
            oc("patch", "validatingadmissionpolicy", policy["metadata"]["name"], *changes),
        ]
    if user != ACCOUNT:
        steps.append(f"To check machinelog's service account, add --as {ACCOUNT}")
    return steps


def _guards_mirrors_from(user: str, policy: Raw) -> bool:
    """Told by its text, since a dry run needs a mirror, and there may be none yet."""
    conditions = " ".join(match["expression"] for match in policy["spec"].get("matchConditions") or ())
    is_exempt = any(f"{quote}{user}{quote}" in conditions for quote in "'\"") and bool(user)
    return "authoritativeAPI" in conditions and ":machine-api-controllers" in conditions and not is_exempt
