"""EC2 in memory, with client tokens, searches that lag, and answers that are stale or incomplete."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime

from engine import clock
from engine.clients.aws import AwsError
from engine.sandbox.manifests import ZONES


@dataclass
class Instance:
    id: str
    ip: str
    tags: dict
    token: str = ""
    spot: bool = False
    state: str = "pending"
    was: str = "pending"
    launched: datetime = field(default_factory=clock.now)
    is_planted: bool = False  # by somebody else

    @property
    def host(self):
        return f"ip-{self.ip.replace('.', '-')}.ec2.internal"

    def described(self, state):
        return {
            "InstanceId": self.id,
            "State": {"Name": state},
            "LaunchTime": self.launched,
            "Placement": {"AvailabilityZone": ZONES[0]},
            "InstanceType": "m6i.xlarge",
            "ImageId": "ami-1",
            "ClientToken": self.token,
            "VpcId": "vpc-1",
            "Tags": [{"Key": key, "Value": value} for key, value in self.tags.items()],
            "PrivateIpAddress": self.ip,
            "PrivateDnsName": self.host,
        } | ({"InstanceLifecycle": "spot"} if self.spot else {})


FIXED = {
    "describe_images": {"Images": [{"ImageId": "ami-1", "RootDeviceName": "/dev/xvda"}]},
    "describe_subnets": {"Subnets": [{"SubnetId": "subnet-1", "AvailabilityZone": ZONES[0]}]},
    "describe_security_groups": {"SecurityGroups": [{"GroupId": "sg-1"}]},
    "describe_vpcs": {"Vpcs": [{"VpcId": "vpc-1", "DhcpOptionsId": "default"}]},
    "get_console_output": {},
}


class Ec2:
    def __init__(self, world):
        self.world, self.instances = world, {}
        self.refusal = None

    def living(self):
        return [each for each in self.instances.values() if each.state != "terminated"]

    def handle(self, operation, params):
        if self.refusal and (operation == "run_instances" or self.refusal[0] == "RequestLimitExceeded"):
            raise AwsError(self.refusal[0], self.refusal[0], self.refusal[1])
        return FIXED[operation] if operation in FIXED else getattr(self, operation)(**params)

    def launch(self, tags, **more):
        number = len(self.instances) + 1
        instance = Instance(f"i-{number:08x}", f"10.0.{number // 250}.{number % 250 + 1}", tags, **more)
        self.instances[instance.id] = instance
        self._move(instance, "pending", "running")
        return instance

    def end(self, instance):
        if instance.state not in ("shutting-down", "terminated"):
            self._move(instance, "shutting-down", "terminated")

    def run_instances(self, TagSpecifications, ClientToken="", InstanceMarketOptions=None, **_):
        found = next((each for each in self.instances.values() if each.token == ClientToken != ""), None)
        if found is None:
            tags = {each["Key"]: each["Value"] for each in TagSpecifications[0]["Tags"]}
            self.world.checks.launching(tags["Name"])
            found = self.launch(tags, token=ClientToken, spot=bool(InstanceMarketOptions))
        return {"Instances": [found.described(found.state)]}

    def terminate_instances(self, InstanceIds):
        for instance in (self.instances[id] for id in InstanceIds):
            self.world.checks.terminating(instance)
            self.end(instance)
        states = [
            {"InstanceId": id, "CurrentState": {"Name": self.instances[id].state}} for id in InstanceIds
        ]
        return {"TerminatingInstances": states}

    def create_tags(self, Resources, Tags):
        self.instances[Resources[0]].tags |= {each["Key"]: each["Value"] for each in Tags}
        return {}

    def describe_instance_types(self, InstanceTypes):
        size = {"VCpuInfo": {"DefaultVCpus": 4}, "MemoryInfo": {"SizeInMiB": 16384}}
        return {"InstanceTypes": [{"InstanceType": InstanceTypes[0], **size}]}

    def describe_instances(self, Filters, **_):
        world, filters, found = self.world, {each["Name"]: each["Values"] for each in Filters}, []
        for each in self.instances.values():
            own = {"instance-id": each.id, "client-token": each.token, "instance-state-name": each.state}
            own |= {f"tag:{key}": value for key, value in each.tags.items()}
            if not all(own.get(name) in values for name, values in filters.items()):
                continue
            is_new = (clock.now() - each.launched).total_seconds() < world.search_lag
            if not (is_new and (world.happens() or "instance-id" not in filters)):
                found.append({"Instances": [each.described(each.was if world.happens() else each.state)]})
        return {"Reservations": found}

    def _move(self, instance, state, then=None):
        def arrive():
            if instance.state == state:
                self._move(instance, then)

        instance.was, instance.state = instance.state, state
        self.world.hosts.stir()
        if then:
            asyncio.get_running_loop().call_later(self.world.random.uniform(0.2, 4), arrive)
