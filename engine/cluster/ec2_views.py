"""Views of what EC2 describes."""

from datetime import date

from engine.apis.meta import Raw, utc
from statecharts.model.ec2 import InstanceTypeView, InstanceView, VpcView
from statecharts.model.evidence import ImageView


def instance_view(raw: Raw, region: str) -> InstanceView:
    ips = []
    for interface in raw.get("NetworkInterfaces", []):
        if interface.get("Status") == "in-use":
            ips += [address["Ipv6Address"] for address in interface.get("Ipv6Addresses", [])]
            ips += [address["PrivateIpAddress"] for address in interface.get("PrivateIpAddresses", [])]
    return InstanceView(
        id=raw["InstanceId"],
        state=raw["State"]["Name"],
        launched=utc(raw["LaunchTime"]),
        region=region,
        zone=raw.get("Placement", {}).get("AvailabilityZone", ""),
        type=raw.get("InstanceType", ""),
        image=raw.get("ImageId", ""),
        token=raw.get("ClientToken", ""),
        vpc=raw.get("VpcId", ""),
        spot=raw.get("InstanceLifecycle") == "spot",
        reason=raw.get("StateReason", {}).get("Message", ""),
        tags={tag["Key"]: tag.get("Value", "") for tag in raw.get("Tags", [])},
        private_ip=raw.get("PrivateIpAddress", ""),
        internal_ips=tuple(filter(None, dict.fromkeys([*ips, raw.get("PrivateIpAddress")]))),
        public_ip=raw.get("PublicIpAddress", ""),
        private_dns=raw.get("PrivateDnsName", ""),
        public_dns=raw.get("PublicDnsName", ""),
        host=raw.get("Placement", {}).get("HostId", ""),
        root_device=raw.get("RootDeviceName", ""),
        deleted_on_termination=_deleted_on_termination(raw),
    )


def _deleted_on_termination(raw: Raw) -> tuple[str, ...] | None:
    """The volumes of a pending instance are still being attached."""
    mappings = raw.get("BlockDeviceMappings")
    if not mappings or raw["State"]["Name"] == "pending":
        return None
    deleted = (disk for disk in mappings if disk.get("Ebs", {}).get("DeleteOnTermination") is not False)
    return tuple(sorted(mapping["DeviceName"] for mapping in deleted))


def vpc_view(vpc: str, dhcp_options: Raw | None) -> VpcView:
    """Only the first value of `domain-name` counts. It may hold several domains, separated by spaces."""
    if dhcp_options is None:
        return VpcView(vpc)
    for option in dhcp_options.get("DhcpConfigurations", []):
        if option["Key"] == "domain-name" and option.get("Values"):
            return VpcView(vpc, tuple(option["Values"][0].get("Value", "").split()) or ("",))
    return VpcView(vpc, ("",))


def instance_type_view(raw: Raw) -> InstanceTypeView:
    architectures = raw.get("ProcessorInfo", {}).get("SupportedArchitectures", [])
    return InstanceTypeView(
        name=raw["InstanceType"],
        cpus=raw["VCpuInfo"]["DefaultVCpus"],
        memory_mib=raw["MemoryInfo"]["SizeInMiB"],
        gpus=sum(gpu.get("Count", 0) for gpu in raw.get("GpuInfo", {}).get("Gpus", [])),
        architecture="arm64" if architectures[:1] == ["arm64"] else "amd64",
    )


def image_view(raw: Raw) -> ImageView:
    day = raw.get("CreationDate", "")[:10]
    return ImageView(
        id=raw["ImageId"],
        name=raw.get("Name", ""),
        owner=raw.get("OwnerId", ""),
        architecture=raw.get("Architecture", ""),
        registered=date.fromisoformat(day) if day else None,
    )
