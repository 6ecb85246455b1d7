"""The Pod's own AWS credentials allow more than any duty needs.

It is a warning. [In passthrough mode](deploying.md#aws-credentials), they are the cluster's root keys. It is
found in the Pod only, by a dry run of `ec2:DescribeSnapshots`.

Confirm: Look at the AWS identity that the first lines of the output name.

Fix: Give machinelog a user or a role of its own.
"""

from engine.clients.aws import Aws
from engine.preflight.ec2_dry_runs import NEVER_NEEDED, DryRuns
from engine.preflight.survey import Survey
from projections.findings.rule import Problem, Rule
from statecharts.model.aws import Access

RULE = Rule("CredentialsTooBroad", __doc__)


async def check(survey: Survey, aws: Aws) -> None:
    own = Access(survey.fleet.usable(Access()).region)
    if not survey.is_in_pod or not own.region or not await DryRuns(aws, own, [], None).may_do_more():
        return
    problem = Problem(
        severity="warning",
        kind="Credentials",
        name="the Pod's own credentials",
        headline="The Pod's own AWS credentials allow more than any duty needs",
        cause="If the Cloud Credential Operator is in passthrough mode, they are the cluster's root keys.",
        evidence=[f"May {NEVER_NEEDED}, which no overlay's policy allows"],
        fix=["Give machinelog a user or a role of its own. See docs/deploying.md, AWS credentials."],
    )
    survey.report(RULE, problem)
