"""From a providerSpec to RunInstances, checked against botocore's model of that call."""

import botocore.session
import msgspec
import pytest
from botocore.validate import validate_parameters

from engine.apis.cluster_v1beta1.machines import aws_machine_view
from engine.apis.machine_v1beta1.provider_spec import read_spec, unknown_fields
from engine.effects.aws.run_request import run_request
from statecharts.model.aws import AwsSpec, LaunchPlan, spec_hash

SHAPE = botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances").input_shape
BASE = {"ami": {"id": "ami-1"}, "instanceType": "m6i.large", "subnet": {"id": "subnet-1"}}
BASE["securityGroups"] = [{"id": "sg-1"}]
PLAN = LaunchPlan("token", "subnet-1", "ami-1", ("sg-1",), "/dev/xvda")
INTERFACE = {"DeviceIndex": 0, "SubnetId": "subnet-1", "Groups": ["sg-1"]}
RESERVATION = "cr-0123456789abcdef0"
SPOT = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}


def on_host(affinity, **dedicated):
    host = {"affinity": affinity, "dedicatedHost": dedicated or None}
    return {"placement": {"tenancy": "host", "host": host}}


def request(fields, ip_family=""):
    spec = read_spec(BASE | fields, "value")
    assert spec.refused == "" and list(unknown_fields(BASE | fields, "value")) == []
    params = run_request(spec, PLAN, {"Name": "a"}, b"data", ip_family)
    validate_parameters(params | {"UserData": "as boto3 encodes it"}, SHAPE)
    return params


@pytest.mark.parametrize(
    ("fields", "key", "value"),
    [
        ({}, "NetworkInterfaces", [INTERFACE]),
        ({}, "InstanceMarketOptions", None),
        ({"keyName": "k"}, "KeyName", "k"),
        ({"iamInstanceProfile": {"id": "p"}}, "IamInstanceProfile", {"Name": "p"}),
        ({"publicIp": False}, "NetworkInterfaces", [INTERFACE | {"AssociatePublicIpAddress": False}]),
        (
            {"networkInterfaceType": "EFA", "deviceIndex": 1},
            "NetworkInterfaces",
            [INTERFACE | {"InterfaceType": "efa", "DeviceIndex": 1}],
        ),
        (
            {"placement": {"availabilityZone": "z", "tenancy": "dedicated"}},
            "Placement",
            {"Tenancy": "dedicated"},
        ),
        ({"placement": {"availabilityZone": "z"}, "subnet": {}}, "Placement", {"AvailabilityZone": "z"}),
        (
            {"placementGroupName": "g", "placementGroupPartition": 2},
            "Placement",
            {"GroupName": "g", "PartitionNumber": 2},
        ),
        (
            {"metadataServiceOptions": {"authentication": "Optional"}},
            "MetadataOptions",
            {"HttpTokens": "optional"},
        ),
        ({"spotMarketOptions": {}}, "InstanceMarketOptions", {"MarketType": "spot", "SpotOptions": SPOT}),
        (
            {"marketType": "Spot", "spotMarketOptions": {"maxPrice": "0.2"}},
            "InstanceMarketOptions",
            {"MarketType": "spot", "SpotOptions": SPOT | {"MaxPrice": "0.2"}},
        ),
        (
            {"marketType": "CapacityBlock", "capacityReservationId": RESERVATION},
            "InstanceMarketOptions",
            {"MarketType": "capacity-block"},
        ),
        (
            {"capacityReservationId": RESERVATION},
            "CapacityReservationSpecification",
            {"CapacityReservationTarget": {"CapacityReservationId": RESERVATION}},
        ),
        (on_host("AnyAvailable"), "Placement", {"Tenancy": "host", "Affinity": "default"}),
        ({"publicIP": True}, "NetworkInterfaces", [INTERFACE | {"AssociatePublicIpAddress": True}]),
        ({"cpuOptions": {"confidentialCompute": "Disabled"}}, "CpuOptions", {"AmdSevSnp": "disabled"}),
    ],
)
def test_field(fields, key, value):
    assert request(fields).get(key) == value


