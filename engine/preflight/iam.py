"""Tries each AWS action that the duties need as a dry run, with all the credentials that a run would use."""

import os
from collections.abc import AsyncIterator
from typing import Literal

from engine.apis.config_v1.infrastructure import service_endpoints
from engine.apis.kinds import INFRASTRUCTURE
from engine.clients.aws import BAD_CREDENTIALS, Aws, AwsError
from engine.clients.proxy import proxy_for
from engine.errors import without_password
from engine.preflight.ec2_dry_runs import NEVER_NEEDED, DryRuns
from engine.preflight.permissions import actions
from engine.preflight.rbac import overlay_for
from engine.preflight.survey import Survey
from projections.findings.finding import Finding
from projections.wording import counted, sentence
from statecharts.model.aws import Access
from statecharts.model.names import CREDENTIALS_SECRET
from statecharts.model.views import MachineView

REFUSALS = {"RoleNotAssumed", "SecretMissing", "SecretMalformed", "NoCredentials", *BAD_CREDENTIALS}
CONSOLE = "ec2:GetConsoleOutput"


async def check(survey: Survey) -> AsyncIterator[Finding]:
    fleet = survey.fleet
    users: dict[Access, list[MachineView]] = {}
    for view in survey.machines_and_sets:
        if view.aws and (access := fleet.usable(view.access)).region:
            users.setdefault(access, []).extend([view] if isinstance(view, MachineView) else [])
    if not users and (access := fleet.usable(Access())).region:
        users[access] = []
    if not users:
        survey.skip("AWS", "neither a Machine nor the Infrastructure names a region")
    aws = Aws(survey.kube, survey.namespaces.machine_api, lambda: _endpoints(survey))
    try:
        for access, machines in users.items():
            if finding := await _check(survey, aws, access, machines):
                yield finding
        if survey.is_in_pod and (finding := await _too_broad(survey, aws)):
            yield finding
    finally:
        aws.close()


def ec2_url(survey: Survey) -> str:
    """For choosing a proxy. Empty if the region is unknown."""
    region = survey.fleet.usable(Access()).region
    named = _endpoints(survey).get("ec2") or os.environ.get("AWS_ENDPOINT_URL", "") * survey.is_in_pod
    domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
    return named or (region and f"https://ec2.{region}.{domain}")


def _endpoints(survey: Survey) -> dict[str, str]:
    is_readable = survey.fleet.infrastructure and not survey.fleet.infrastructure.set_aside
    return service_endpoints(survey.objects[INFRASTRUCTURE][0]) if is_readable else {}


async def _check(survey: Survey, aws: Aws, access: Access, machines: list[MachineView]) -> Finding | None:
    own = "the Pod's own credentials" if survey.is_in_pod else "your own credentials"
    whose = f"the credentials in Secret {access.secret}" if access.secret else own
    runs = DryRuns(aws, access, machines, survey.fleet.infrastructure)
    try:
        await runs.try_all(actions(survey.duties))
    except AwsError as error:
        return _unusable(survey, error, f"{whose} in {access.region}")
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
    if not runs.denied:
        return None
    policy = f"deploy/overlays/{overlay_for(survey.duties)}/iam-policy.json"
    return Finding(
        code="PermissionMissing",
        severity="warning" if list(runs.denied) == [CONSOLE] else _severity(survey),
        kind="Credentials",
        name=identity or whose.rstrip(","),
        headline=f"AWS denies {counted(len(runs.denied), 'action')} to {label}",
        cause="No IAM policy allows them, or a permissions boundary or a service control policy denies them.",
        evidence=[f"May not {action}: {words}" for action, words in runs.denied.items()],
        fix=[f"Allow them to that user or role. {policy} has the whole policy."],
    )


async def _too_broad(survey: Survey, aws: Aws) -> Finding | None:
    """In passthrough mode, the cloud credential operator meets a request with the cluster's root keys."""
    own = Access(survey.fleet.usable(Access()).region)
    if not own.region or not await DryRuns(aws, own, [], None).may_do_more():
        return None
    return Finding(
        code="CredentialsTooBroad",
        severity="warning",
        kind="Credentials",
        name="the Pod's own credentials",
        headline="The Pod's own AWS credentials allow more than any duty needs",
        cause="If the Cloud Credential Operator is in passthrough mode, they are the cluster's root keys.",
        evidence=[f"May {NEVER_NEEDED}, which no overlay's policy allows"],
        fix=["Give machinelog a user or a role of its own. See docs/deploying.md, AWS credentials."],
    )


def _unusable(survey: Survey, error: AwsError, whose: str) -> Finding | None:
    needs_the_pod = error.code == "NoCredentials" or "token file" in str(error)
    if needs_the_pod and not survey.is_in_pod:
        survey.skip(f"AWS with {whose}", f"{error}; run preflight in machinelog's Pod")
    elif error.code in REFUSALS:
        return Finding(
            code="CredentialsRefused",
            severity=_severity(survey),
            kind="Credentials",
            name=whose,
            headline=f"AWS cannot be called with {whose}",
            cause=sentence(str(error)),
            fix=[
                "Provide keys that are valid, or a role that trusts machinelog's service account. "
                "See docs/running.md, AWS credentials."
            ],
        )
    elif error.code in ("Unreachable", "BadRegion"):
        proxy = without_password(proxy_for(os.environ.get("AWS_ENDPOINT_URL") or ec2_url(survey)))
        return Finding(
            code="APIUnavailable",
            severity=_severity(survey),
            kind="API",
            name="EC2",
            headline=f"AWS cannot be reached with {whose}",
            cause=sentence(str(error)),
            evidence=[f"Calls go through the proxy {proxy}" if proxy else "Calls go through no proxy"],
            fix=[
                "Let the proxy pass AWS's endpoints, or add them to NO_PROXY."
                if proxy
                else "Check the region and the firewall. If AWS is reached by a proxy, set HTTPS_PROXY."
            ],
        )
    else:
        survey.skip(f"AWS with {whose}", error)
    return None


def _severity(survey: Survey) -> Literal["error", "warning"]:
    """Without these duties, each Machine's status stands in for EC2."""
    return "error" if survey.has("machines", "repairs") else "warning"
