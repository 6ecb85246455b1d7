"""An `AWSMachineProviderConfig` as an AWSMachine's spec, and back."""

from collections.abc import Iterator

import msgspec

from engine.apis.cluster_v1beta1.conversion import compact
from engine.apis.machine_v1beta1 import provider_spec
from engine.apis.machine_v1beta1.machines import MAPI
from engine.apis.machine_v1beta1.provider_spec import BlockDevice, ProviderConfig, Resource, SpotOptions
from engine.apis.meta import Raw, Wire, read
from statecharts.model.names import CREDENTIALS_SECRET

DEFAULT_VOLUME_SIZE = 120
INTERFACES = {"ENA": "interface", "EFA": "efa"}
UNSUPPORTED = (
    "imageLookupFormat",
    "imageLookupOrg",
    "imageLookupBaseOS",
    "securityGroupOverrides",
    "networkInterfaces",
    "uncompressedUserData",
    "privateDnsName",
    "elasticIpPool",
    "hostID",
    "capacityReservationPreference",
)


class AwsVolume(Wire, frozen=True):
    device_name: str = ""
    size: int | None = None
    type: str = ""
    iops: int | None = None
    throughput: int | None = None
    encrypted: bool | None = None
    encryption_key: str = ""


class MetadataOptions(Wire, frozen=True):
    http_endpoint: str = "enabled"
    http_put_response_hop_limit: int = 1
    http_tokens: str = "optional"
    instance_metadata_tags: str = "disabled"


class AwsMachineSpec(Wire, frozen=True):
    provider_id: str = msgspec.field(default="", name="providerID")
    instance_id: str = msgspec.field(default="", name="instanceID")
    ami: dict[str, str] = {}
    instance_type: str = ""
    ssh_key_name: str = ""
    iam_instance_profile: str = ""
    public_ip: bool | None = msgspec.field(default=None, name="publicIP")
    subnet: Resource = Resource()
    additional_security_groups: tuple[Resource, ...] = ()
    additional_tags: dict[str, str] = {}
    tenancy: str = ""
    placement_group_name: str = ""
    placement_group_partition: int | None = None
    capacity_reservation_id: str = ""
    root_volume: AwsVolume | None = None
    non_root_volumes: tuple[AwsVolume, ...] = ()
    spot_market_options: SpotOptions | None = None
    market_type: str = ""
    network_interface_type: str = ""
    instance_metadata_options: MetadataOptions | None = None
    ignition: Raw = {}
    cloud_init: Raw = {}


def to_aws_machine(config: ProviderConfig) -> Raw:
    volumes = [_volume_to_capi(each) for each in config.block_devices if each.ebs]
    tokens = "required" if config.metadata_service_options.authentication == "Required" else "optional"
    return _with_spot(
        config.spot_market_options,
        {
            "ami": {"id": config.ami.id},
            "instanceType": config.instance_type or provider_spec.DEFAULT_INSTANCE_TYPE,
            "sshKeyName": config.key_name,
            "iamInstanceProfile": config.iam_instance_profile.id,
            "publicIP": config.public_ip,
            "subnet": _reference(config.subnet),
            "additionalSecurityGroups": list(filter(None, map(_reference, config.security_groups))),
            "additionalTags": {tag.name: tag.value for tag in config.tags},
            "tenancy": config.placement.tenancy,
            "placementGroupName": config.placement_group_name,
            "placementGroupPartition": config.placement_group_partition or None,
            "capacityReservationId": config.capacity_reservation_id,
            "rootVolume": next((each for each in reversed(volumes) if "deviceName" not in each), None),
            "nonRootVolumes": [each for each in volumes if "deviceName" in each],
            "marketType": config.market_type,
            "networkInterfaceType": INTERFACES.get(config.network_interface_type),
            "instanceMetadataOptions": msgspec.to_builtins(MetadataOptions(http_tokens=tokens)),
            "ignition": {"storageType": "UnencryptedUserData", "version": "3.4"},
        },
    )


def to_provider_config(spec: AwsMachineSpec, region: str = "", zone: str = "", secret: str = "") -> Raw:
    root = [msgspec.structs.replace(spec.root_volume, device_name="")] if spec.root_volume else []
    options = spec.instance_metadata_options
    return _with_spot(
        spec.spot_market_options,
        {
            "apiVersion": MAPI,
            "kind": "AWSMachineProviderConfig",
            "ami": compact({"id": spec.ami.get("id")}),
            "instanceType": spec.instance_type,
            "keyName": spec.ssh_key_name,
            "iamInstanceProfile": {"id": spec.iam_instance_profile},
            "publicIp": spec.public_ip,
            "subnet": _reference(spec.subnet),
            "securityGroups": list(filter(None, map(_reference, spec.additional_security_groups))),
            "tags": [{"name": name, "value": value} for name, value in sorted(spec.additional_tags.items())],
            "placement": compact({"region": region, "availabilityZone": zone, "tenancy": spec.tenancy}),
            "placementGroupName": spec.placement_group_name,
            "placementGroupPartition": spec.placement_group_partition or None,
            "capacityReservationId": spec.capacity_reservation_id,
            "blockDevices": [_volume_to_mapi(each) for each in (*root, *spec.non_root_volumes)],
            "marketType": spec.market_type,
            "networkInterfaceType": {v: k for k, v in INTERFACES.items()}.get(spec.network_interface_type),
            "metadataServiceOptions": options and {"authentication": options.http_tokens.capitalize()},
            "userDataSecret": compact({"name": secret}),
            "credentialsSecret": {"name": CREDENTIALS_SECRET},
        },
    )