def test_volumes():
    root = {"volumeType": "gp3", "iops": 4000, "throughputMib": 250, "kmsKey": {"arn": "arn:key"}}
    other = {
        "volumeType": "gp2",
        "iops": 4000,
        "volumeSize": 9,
        "encrypted": False,
        "deleteOnTermination": False,
    }
    devices = [{"ebs": root}, {"deviceName": "/dev/sdb", "ebs": other}, {"deviceName": "/dev/sdc"}]
    deleted, kept = {"DeleteOnTermination": True}, {"DeleteOnTermination": False}
    assert request({"blockDevices": devices})["BlockDeviceMappings"] == [
        {
            "DeviceName": "/dev/xvda",
            "Ebs": {"VolumeType": "gp3", "Iops": 4000, "Throughput": 250, "KmsKeyId": "arn:key"} | deleted,
        },
        {
            "DeviceName": "/dev/sdb",
            "Ebs": {"VolumeType": "gp2", "VolumeSize": 9, "Encrypted": False} | kept,
        },
    ]


def test_dual_stack():
    params = request({}, "DualStackIPv6Primary")
    assert params["NetworkInterfaces"] == [INTERFACE | {"PrimaryIpv6": True, "Ipv6AddressCount": 1}]
    assert params["MetadataOptions"] == {"HttpProtocolIpv6": "enabled"}
    assert params["PrivateDnsNameOptions"]["HostnameType"] == "resource-name"


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"placement": {"host": {"affinity": "AnyAvailable"}}}, "placement.host"),
        (on_host("Any"), "placement.host.affinity"),
        (on_host("DedicatedHost"), "placement.host.dedicatedHost"),
        (on_host("DedicatedHost", id="h-1"), "dedicatedHost.id"),
        (on_host("DedicatedHost", id="h-0123abcd", allocationStrategy="Dynamic"), "dedicatedHost.id"),
        (on_host("DedicatedHost", id="h-0123abcd", dynamicHostAllocation={}), "dynamicHostAllocation"),
        (on_host("DedicatedHost", allocationStrategy="dynamic"), "allocationStrategy"),
        (on_host("AnyAvailable") | {"spotMarketOptions": {}}, "placement.host"),
        ({"securityGroups": [{}]}, "securityGroups"),
        ({"placement": {"tenancy": "shared"}}, "placement.tenancy"),
        ({"ami": {}}, "ami"),
        ({"capacityReservationId": RESERVATION, "spotMarketOptions": {}}, "capacityReservationId"),
        ({"blockDevices": [{"ebs": {}}, {"ebs": {}}]}, "blockDevices"),
    ],
)
def test_refusals_name_the_field(fields, named):
    assert f"{named}: " in read_spec(BASE | fields, "value").refused


def test_a_specs_hash_survives_the_log():
    spec = read_spec(BASE | {"blockDevices": [{"ebs": {"volumeSize": 1}}]}, "value")
    assert spec_hash(msgspec.json.decode(msgspec.json.encode(spec), type=AwsSpec)) == spec_hash(spec)
    assert spec_hash(read_spec(BASE, "value")) != spec_hash(spec)


def test_a_new_field_changes_no_hash_that_an_earlier_release_wrote_on_a_machine():
    def hashed(deletes):
        data = {"deviceName": "/dev/sdb", "ebs": {"volumeSize": 9, "deleteOnTermination": deletes}}
        return spec_hash(read_spec(BASE | {"blockDevices": [{"ebs": {"volumeSize": 120}}, data]}, "value"))

    assert hashed(True) == hashed(None) == "d9c77d543a4e68f1" != hashed(False)


