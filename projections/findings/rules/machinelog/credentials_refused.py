"""AWS refuses machinelog's credentials or one of its actions, or the credentials are missing.

The finding gives AWS's error, and what was refused. Missing credentials are no finding while machinelog only
watches. `preflight` reports it when its first call to EC2 shows that the credentials are absent or refused,
or that their role cannot be assumed.

Confirm: `machinelog preflight` names the AWS identity, and tries each action.

Fix: Put [valid credentials](running.md#aws-credentials) in place, allow the action in their IAM policy, or
let the role trust machinelog's service account. For `RequestExpired`, check the clock. No restart is needed.
"""

from projections.findings import commands, subjects
from projections.findings.rule import Problem, Problems, Rule
from projections.requests import request
from projections.wording import sentence
from statecharts.model.aws import REFUSED_CREDENTIALS
from statecharts.state.entities import Entity
from statecharts.state.fleet import Fleet

RULE = Rule("CredentialsRefused", __doc__)
FIXES = {
    "UnauthorizedOperation": "Allow that action in the IAM policy of these credentials.",
    "RoleNotAssumed": "Let the role's trust policy name machinelog's service account.",
    "RequestExpired": "Correct the clock of the host on which machinelog runs, or renew its temporary "
    "credentials.",
}


@RULE.check(subjects.entities)
def request_is_refused(entity: Entity, context: subjects.Context) -> Problems:
    """A Secret that cannot be used is ProvisioningStalled, and a refused listing speaks for the requests."""
    for pending in entity.requests.values():
        code, listings = pending.error_code, context.fleet.sources.get("Instance", {}).values()
        is_reported = code.startswith("Secret") or any(source.code == code for source in listings)
        if code in REFUSED_CREDENTIALS and not is_reported:
            yield _refused(entity.name, code, pending.error, request(pending.effect))


@RULE.check(subjects.whole_fleet("Credentials"))
def listing_is_refused(fleet: Fleet, context: subjects.Context) -> Problems:
    for source in fleet.sources.get("Instance", {}).values():
        if source.code in REFUSED_CREDENTIALS and (fleet.reads_secrets or source.code != "NoCredentials"):
            yield _refused(source.scope, source.code, source.reason, "List the cluster's instances")


def _refused(name: str, code: str, error: str, action: str) -> Problem:
    return Problem(
        name=name,
        shared_cause=(code, action.partition(" ")[0]),
        headline=f"machinelog has no credentials that AWS accepts for {name}",
        cause=sentence(error),
        quotes=[error],
        evidence=[f"{action}: {code}"],
        confirm=[commands.machinelog("preflight")],
        fix=[f"{FIXES.get(code, 'Put valid credentials in place.')} machinelog needs no restart."],
    )
