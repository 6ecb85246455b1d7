"""Tries each AWS action that the duties need as a dry run, with all the credentials that a run would use."""

import os
from contextlib import closing

from engine.clients.aws import BAD_CREDENTIALS, Aws, AwsError
from engine.clients.proxy import proxy_for
from engine.errors import without_password
from engine.preflight.ec2_dry_runs import DryRuns
from engine.preflight.permissions import actions
from engine.preflight.rules import credentials_too_broad, permission_missing
from engine.preflight.survey import Survey
from projections.findings.rule import Problem, Severity
from projections.findings.rules.machinelog import api_unavailable, credentials_refused
from projections.wording import sentence
from statecharts.model.aws import Access
from statecharts.model.names import CREDENTIALS_SECRET
from statecharts.model.views import MachineView

REFUSALS = {"RoleNotAssumed", "SecretMissing", "SecretMalformed", "NoCredentials", *BAD_CREDENTIALS}
CONSOLE = "ec2:GetConsoleOutput"


async def check(survey: Survey) -> None:
    fleet = survey.fleet
    users: dict[Access, list[MachineView]] = {}
    for view in survey.machines_and_sets:
        if view.aws and (access := fleet.usable(view.access)).region:
            machines = users.setdefault(access, [])
            if isinstance(view, MachineView):
                machines.append(view)
    if not users and (access := fleet.usable(Access())).region:
        users[access] = []
    if not users:
        survey.skip("AWS", "neither a Machine nor the Infrastructure names a region")
    with closing(Aws(survey.kube, survey.namespaces.machine_api, survey.aws_endpoints)) as aws:
        for access, machines in users.items():
            await _check(survey, aws, access, machines)
        await credentials_too_broad.check(survey, aws)


async def _check(survey: Survey, aws: Aws, access: Access, machines: list[MachineView]) -> None:
    own = "the Pod's own credentials" if survey.is_in_pod else "your own credentials"
    whose = f"the credentials in Secret {access.secret}" if access.secret else own
    runs = DryRuns(aws, access, machines, survey.fleet.infrastructure)
    try:
        await runs.try_all(actions(survey.duties))
    except AwsError as error:
        _unusable(survey, error, f"{whose} in {access.region}")
        return
    if aws.is_substituted(access):
        default = f"the credentials in Secret {CREDENTIALS_SECRET}"
        whose = f"{own}, in place of Secret {access.secret}," if access.secret else default
    identity = await runs.identity()
    label = f"{whose} in {access.region}" + (identity and f" ({identity})")
    if label not in survey.aws_identities:
        survey.aws_identities.append(label)
    if access.secret and not survey.is_in_pod and runs.denied.pop(CONSOLE, ""):
        survey.skip(CONSOLE, "the Pod's own credentials may allow it")
    for why, skipped in runs.skipped.items():
        survey.skip(", ".join(skipped), why)
    if runs.denied:
        severity: Severity = "warning" if list(runs.denied) == [CONSOLE] else _severity(survey)
        permission_missing.in_aws(survey, identity or whose.rstrip(","), label, runs.denied, severity)


def _unusable(survey: Survey, error: AwsError, whose: str) -> None:
    needs_the_pod = error.code == "NoCredentials" or "token file" in str(error)
    if needs_the_pod and not survey.is_in_pod:
        survey.skip(f"AWS with {whose}", f"{error}; run preflight in machinelog's Pod")
    elif error.code in REFUSALS:
        fix = "Provide keys that are valid, or a role that trusts machinelog's service account."
        problem = Problem(
            severity=_severity(survey),
            kind="Credentials",
            name=whose,
            headline=f"AWS cannot be called with {whose}",
            cause=sentence(str(error)),
            fix=[f"{fix} See docs/running.md, AWS credentials."],
        )
        survey.report(credentials_refused.RULE, problem)
    elif error.code in ("Unreachable", "BadRegion"):
        proxy = without_password(proxy_for(os.environ.get("AWS_ENDPOINT_URL") or survey.ec2_url()))
        fix = "Check the region and the firewall. If AWS is reached by a proxy, set HTTPS_PROXY."
        problem = Problem(
            severity=_severity(survey),
            kind="API",
            name="EC2",
            headline=f"AWS cannot be reached with {whose}",
            cause=sentence(str(error)),
            evidence=[f"Calls go through the proxy {proxy}" if proxy else "Calls go through no proxy"],
            fix=["Let the proxy pass AWS's endpoints, or add them to NO_PROXY." if proxy else fix],
        )
        survey.report(api_unavailable.RULE, problem)
    else:
        survey.skip(f"AWS with {whose}", error)


def _severity(survey: Survey) -> Severity:
    """Without these duties, each Machine's status stands in for EC2."""
    return "error" if survey.has("machines", "repairs") else "warning"
