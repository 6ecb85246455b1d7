"""An admission webhook or policy refuses a write of machinelog's, or a webhook that must be asked is down.

The finding names the webhook or policy, its message, and the write. `preflight` finds it by server-side dry
runs, the endpoints of a webhook's Service, and the exemptions of OpenShift's policies on mirrors.

Confirm: Read the ValidatingAdmissionPolicy, or look for the webhook's name in the webhook configurations.

Fix: Correct what it objects to, or exempt machinelog's service account. Start a webhook's server that is
down. If machinelog has [replaced that controller](deploying.md#taking-over-from-the-stock-controllers),
delete the webhook's configuration instead.
"""

import re

from projections.findings import commands, subjects
from projections.findings.rule import Problem, Problems, Rule, Run, Say
from projections.requests import request
from projections.wording import sentence
from statecharts.state.entities import Entity

RULE = Rule("WriteRefused", __doc__)
# As the API server words them.
WEBHOOK_IS_DOWN = re.compile(r'failed calling webhook "([\w.-]+)"')
WEBHOOK_DENIES = re.compile(r'admission webhook "([\w.-]+)" denied')
POLICY_DENIES = re.compile(r"ValidatingAdmissionPolicy '([\w.-]+)'")
CONFIGURATIONS = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
COLUMNS = "custom-columns=KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name"
FIND_WEBHOOK = (commands.oc("get", CONFIGURATIONS, "-o", COLUMNS), "That shows which configuration has it.")


@RULE.check(subjects.entities)
def write_is_refused(entity: Entity, context: subjects.Context) -> Problems:
    failing = [(request(pending.effect), pending.error) for pending in entity.requests.values()]
    for action, error in [*failing, ("Update its status", entity.publish_error)]:
        if error and (problem := _refusal(entity, action, error)):
            yield problem
            return


def _refusal(entity: Entity, action: str, error: str) -> Problem | None:
    confirm: list[Say | Run] = [*FIND_WEBHOOK]
    if found := WEBHOOK_IS_DOWN.search(error):
        headline = f"The webhook {found[1]} is down, and blocks machinelog's writes"
        fix = [
            "Start the controller that serves it.",
            "If machinelog has replaced that controller, delete the webhook's configuration instead, as "
            "docs/deploying.md shows.",
        ]
    elif found := WEBHOOK_DENIES.search(error):
        headline = f"The webhook {found[1]} refuses machinelog's writes"
        fix = ["Correct what it objects to, or exempt machinelog's service account from it."]
    elif found := POLICY_DENIES.search(error):
        headline = f"The admission policy {found[1]} refuses machinelog's writes"
        confirm = [commands.oc("get", f"validatingadmissionpolicy/{found[1]}", "-o", "yaml")]
        fix = [
            "Correct what it objects to.",
            "If it protects mirrors, add machinelog's service account to its exemptions, as "
            "docs/deploying.md shows.",
        ]
    else:
        return None
    return Problem(
        shared_cause=found[1],
        headline=headline,
        cause=sentence(error),
        quotes=[error],
        evidence=[f"It blocks this for {subjects.KINDS[type(entity)]} {entity.name}: {action}"],
        confirm=confirm,
        fix=fix,
    )
