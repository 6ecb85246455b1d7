"""Serves the simulation's EC2 over HTTP, since moto's cost would swamp what is measured."""

import re
import time

from aiohttp import web

from engine.clients.aws import AwsError
from engine.sandbox.manifests import ZONES
from tests.simulation.ec2 import Ec2

CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48}


def xml(**fields):
    return "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())


SIZE = xml(vCpuInfo=xml(defaultVCpus=4), memoryInfo=xml(sizeInMiB=16384))
FIXED = {
    "DescribeImages": xml(imagesSet=xml(item=xml(imageId="ami-1", rootDeviceName="/dev/xvda"))),
    "DescribeInstanceStatus": xml(instanceStatusSet=""),
    "DescribeSubnets": xml(subnetSet=xml(item=xml(subnetId="subnet-1"))),
    "DescribeSecurityGroups": xml(securityGroupInfo=xml(item=xml(groupId="sg-1"))),
    "DescribeVpcs": xml(vpcSet=xml(item=xml(vpcId="vpc-1", dhcpOptionsId="default"))),
    "DescribeInstanceTypes": xml(instanceTypeSet=xml(item=xml(instanceType="m6i.xlarge") + SIZE)),
}


def described(instance):
    """With about as many fields as EC2 gives, since boto3 parses them all."""
    launched = f"{instance.launched:%Y-%m-%dT%H:%M:%SZ}"
    where = xml(
        subnetId="subnet-1", vpcId="vpc-1", privateIpAddress=instance.ip, privateDnsName=instance.host
    )
    groups = xml(groupSet=xml(item=xml(groupId="sg-1", groupName="demo-node")))
    attached = xml(status="attached", attachTime=launched, deleteOnTermination="true")
    interface = (
        where
        + groups
        + xml(
            networkInterfaceId="eni-1",
            status="in-use",
            macAddress="02:00:00:00:00:01",
            attachment=attached + xml(attachmentId="eni-attach-1", deviceIndex=0),
            privateIpAddressesSet=xml(item=xml(privateIpAddress=instance.ip, primary="true")),
        )
    )
    return (
        where
        + groups
        + xml(
            instanceId=instance.id,
            imageId="ami-1",
            instanceState=xml(code=CODES[instance.state], name=instance.state),
            instanceType=instance.type,
            launchTime=launched,
            clientToken=instance.token,
            architecture="x86_64",
            rootDeviceName="/dev/xvda",
            placement=xml(availabilityZone=ZONES[0], tenancy="default"),
            blockDeviceMapping=xml(item=xml(deviceName="/dev/xvda", ebs=attached + xml(volumeId="vol-1"))),
            networkInterfaceSet=xml(item=interface),
            iamInstanceProfile=xml(arn="arn:aws:iam::1:instance-profile/demo-worker-profile", id="1"),
            cpuOptions=xml(coreCount=2, threadsPerCore=2),
            metadataOptions=xml(state="applied", httpTokens="optional", httpPutResponseHopLimit=1),
            tagSet="".join(xml(item=xml(key=key, value=value)) for key, value in instance.tags.items()),
        )
    )


def numbered(form, pattern):
    return [(key, value) for key, value in form.items() if re.fullmatch(pattern, key)]


class Ec2Server(Ec2):
    def __init__(self, on_running):
        super().__init__()
        self.seconds = 0
        self.bucket = None  # with a limit on launches: what is left of the burst, and when that was
        self._on_running = on_running

    def delay(self):
        return self.seconds

    def changed(self, instance):
        if instance.state == "running":
            self._on_running(instance)

    async def serve(self, request):
        form = dict(await request.post())
        action = form["Action"]
        self.calls[action] += 1
        try:
            body = FIXED.get(action) or getattr(self, action)(form)
        except AwsError as error:
            text = xml(Response=xml(Errors=xml(Error=xml(Code=error.code, Message="Refused"))))
            return web.Response(status=error.status, text=text)
        return web.Response(text=xml(**{f"{action}Response": body}))

    def RunInstances(self, form):
        if self.bucket:
            left = min(self.bucket[0] + 2 * (time.monotonic() - self.bucket[1]), 5)
            if left < 1:
                raise AwsError("RequestLimitExceeded", "", 503)
            self.bucket = left - 1, time.monotonic()
        keys = numbered(form, r"TagSpecification\.1\.Tag\.\d+\.Key")
        tags = [{"Key": value, "Value": form[key.removesuffix("Key") + "Value"]} for key, value in keys]
        (found,) = self.run_instances(**form, TagSpecifications=[{"Tags": tags}])["Instances"]
        return xml(instancesSet=xml(item=described(self.instances[found["InstanceId"]])))

    def TerminateInstances(self, form):
        answer = self.terminate_instances([id for _, id in numbered(form, r"InstanceId\.\d+")])
        items = (
            xml(
                item=xml(
                    instanceId=instance["InstanceId"], currentState=xml(name=instance["CurrentState"]["Name"])
                )
            )
            for instance in answer["TerminatingInstances"]
        )
        return xml(instancesSet="".join(items))

    def DescribeInstances(self, form):
        filters = [
            {"Name": name, "Values": [v for k, v in form.items() if k.startswith(key[:-4] + "Value.")]}
            for key, name in numbered(form, r"Filter\.\d+\.Name")
        ]
        answer = self.describe_instances(filters, NextToken=form.get("NextToken", 0))
        found = (
            self.instances[reservation["Instances"][0]["InstanceId"]]
            for reservation in answer["Reservations"]
        )
        page = "".join(xml(item=xml(instancesSet=xml(item=described(instance)))) for instance in found)
        return xml(reservationSet=page) + (
            xml(nextToken=answer["NextToken"]) if "NextToken" in answer else ""
        )
