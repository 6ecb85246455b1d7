"""The parameters of RunInstances for one Machine."""

from engine.clients.kube import Raw
from statecharts.model.aws import AwsSpec, HostNames, LaunchPlan, Volume


def run_request(
    spec: AwsSpec, plan: LaunchPlan, tags: dict[str, str], user_data: bytes, ip_family: str, host: str = ""
) -> Raw:
    dual_stack = ip_family.startswith("DualStack")
    ipv6_first = ip_family == "DualStackIPv6Primary" if spec.primary_ipv6 is None else spec.primary_ipv6
    tag_list = [{"Key": key, "Value": value} for key, value in tags.items()]
    # An address from the user's own pool comes later, and the instance must not go out by another meanwhile.
    public_ip = False if spec.elastic_ip and spec.elastic_ip.pool else spec.public_ip
    interface = {
        "DeviceIndex": spec.device_index,
        "SubnetId": plan.subnet,
        "Groups": list(plan.security_groups),
        "AssociateCarrierIpAddress" if plan.carrier_ip else "AssociatePublicIpAddress": public_ip,
        "InterfaceType": spec.interface_type,
        **({"PrimaryIpv6": True, "Ipv6AddressCount": 1} if ipv6_first else {}),
    }
    placement = {
        "AvailabilityZone": "" if spec.subnet.id else spec.zone,
        "Tenancy": spec.tenancy,
        "Affinity": spec.host_affinity,
        "HostId": host,
        "GroupName": spec.placement_group,
        "PartitionNumber": spec.partition if spec.placement_group else None,
    }
    named = spec.host_names or (HostNames("resource-name", True, True) if dual_stack else HostNames())
    host_names = {
        "HostnameType": named.type,
        "EnableResourceNameDnsARecord": named.a_record,
        "EnableResourceNameDnsAAAARecord": named.aaaa_record,
    }
    request = {
        "ClientToken": plan.token,
        "MinCount": 1,
        "MaxCount": 1,
        "ImageId": plan.image,
        "InstanceType": plan.instance_type or spec.instance_type,
        "KeyName": spec.key_name,
        "IamInstanceProfile": {"Name": spec.profile},
        "UserData": user_data,  # boto3 encodes it
        "NetworkInterfaces": [_without_blanks(interface)],
        "Placement": placement,
        "BlockDeviceMappings": [_mapping(volume, plan) for volume in spec.volumes],
        "MetadataOptions": {
            "HttpTokens": spec.http_tokens,
            "HttpEndpoint": spec.http_endpoint,
            "HttpPutResponseHopLimit": spec.http_hop_limit,
            "InstanceMetadataTags": spec.metadata_tags,
            "HttpProtocolIpv6": "enabled" if dual_stack or spec.metadata_ipv6 else "",
        },
        "PrivateDnsNameOptions": host_names,
        "InstanceMarketOptions": _market(spec),
        "CapacityReservationSpecification": {
            "CapacityReservationTarget": {"CapacityReservationId": spec.capacity_reservation},
            "CapacityReservationPreference": spec.reservation_preference,
        },
        "CpuOptions": {"AmdSevSnp": spec.sev_snp},
        "TagSpecifications": [{"ResourceType": kind, "Tags": tag_list} for kind in ("instance", "volume")],
    }
    return _without_blanks(request)


def _mapping(volume: Volume, plan: LaunchPlan) -> Raw:
    ebs = {
        "VolumeSize": volume.size,
        "VolumeType": volume.type,
        "Encrypted": volume.encrypted,
        "Iops": volume.iops,
        "Throughput": volume.throughput,
        "KmsKeyId": volume.kms_key,
        "DeleteOnTermination": not volume.is_kept,
    }
    return _without_blanks({"DeviceName": volume.device or plan.root_device, "Ebs": ebs})


def _market(spec: AwsSpec) -> Raw:
    spot = {
        "SpotInstanceType": "one-time",
        "InstanceInterruptionBehavior": "terminate",
        "MaxPrice": spec.max_price,
    }
    return {
        "MarketType": "" if spec.market == "on-demand" else spec.market,
        "SpotOptions": spot if spec.market == "spot" else {},
    }


def _without_blanks(params: Raw) -> Raw:
    inner = {key: _without_blanks(part) if isinstance(part, dict) else part for key, part in params.items()}
    return {key: value for key, value in inner.items() if value not in (None, "", b"", {}, [])}