def obstacles_to_capi(config: ProviderConfig, region: str) -> Iterator[str]:
    """What would be lost without a word is refused too."""
    lacking: dict[str, object] = {
        "ami.arn": config.ami.arn and not config.ami.id,
        "ami.filters": config.ami.filters and not config.ami.id,
        "loadBalancers": config.load_balancers,
        "deviceIndex": config.device_index,
        "metadata": any(config.metadata.values()),
        "cpuOptions": config.cpu_options.confidential_compute,
        "placement.host": config.placement.host is not None,
        "iamInstanceProfile": not config.iam_instance_profile.id
        and config.iam_instance_profile != Resource(),
        "subnet.arn": config.subnet.arn and not _reference(config.subnet),
        "securityGroups.arn": any(each.arn and not _reference(each) for each in config.security_groups),
    }
    for number, each in enumerate(config.block_devices):
        is_kept = each.device_name and each.ebs and each.ebs.delete_on_termination is False
        lacking[f"blockDevices[{number}].noDevice"] = each.no_device
        lacking[f"blockDevices[{number}].virtualName"] = each.virtual_name
        lacking[f"blockDevices[{number}].ebs.deleteOnTermination"] = is_kept
    yield from (
        f"{field}: the Cluster API has nothing like it" for field, is_set in lacking.items() if is_set
    )
    if config.ami == Resource():
        yield "ami.id: is missing"
    if config.credentials_secret.name not in ("", CREDENTIALS_SECRET):
        yield f"credentialsSecret: must be {CREDENTIALS_SECRET}"
    if region and config.placement.region not in ("", region):
        yield f"placement.region: must be the cluster's, {region}"
    yield from provider_spec.unknown_choices(config)


def obstacles_to_launch(raw: Raw, spec: AwsMachineSpec) -> Iterator[str]:
    used = [field for field in UNSUPPORTED if raw.get(field)]
    used += [f"ignition.{field}" for field in ("proxy", "tls") if spec.ignition.get(field)]
    used += ["ami.eksLookupType"] if spec.ami.get("eksLookupType") else []
    yield from (f"{field}: is not supported" for field in used)
    if spec.network_interface_type not in ("", *INTERFACES.values()):
        yield "networkInterfaceType: is not one of interface, efa"


def obstacles_to_mapi(raw: Raw, spec: AwsMachineSpec) -> Iterator[str]:
    yield from obstacles_to_launch(raw, spec)
    if any(spec.cloud_init.values()):
        yield "cloudInit: the Machine API has nothing like it"
    options, usual = spec.instance_metadata_options or MetadataOptions(), MetadataOptions()
    for field in msgspec.structs.fields(usual):
        if field.name != "http_tokens" and getattr(options, field.name) != field.default:
            yield f"instanceMetadataOptions.{field.encode_name}: the Machine API has only {field.default}"
    yield from provider_spec.unknown_choices(read(to_provider_config(spec), ProviderConfig))


def _with_spot(spot: SpotOptions | None, fields: Raw) -> Raw:
    """Empty options still mean a spot instance."""
    return compact(fields) | ({"spotMarketOptions": compact({"maxPrice": spot.max_price})} if spot else {})


def _reference(resource: Resource) -> Raw:
    filters = [{"name": each.name, "values": list(each.values)} for each in resource.filters]
    return compact({"id": resource.id, "filters": filters})


def _volume_to_capi(device: BlockDevice) -> Raw:
    assert device.ebs is not None
    ebs = device.ebs
    return compact(
        {
            "deviceName": device.device_name,
            "size": ebs.volume_size or DEFAULT_VOLUME_SIZE,
            "type": ebs.volume_type,
            "iops": ebs.iops or None,
            "throughput": ebs.throughput_mib,
            "encrypted": ebs.encrypted,
            "encryptionKey": ebs.kms_key.id or ebs.kms_key.arn,
        }
    )


def _volume_to_mapi(volume: AwsVolume) -> Raw:
    key = volume.encryption_key
    ebs = {
        "volumeSize": volume.size,
        "volumeType": volume.type,
        "iops": volume.iops or None,
        "throughputMib": volume.throughput,
        "encrypted": volume.encrypted,
        "kmsKey": compact({"arn" if key.startswith("arn:") else "id": key}),
    }
    return compact({"deviceName": volume.device_name}) | {"ebs": compact(ebs)}
