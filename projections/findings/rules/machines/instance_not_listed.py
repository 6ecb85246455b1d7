"""For a minute, EC2 has not listed an instance whose Node is Ready.

Likely the credentials are of another AWS account or region, or EC2 has trouble.

Confirm: Run `aws ec2 describe-instances` for that instance, with your own credentials.

Fix: If that shows it, check the credentials and the region that machinelog uses. Do not delete the Machine.
It does not fail while its Node is Ready.
"""

from datetime import timedelta

from projections.findings import commands, subjects
from projections.findings.evidence.machines import related_to
from projections.findings.rule import Problem, Problems, Rule
from projections.findings.rules.mirrors.sync_failed import MIRROR_RULES
from projections.wording import moment
from statecharts.policies import ownership
from statecharts.policies.machine_scope import MachineScope

RULE = Rule("InstanceNotListed", __doc__)
UNLISTED_GRACE = timedelta(minutes=1)


@RULE.check(subjects.machines, explained_by=MIRROR_RULES)
def instance_is_not_listed(s: MachineScope, context: subjects.Context) -> Problems:
    since = s.fleet.instances.unlisted.get(s.instance_id)
    if since is None or s.fleet.now < since + UNLISTED_GRACE or s.machine.phase == "Failed":
        return
    if not s.instance_is_gone and ownership.has_ready_node(s.fleet, s.instance_id):
        yield Problem(
            related=related_to(s),
            shared_cause=s.access,
            headline=f"Machine {s.machine.name} has a Ready Node, but EC2 does not list its instance",
            cause="Likely the credentials are of another AWS account or region, or EC2 has trouble.",
            since=since,
            evidence=[f"Instance {s.instance_id} has not been listed since {moment(since)}"],
            confirm=[commands.describe_instance(s.access.region, s.instance_id)],
            fix=[
                "If that shows the instance, check the credentials and the region that machinelog uses.",
                "Do not delete the Machine. It does not fail while its Node is Ready.",
            ],
        )