def test_an_aws_machine_has_its_own_word_on_ipv6_and_host_names():
    fields = {
        "assignPrimaryIPv6": "enabled",
        "privateDnsName": {"hostnameType": "ip-name", "enableResourceNameDnsARecord": False},
        "instanceMetadataOptions": {"httpProtocolIpv6": "enabled"},
        "cpuOptions": {"confidentialCompute": "AMDEncryptedVirtualizationNestedPaging"},
        "rootVolume": {"size": 9, "type": "gp3", "throughput": 300},
        "tenancy": "host",
        "hostAffinity": "host",
    }
    spec = aws_machine_view({"metadata": {"name": "a"}, "spec": BASE | fields}).aws
    params = run_request(spec, PLAN, {}, b"", "")
    validate_parameters(params, SHAPE)
    assert spec.refused == "" and params["NetworkInterfaces"][0]["PrimaryIpv6"]
    assert params["PrivateDnsNameOptions"] == {
        "HostnameType": "ip-name",
        "EnableResourceNameDnsARecord": False,
    }
    assert params["MetadataOptions"]["HttpProtocolIpv6"] == params["CpuOptions"]["AmdSevSnp"] == "enabled"
    assert params["BlockDeviceMappings"][0]["Ebs"]["Throughput"] == 300
    assert params["Placement"] == {"Tenancy": "host", "Affinity": "host"}


def aws_machine(**fields):
    return aws_machine_view({"metadata": {"name": "a"}, "spec": BASE | fields})


@pytest.mark.parametrize(
    ("given", "sent", "conflicting"),
    [
        ("None", "none", {"capacityReservationId": RESERVATION}),
        ("Open", "open", {"capacityReservationId": RESERVATION}),
        ("CapacityReservationsOnly", "capacity-reservations-only", {"spotMarketOptions": {}}),
        ("CapacityReservationsOnly", "capacity-reservations-only", {"marketType": "Spot"}),
    ],
)
def test_a_reservation_preference_is_sent_unless_another_field_contradicts_it(given, sent, conflicting):
    view = aws_machine(capacityReservationPreference=given)
    params = run_request(view.aws, PLAN, {}, b"", "")
    assert params["CapacityReservationSpecification"] == {"CapacityReservationPreference": sent}
    assert (
        sent
        in SHAPE.members["CapacityReservationSpecification"].members["CapacityReservationPreference"].enum
    )
    assert view.aws.refused == "" and "capacityReservationPreference: " in view.unconvertible
    assert aws_machine(**conflicting).aws.refused == ""
    refused = aws_machine(capacityReservationPreference=given, **conflicting).aws.refused
    assert "capacityReservationPreference: " in refused


def test_a_named_reservation_goes_with_the_preference_for_reservations_only():
    def spec(preference):
        return aws_machine(capacityReservationId=RESERVATION, capacityReservationPreference=preference).aws

    assert spec("CapacityReservationsOnly").refused == "" and "is not one of" in spec("Only").refused
    params = run_request(spec("CapacityReservationsOnly"), PLAN, {}, b"", "")
    assert params["CapacityReservationSpecification"] == {
        "CapacityReservationTarget": {"CapacityReservationId": RESERVATION},
        "CapacityReservationPreference": "capacity-reservations-only",
    }


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"publicIP": None}, "elasticIpPool: needs publicIP"),
        ({"elasticIpPool": {"publicIpv4PoolFallbackOrder": "none"}}, "publicIpv4Pool: is needed"),
        ({"elasticIpPool": {"publicIpv4Pool": "a", "publicIpv4PoolFallbackOrder": "b"}}, "is not one of"),
    ],
)
def test_an_elastic_ip_pool_is_refused_only_where_it_makes_no_sense(fields, named):
    good = {"publicIP": True, "elasticIpPool": {"publicIpv4Pool": "ipv4pool-ec2-1"}}
    assert aws_machine(**good).aws.refused == "" and "elasticIpPool: " in aws_machine(**good).unconvertible
    assert named in aws_machine(**good | fields).aws.refused
