"""EC2 in memory, for the simulation and the benchmarks. It takes and gives what boto3's methods do.

It has client tokens, searches that lag, and answers that are stale, incomplete, refused or malformed.
"""

import asyncio
import itertools
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from engine import clock
from engine.clients.aws import AwsError
from engine.sandbox.manifests import ZONES

ENDING = ("shutting-down", "terminated")
FIXED = {
    "describe_images": {"Images": [{"ImageId": "ami-1", "RootDeviceName": "/dev/xvda"}]},
    "describe_subnets": {"Subnets": [{"SubnetId": "subnet-1", "AvailabilityZone": ZONES[0]}]},
    "describe_security_groups": {"SecurityGroups": [{"GroupId": "sg-1"}]},
    "describe_vpcs": {"Vpcs": [{"VpcId": "vpc-1", "DhcpOptionsId": "default"}]},
    "get_console_output": {},
}


@dataclass
class Instance:
    number: int
    tags: dict
    token: str = ""
    type: str = "m6i.xlarge"
    spot: bool = False
    zone: str = ZONES[0]
    reason: str = ""
    state: str = "running"
    was: str = "pending"
    launched: datetime = field(default_factory=clock.now)
    times: dict = field(default_factory=dict)  # when it entered each state
    is_planted: bool = False  # by somebody else
    is_foreign: bool = False  # of another cluster

    def __post_init__(self):
        self.id, self.ip = f"i-{self.number:017x}", f"10.1.{self.number // 250}.{self.number % 250 + 1}"
        self.host = f"ip-{self.ip.replace('.', '-')}.ec2.internal"
        self.provider_id = f"aws:///{self.zone}/{self.id}"

    def described(self, state=None):
        return {
            "InstanceId": self.id,
            "State": {"Name": state or self.state},
            "LaunchTime": self.launched,
            "Placement": {"AvailabilityZone": self.zone},
            "StateReason": {"Message": self.reason},
            "InstanceType": self.type,
            "ImageId": "ami-1",
            "ClientToken": self.token,
            "VpcId": "vpc-1",
            "Tags": [{"Key": key, "Value": value} for key, value in self.tags.items()],
            "PrivateIpAddress": self.ip,
            "PrivateDnsName": self.host,
        } | ({"InstanceLifecycle": "spot"} if self.spot else {})

    def field(self, filter):
        if filter.startswith("tag:"):
            return self.tags.get(filter[4:])
        return {"instance-id": self.id, "client-token": self.token, "instance-state-name": self.state}[filter]


@dataclass
class Refusal:
    """Of launches. With `after_acting`, the instance is launched all the same."""

    code: str
    status: int
    message: str = ""
    type: str = ""  # the only instance type that it is for
    after_acting: bool = False


class Ec2:
    """The methods at the top are for a subclass to watch it by, and to pace it."""

    def launching(self, name):
        pass

    def touching(self, instance, how):
        pass

    def changed(self, instance):
        pass

    def delay(self):
        """Seconds that an instance takes to start or to stop."""
        return 0

    def is_stale(self):
        return False

    def __init__(self):
        self.instances, self.calls = {}, Counter()
        self.search_lag = 0
        self.refusal = None
        self.disrupted_zone = ""
        self.is_throttling = self.lists_nothing = self.answers_garbage = False
        self._requests = {}  # by token: its parameters, even if they were refused, and its instance
        self._numbers = itertools.count(1)

    def living(self):
        return [each for each in self.instances.values() if each.state != "terminated"]

    def handle(self, operation, params):
        self.calls[operation] += 1
        if self.is_throttling:
            raise AwsError("RequestLimitExceeded", "RequestLimitExceeded", 503)
        answer = FIXED[operation] if operation in FIXED else getattr(self, operation)(**params)
        return {} if self.answers_garbage else answer

    def add(self, tags, **more):
        instance = Instance(next(self._numbers), tags, **more)
        self.instances[instance.id] = instance
        return instance

    def launch(self, tags, **more):
        instance = self.add(tags, state="pending", **more)
        self.enter(instance, "pending", "running")
        return instance

    def end(self, instance):
        if instance.state not in ENDING:
            self.enter(instance, "shutting-down", "terminated")

    def enter(self, instance, state, then=None):
        def arrive():
            if instance.state == state:
                self.enter(instance, then)

        instance.was, instance.state, instance.times[state] = instance.state, state, time.monotonic()
        self.changed(instance)
        if then:
            asyncio.get_running_loop().call_later(self.delay(), arrive)

    def run_instances(self, **params):
        token, type = params.get("ClientToken"), params.get("InstanceType", "m6i.xlarge")
        refusal = self.refusal if self.refusal and self.refusal.type in ("", type) else None
        error = refusal and AwsError(refusal.code, f"{refusal.code}: {refusal.message}", refusal.status)
        if refusal and "Capacity" not in refusal.code and not refusal.after_acting:
            raise error  # before the token is looked at
        earlier, found = self._requests.setdefault(token, (params, None)) if token else (params, None)
        if earlier != params:
            raise AwsError("IdempotentParameterMismatch", "IdempotentParameterMismatch", 400)
        if found is None and refusal and not refusal.after_acting:
            raise error
        if found is None:
            tags = {each["Key"]: each["Value"] for each in params["TagSpecifications"][0]["Tags"]}
            self.launching(tags["Name"])
            found = self.launch(tags, token=token, type=type, spot="InstanceMarketOptions" in params)
            self._requests[token] = params, found
        if refusal and refusal.after_acting:
            raise error
        return {"Instances": [found.described()]}

    def terminate_instances(self, InstanceIds):
        for instance in (self.instances[id] for id in InstanceIds):
            self.touching(instance, "ended")
            self.end(instance)
        states = [
            {"InstanceId": id, "CurrentState": {"Name": self.instances[id].state}} for id in InstanceIds
        ]
        return {"TerminatingInstances": states}

    def create_tags(self, Resources, Tags):
        self.touching(self.instances[Resources[0]], "tagged")
        self.instances[Resources[0]].tags |= {each["Key"]: each["Value"] for each in Tags}
        return {}

    def describe_instance_types(self, InstanceTypes):
        size = {"VCpuInfo": {"DefaultVCpus": 4}, "MemoryInfo": {"SizeInMiB": 16384}}
        return {"InstanceTypes": [{"InstanceType": InstanceTypes[0], **size}]}

    def describe_instances(self, Filters=(), InstanceIds=(), MaxResults=1000, NextToken=0):
        filters, found = {each["Name"]: set(each["Values"]) for each in Filters}, []
        if unknown := [id for id in InstanceIds if id not in self.instances]:
            raise AwsError("InvalidInstanceID.NotFound", f"The ID '{unknown[0]}' does not exist", 400)
        zones = {self.instances[id].zone for id in InstanceIds}
        if self.disrupted_zone and (not zones or self.disrupted_zone in zones):
            raise AwsError("Unavailable", "The service is unavailable", 503)
        filters |= {"instance-id": set(InstanceIds)} if InstanceIds else {}
        matching = () if self.lists_nothing else self.instances.values()
        for name, values in filters.items():
            matching = [each for each in matching if each.field(name) in values]
        start, end = int(NextToken), int(NextToken) + int(MaxResults)
        for each in matching[start:end]:
            is_new = self.search_lag and (clock.now() - each.launched).total_seconds() < self.search_lag
            if not (is_new and (self.is_stale() or "instance-id" not in filters)):
                found.append({"Instances": [each.described(each.was if self.is_stale() else None)]})
        return {"Reservations": found} | ({"NextToken": str(end)} if matching[end:] else {})
