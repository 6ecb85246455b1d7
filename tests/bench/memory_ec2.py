"""An EC2 that answers from memory, since moto's cost would swamp what is measured."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from aiohttp import web

from engine import clock
from engine.sandbox.manifests import ZONES

CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48}


def xml(**fields):
    return "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())


SIZE = xml(vCpuInfo=xml(defaultVCpus=4), memoryInfo=xml(sizeInMiB=16384))
FIXED = {
    "DescribeImages": xml(imagesSet=xml(item=xml(imageId="ami-1", rootDeviceName="/dev/xvda"))),
    "DescribeSubnets": xml(subnetSet=xml(item=xml(subnetId="subnet-1"))),
    "DescribeSecurityGroups": xml(securityGroupInfo=xml(item=xml(groupId="sg-1"))),
    "DescribeVpcs": xml(vpcSet=xml(item=xml(vpcId="vpc-1", dhcpOptionsId="default"))),
    "DescribeInstanceTypes": xml(instanceTypeSet=xml(item=xml(instanceType="m6i.xlarge") + SIZE)),
}


@dataclass
class Instance:
    number: int
    tags: dict
    token: str = ""
    state: str = "running"
    launched: str = field(default_factory=clock.stamp)
    times: dict = field(default_factory=dict)  # when it entered each state

    def __post_init__(self):
        self.id, self.ip = f"i-{self.number:017x}", f"10.1.{self.number // 250}.{self.number % 250 + 1}"
        self.host = f"ip-{self.ip.replace('.', '-')}.ec2.internal"
        self.provider_id = f"aws:///{ZONES[0]}/{self.id}"

    def described(self):
        """With about as many fields as EC2 gives, since boto3 parses them all."""
        where = xml(subnetId="subnet-1", vpcId="vpc-1", privateIpAddress=self.ip, privateDnsName=self.host)
        groups = xml(groupSet=xml(item=xml(groupId="sg-1", groupName="demo-node")))
        attached = xml(status="attached", attachTime=self.launched, deleteOnTermination="true")
        interface = (
            where
            + groups
            + xml(
                networkInterfaceId="eni-1",
                status="in-use",
                macAddress="02:00:00:00:00:01",
                attachment=attached + xml(attachmentId="eni-attach-1", deviceIndex=0),
                privateIpAddressesSet=xml(item=xml(privateIpAddress=self.ip, primary="true")),
            )
        )
        return (
            where
            + groups
            + xml(
                instanceId=self.id,
                imageId="ami-1",
                instanceState=xml(code=CODES[self.state], name=self.state),
                instanceType="m6i.xlarge",
                launchTime=self.launched,
                clientToken=self.token,
                architecture="x86_64",
                rootDeviceName="/dev/xvda",
                placement=xml(availabilityZone=ZONES[0], tenancy="default"),
                blockDeviceMapping=xml(
                    item=xml(deviceName="/dev/xvda", ebs=attached + xml(volumeId="vol-1"))
                ),
                networkInterfaceSet=xml(item=interface),
                iamInstanceProfile=xml(arn="arn:aws:iam::1:instance-profile/demo-worker-profile", id="1"),
                cpuOptions=xml(coreCount=2, threadsPerCore=2),
                metadataOptions=xml(state="applied", httpTokens="optional", httpPutResponseHopLimit=1),
                tagSet="".join(xml(item=xml(key=key, value=value)) for key, value in self.tags.items()),
            )
        )


class MemoryEc2:
    def __init__(self, on_running):
        self.instances, self.calls = {}, Counter()
        self.seconds = 0  # that an instance takes to start or to stop
        self.bucket = None  # with a limit on launches: what is left of the burst, and when that was
        self._on_running = on_running

    def add(self, tags, **more):
        instance = Instance(len(self.instances) + 1, tags, **more)
        self.instances[instance.id] = instance
        return instance

    def enter(self, instance, state, then=None):
        instance.state, instance.times[state] = state, time.monotonic()
        if state == "running":
            self._on_running(instance)
        if then and self.seconds:
            asyncio.get_running_loop().call_later(self.seconds, self.enter, instance, then)
        elif then:
            asyncio.get_running_loop().call_soon(self.enter, instance, then)

    async def serve(self, request):
        params = dict(await request.post())
        action = params["Action"]
        self.calls[action] += 1
        body = FIXED.get(action) or getattr(self, action)(params)
        if body is None:
            error = xml(Response=xml(Errors=xml(Error=xml(Code="RequestLimitExceeded", Message="Slow down"))))
            return web.Response(status=503, text=error)
        return web.Response(text=xml(**{f"{action}Response": body}))

    def RunInstances(self, params):
        if self.bucket:
            left = min(self.bucket[0] + 2 * (time.monotonic() - self.bucket[1]), 5)
            if left < 1:
                return None
            self.bucket = left - 1, time.monotonic()
        keys = [key for key in params if key.startswith("TagSpecification.1.Tag.") and key.endswith(".Key")]
        instance = self.add(
            {params[key]: params[key[:-3] + "Value"] for key in keys}, token=params["ClientToken"]
        )
        self.enter(instance, "pending", "running")
        return xml(instancesSet=xml(item=instance.described()))

    def TerminateInstances(self, params):
        found = [self.instances[id] for key, id in params.items() if key.startswith("InstanceId.")]
        for each in found:
            self.enter(each, "shutting-down", "terminated")
        items = (xml(item=xml(instanceId=each.id, currentState=xml(name=each.state))) for each in found)
        return xml(instancesSet="".join(items))

    def DescribeInstances(self, params):
        found = list(self.instances.values())
        for key, name in params.items():
            if key.startswith("Filter.") and key.endswith(".Name"):
                values = {value for other, value in params.items() if other.startswith(key[:-4] + "Value.")}
                field = {"instance-id": "id", "client-token": "token", "instance-state-name": "state"}.get(
                    name
                )
                found = [e for e in found if (getattr(e, field) if field else e.tags.get(name[4:])) in values]
        start = int(params.get("NextToken", 0))
        page = (
            xml(item=xml(instancesSet=xml(item=each.described()))) for each in found[start : start + 1000]
        )
        return xml(reservationSet="".join(page)) + (
            xml(nextToken=start + 1000) if found[start + 1000 :] else ""
        )
