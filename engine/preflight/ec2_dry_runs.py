"""EC2's dry runs, for one set of credentials. They name real resources, on which a policy may depend."""

from collections.abc import Iterator

from engine.clients.aws import Aws, AwsError
from engine.clients.kube import Raw
from engine.effects.aws.run_request import run_request
from statecharts.model.aws import Access, LaunchPlan
from statecharts.model.views import InfrastructureView, MachineView
from statecharts.policies.tags import instance_tags

DESCRIPTIONS = {
    "ec2:DescribeInstances": "describe_instances",
    "ec2:DescribeInstanceStatus": "describe_instance_status",
    "ec2:DescribeAvailabilityZones": "describe_availability_zones",
    "ec2:DescribeDhcpOptions": "describe_dhcp_options",
    "ec2:DescribeImages": "describe_images",
    "ec2:DescribeInstanceTypes": "describe_instance_types",
    "ec2:DescribeSecurityGroups": "describe_security_groups",
    "ec2:DescribeSubnets": "describe_subnets",
    "ec2:DescribeVpcs": "describe_vpcs",
}
ON_AN_INSTANCE = ("ec2:GetConsoleOutput", "ec2:CreateTags", "ec2:RunInstances", "ec2:TerminateInstances")
NEVER_NEEDED = "ec2:DescribeSnapshots"  # the storage driver needs it, so the root keys have it
PASS_ROLE = "iam:PassRole"  # a launch's dry run covers it


class DryRuns:
    def __init__(
        self, aws: Aws, access: Access, machines: list[MachineView], infrastructure: InfrastructureView | None
    ) -> None:
        self._aws, self._access, self._infrastructure = aws, access, infrastructure
        self._machines = sorted(machines, key=lambda view: (view.is_control_plane, view.name))
        self._is_honoured = False
        self.denied: dict[str, str] = {}  # by action, AWS's words
        self.skipped: dict[str, list[str]] = {}  # by reason

    async def identity(self) -> str:
        try:
            return str((await self._aws.call(self._access, "sts", "get_caller_identity"))["Arn"])
        except AwsError:  # a private cluster may have no way to STS
            return ""

    async def may_do_more(self) -> bool:
        """Than any duty needs. Credentials that cannot be used at all may not."""
        await self._try(NEVER_NEEDED, "describe_snapshots", {})
        return self._is_honoured

    async def try_all(self, actions: list[str]) -> None:
        """Raises if the credentials cannot be used at all."""
        for action, operation in DESCRIPTIONS.items():
            if action in actions:
                await self._try(action, operation, {})
        rest = [action for action in actions if action in (*ON_AN_INSTANCE, PASS_ROLE)]
        others = [action for action in actions if action not in (*DESCRIPTIONS, *rest)]
        self._skip("they have no dry run", *others)
        if not self._is_honoured:  # something that only imitates EC2 might terminate the instance
            self._skip("this endpoint has not shown that it honours dry runs", *rest)
            return
        for action, operation, params in self._requests(await self._samples()):
            if action in actions:
                await self._try(action, operation, params)
                covered = {action, PASS_ROLE if "IamInstanceProfile" in params else ""}
                rest = [untried for untried in rest if untried not in covered]
        self._skip("no running instance was found to try them on", *rest)

    async def _samples(self) -> list[tuple[MachineView, Raw]]:
        """A running Machine for each instance profile, workers first."""
        chosen: dict[str, MachineView] = {}
        for view in self._machines:
            if view.aws and view.named_instance and view.phase == "Running" and not view.deleted:
                chosen.setdefault(view.aws.profile, view)
        if not chosen or "ec2:DescribeInstances" in self.denied:
            return []
        filters = [{"Name": "instance-id", "Values": [view.named_instance for view in chosen.values()]}]
        listed = await self._aws.paged(self._access, "describe_instances", "Reservations", Filters=filters)
        found = {instance["InstanceId"]: instance for group in listed for instance in group["Instances"]}
        pairs = ((view, found.get(view.named_instance, {})) for view in chosen.values())
        return [(view, instance) for view, instance in pairs if instance.get("SubnetId")]

    def _requests(self, samples: list[tuple[MachineView, Raw]]) -> Iterator[tuple[str, str, Raw]]:
        for view, instance in samples[:1]:
            id, name = instance["InstanceId"], {"Key": "Name", "Value": view.name}
            yield "ec2:GetConsoleOutput", "get_console_output", {"InstanceId": id}
            yield "ec2:CreateTags", "create_tags", {"Resources": [id], "Tags": [name]}
            if not view.is_control_plane:
                yield "ec2:TerminateInstances", "terminate_instances", {"InstanceIds": [id]}
        for view, instance in samples:
            assert view.aws
            groups = tuple(group["GroupId"] for group in instance.get("SecurityGroups", ()))
            root = instance.get("RootDeviceName", "")
            plan = LaunchPlan("", instance["SubnetId"], instance["ImageId"], groups, root)
            family = self._infrastructure.ip_family if self._infrastructure else ""
            tags = instance_tags(view, self._infrastructure)
            host = instance.get("Placement", {}).get("HostId", "")
            yield "ec2:RunInstances", "run_instances", run_request(view.aws, plan, tags, b"", family, host)

    async def _try(self, action: str, operation: str, params: Raw) -> None:
        try:
            await self._aws.call(self._access, "ec2", operation, **params, DryRun=True)
        except AwsError as error:
            if error.code == "DryRunOperation":
                self._is_honoured = True
            elif error.code == "UnauthorizedOperation":
                words = str(error).partition(" Encoded authorization failure message")[0]
                self.denied[PASS_ROLE if PASS_ROLE in words else action] = words.partition(": ")[2]
            elif action == "ec2:DescribeInstances":  # the first call
                raise
            else:
                self._skip(str(error), action)

    def _skip(self, why: str, *actions: str) -> None:
        if actions:
            self.skipped.setdefault(why, []).extend(actions)
