"""Reads an `AWSMachineProviderConfig` into the neutral spec."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import inspect

from engine.apis.meta import Raw, Wire, read
from statecharts.model.aws import Access, AwsSpec, Filter, LoadBalancer, Reference, Volume

DEFAULT_INSTANCE_TYPE = "m5.large"
INTERFACE_TYPES = {"": "", "ENA": "interface", "EFA": "efa"}
HTTP_TOKENS = {"": "", "Required": "required", "Optional": "optional"}
SEV_SNP = {"": "", "AMDEncryptedVirtualizationNestedPaging": "enabled", "Disabled": "disabled"}


class Resource(Wire, frozen=True):
    id: str = ""
    arn: str = ""
    filters: tuple[Filter, ...] = ()

    def reference(self) -> Reference:
        return Reference(self.id) if self.id else Reference(filters=self.filters)


class Named(Wire, frozen=True):
    name: str = ""


class Tag(Wire, frozen=True):
    name: str
    value: str = ""


class Placement(Wire, frozen=True):
    region: str = ""
    availability_zone: str = ""
    tenancy: str = ""
    host: dict[str, Any] | None = None


class Ebs(Wire, frozen=True):
    delete_on_termination: bool | None = None  # volumes always go with their instance
    encrypted: bool | None = None
    kms_key: Resource = Resource()
    iops: int = 0
    throughput_mib: int | None = None
    volume_size: int | None = None
    volume_type: str = ""


class BlockDevice(Wire, frozen=True):
    device_name: str = ""
    ebs: Ebs | None = None
    no_device: str = ""
    virtual_name: str = ""


class SpotOptions(Wire, frozen=True):
    max_price: str = ""


class MetadataOptions(Wire, frozen=True):
    authentication: str = ""


class CpuOptions(Wire, frozen=True):
    confidential_compute: str = ""


class WireLoadBalancer(Wire, frozen=True):
    name: str
    type: str


class ProviderConfig(Wire, frozen=True):
    api_version: str = ""
    kind: str = ""
    metadata: dict[str, Any] = {}
    ami: Resource = Resource()
    instance_type: str = ""
    cpu_options: CpuOptions = CpuOptions()
    tags: tuple[Tag, ...] = ()
    iam_instance_profile: Resource = Resource()
    user_data_secret: Named = Named()
    credentials_secret: Named = Named()
    key_name: str = ""
    device_index: int = 0
    public_ip: bool | None = None
    network_interface_type: str = ""
    security_groups: tuple[Resource, ...] = ()
    subnet: Resource = Resource()
    placement: Placement = Placement()
    load_balancers: tuple[WireLoadBalancer, ...] = ()
    block_devices: tuple[BlockDevice, ...] = ()
    spot_market_options: SpotOptions | None = None
    metadata_service_options: MetadataOptions = MetadataOptions()
    placement_group_name: str = ""
    placement_group_partition: int | None = None
    capacity_reservation_id: str = ""
    market_type: str = ""


SHAPE = inspect.type_info(ProviderConfig)


def is_for_aws(value: Raw) -> bool:
    return value.get("kind") in (None, "", "AWSMachineProviderConfig")


def read_access(value: Raw, namespace: str) -> Access:
    """Lenient, so that a Machine whose spec is otherwise broken can still be deleted."""

    def text(section: str, key: str) -> str:
        found = value[section].get(key) if isinstance(value.get(section), dict) else None
        return found if isinstance(found, str) else ""

    return Access(text("placement", "region"), namespace, text("credentialsSecret", "name"))


def read_spec(value: Raw, path: str) -> AwsSpec:
    config = read(value, ProviderConfig, path)
    is_spot = config.market_type == "Spot" or (
        not config.market_type and config.spot_market_options is not None
    )
    refusals = [f"{path}.{problem}" for problem in _refusals(config, is_spot)]
    return AwsSpec(
        image=config.ami.reference(),
        instance_type=config.instance_type or DEFAULT_INSTANCE_TYPE,
        key_name=config.key_name,
        profile=config.iam_instance_profile.id,
        user_data_secret=config.user_data_secret.name,
        subnet=config.subnet.reference(),
        security_groups=tuple(each.reference() for each in config.security_groups if each.id or each.filters),
        device_index=config.device_index,
        public_ip=config.public_ip,
        interface_type=INTERFACE_TYPES.get(config.network_interface_type, ""),
        zone=config.placement.availability_zone,
        tenancy=config.placement.tenancy,
        placement_group=config.placement_group_name,
        partition=config.placement_group_partition or None,
        volumes=tuple(
            _volume(each.device_name, each.ebs) for each in config.block_devices if each.ebs is not None
        ),
        http_tokens=HTTP_TOKENS.get(config.metadata_service_options.authentication, ""),
        market="spot"
        if is_spot
        else "capacity-block"
        if config.market_type == "CapacityBlock"
        else "on-demand",
        max_price=config.spot_market_options.max_price if config.spot_market_options else "",
        capacity_reservation=config.capacity_reservation_id,
        sev_snp=SEV_SNP.get(config.cpu_options.confidential_compute, ""),
        tags={tag.name: tag.value for tag in reversed(config.tags)},  # the first duplicate wins
        load_balancers=tuple(
            LoadBalancer(each.name, "classic" if each.type == "classic" else "network")
            for each in config.load_balancers
            if each.type in ("classic", "network")
        ),
        refused="; ".join(refusals),
    )


def unknown_fields(raw: object, path: str, shape: inspect.Type = SHAPE) -> Iterator[str]:
    if isinstance(shape, inspect.UnionType):
        shape = shape.types[0]
    if isinstance(shape, inspect.StructType) and isinstance(raw, dict):
        known = {each.encode_name: each.type for each in shape.fields}
        for key, value in raw.items():
            if key in known:
                yield from unknown_fields(value, f"{path}.{key}", known[key])
            else:
                yield f"{path}.{key}"
    elif isinstance(shape, inspect.VarTupleType) and isinstance(raw, list):
        for number, each in enumerate(raw):
            yield from unknown_fields(each, f"{path}[{number}]", shape.item_type)


def _volume(device: str, ebs: Ebs) -> Volume:
    return Volume(
        device=device,
        size=ebs.volume_size,
        type=ebs.volume_type,
        encrypted=ebs.encrypted,
        iops=ebs.iops if ebs.iops > 0 and ebs.volume_type in ("io1", "io2", "gp3") else None,
        throughput=ebs.throughput_mib if ebs.volume_type == "gp3" else None,
        kms_key=ebs.kms_key.id or ebs.kms_key.arn,
    )


def unknown_choices(config: ProviderConfig) -> Iterator[str]:
    choices = [
        ("networkInterfaceType", config.network_interface_type, [*INTERFACE_TYPES]),
        (
            "metadataServiceOptions.authentication",
            config.metadata_service_options.authentication,
            [*HTTP_TOKENS],
        ),
        ("cpuOptions.confidentialCompute", config.cpu_options.confidential_compute, [*SEV_SNP]),
        ("placement.tenancy", config.placement.tenancy, ["", "default", "dedicated", "host"]),
        ("marketType", config.market_type, ["", "OnDemand", "Spot", "CapacityBlock"]),
        *(("loadBalancers.type", each.type, ["classic", "network"]) for each in config.load_balancers),
    ]
    for name, value, allowed in choices:
        if value not in allowed:
            yield f"{name}: {value!r} is not one of {', '.join(filter(None, allowed))}"


def _refusals(config: ProviderConfig, is_spot: bool) -> Iterator[str]:
    yield from unknown_choices(config)
    if config.placement.host is not None:
        yield "placement.host: dedicated hosts are not supported"
    if not (config.ami.id or config.ami.filters):
        yield "ami: needs an id or filters"
    if not (config.subnet.id or config.subnet.filters or config.placement.availability_zone):
        yield "subnet: needs an id or filters, or placement.availabilityZone"
    if not config.iam_instance_profile.id and (
        config.iam_instance_profile.arn or config.iam_instance_profile.filters
    ):
        yield "iamInstanceProfile: only id is supported, and holds the profile's name"
    if any(each.arn and not (each.id or each.filters) for each in config.security_groups):
        yield "securityGroups.arn: not supported; give an id or filters"
    partition = config.placement_group_partition
    if partition and not (config.placement_group_name and 1 <= partition <= 7):
        yield "placementGroupPartition: must be 1 to 7, and needs placementGroupName"
    volumes = [each for each in config.block_devices if each.ebs is not None]
    if sum(not each.device_name for each in volumes) > 1:
        yield "blockDevices: only one entry, the root volume, may lack a deviceName"
    if any(each.ebs and each.ebs.throughput_mib not in (None, *range(125, 2001)) for each in volumes):
        yield "blockDevices.ebs.throughputMib: must be 125 to 2000"
    yield from _market_refusals(config, is_spot)


def _market_refusals(config: ProviderConfig, is_spot: bool) -> Iterator[str]:
    reservation = config.capacity_reservation_id
    if reservation and not re.fullmatch(r"cr-[0-9a-f]{17}", reservation):
        yield "capacityReservationId: must be cr- and 17 lowercase hex digits"
    if reservation and is_spot:
        yield "capacityReservationId: cannot be used with spot instances"
    if config.market_type == "CapacityBlock" and not reservation:
        yield "marketType: CapacityBlock needs capacityReservationId"
    if config.market_type in ("CapacityBlock", "OnDemand") and config.spot_market_options is not None:
        yield f"spotMarketOptions: cannot be used with marketType {config.market_type}"
