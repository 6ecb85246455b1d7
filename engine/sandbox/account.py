"""What an installer leaves in an AWS account: a VPC, subnets, a security group, a profile and an image."""

from datetime import datetime
from typing import Any

import boto3
from moto.ec2.models.amis import Ami

from engine.sandbox.ec2 import Ec2
from engine.sandbox.manifests import CLUSTER, REGION, ZONES
from statecharts.policies.images import RED_HAT

OPERATOR_KEY = "sandbox-operator"


class Account:
    def __init__(self, ec2: Ec2) -> None:
        self._ec2 = ec2
        self._session = boto3.Session(OPERATOR_KEY, "not-a-secret", region_name=REGION)
        self.ec2 = self.client("ec2")
        self.vpc = self.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.subnets = {
            zone: self.ec2.create_subnet(
                VpcId=self.vpc,
                CidrBlock=f"10.0.{16 * number}.0/20",
                AvailabilityZone=zone,
                TagSpecifications=_named("subnet", f"{CLUSTER}-private-{zone}"),
            )["Subnet"]["SubnetId"]
            for number, zone in enumerate(ZONES)
        }
        self.security_group = self.ec2.create_security_group(
            GroupName=f"{CLUSTER}-node",
            Description="Nodes",
            VpcId=self.vpc,
            TagSpecifications=_named("security-group", f"{CLUSTER}-node"),
        )["GroupId"]
        self.client("iam").create_instance_profile(InstanceProfileName=f"{CLUSTER}-worker-profile")
        self.image = self.add_image("ami-0a1b2c3d4e5f60001", "rhcos-9.6.20250701-0-x86_64", "2025-07-02")
        self.old_image = self.add_image("ami-0a1b2c3d4e5f60041", "rhcos-410.8.20190520.0-hvm", "2019-05-20")
        self.dhcp_domain: str | None = None
        self.set_dhcp_domain("ec2.internal")

    def client(self, service: Any) -> Any:
        return self._session.client(service, endpoint_url=self._ec2.url)

    def add_image(self, image_id: str, name: str, day: str, owner: str = RED_HAT) -> str:
        backend = self._ec2.instances.backend
        backend.amis[image_id] = Ami(  # the API can only make an image from an instance, dated today
            backend,
            image_id,
            name=name,
            owner_id=owner,
            public=True,
            architecture="x86_64",
            creation_date=datetime.fromisoformat(day),
            root_device_name="/dev/xvda",
            root_device_type="ebs",
        )
        return image_id

    def set_dhcp_domain(self, domain: str | None) -> None:
        """Gives the VPC a new option set. Hosts that boot from now on name themselves after it."""
        options = [{"Key": "domain-name-servers", "Values": ["AmazonProvidedDNS"]}]
        if domain is not None:
            options.append({"Key": "domain-name", "Values": [domain]})
        created = self.ec2.create_dhcp_options(DhcpConfigurations=options)["DhcpOptions"]
        self.ec2.associate_dhcp_options(DhcpOptionsId=created["DhcpOptionsId"], VpcId=self.vpc)
        self.dhcp_domain = domain


def _named(kind: str, name: str) -> list[dict[str, object]]:
    return [{"ResourceType": kind, "Tags": [{"Key": "Name", "Value": name}]}]
