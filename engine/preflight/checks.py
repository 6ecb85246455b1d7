"""Runs every check."""

import os
from contextlib import AsyncExitStack

from msgspec import Struct

from engine.apis.kind import Namespaces
from engine.clients.kube import ApiError, connect
from engine.errors import UserError
from engine.preflight import apis, control_plane, iam, installing, leases, policies, proxy, rbac, webhooks
from engine.preflight.survey import Survey
from engine.preflight.writes import try_writes
from projections.findings.finding import Finding, completed


class Checked(Struct, rename="camel"):
    server: str
    duties: tuple[str, ...]
    user: str
    aws: list[str]


class Report(Struct, rename="camel"):
    findings: list[Finding]
    not_checked: list[str]
    checked: Checked


async def preflight(
    kubeconfig: str | None, namespaces: Namespaces, duties: tuple[str, ...], as_user: str
) -> Report:
    async with AsyncExitStack() as stack:
        kube = subject = await connect(kubeconfig)
        stack.push_async_callback(kube.close)
        if as_user:
            subject = await connect(kubeconfig)
            stack.push_async_callback(subject.close)
            subject.impersonate(as_user)
        survey = Survey(kube, subject, namespaces, duties, "KUBERNETES_SERVICE_HOST" in os.environ, as_user)
        try:
            findings = await _findings(survey)
        except ApiError as error:
            raise UserError(kube.explain(error)) from None
    if not survey.is_in_pod:
        if not survey.user.startswith("system:serviceaccount:"):
            account = rbac.account_for(duties)
            survey.skip(
                "the permissions of machinelog's service account", f"once it exists, add --as {account}"
            )
        survey.skip("the Pod's own AWS credentials and its way to AWS", "run preflight in machinelog's Pod")
    findings.sort(key=lambda each: each.severity)
    checked = Checked(kube.address, duties, survey.who, survey.aws_identities)
    return Report(list(map(completed, findings)), survey.not_checked, checked)


async def _findings(survey: Survey) -> list[Finding]:
    await survey.begin()
    checks = [each.check(survey) for each in (rbac, apis, proxy, iam, leases, control_plane, installing)]
    if survey.duties:
        writes = await try_writes(survey)
        checks += [webhooks.check(survey, writes), policies.check(survey, writes)]
    return [finding for check in checks async for finding in check]
