"""Machine API to Cluster API, and back."""

import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from engine.apis.cluster_v1beta1 import machines, to_cluster_api, to_machine_api
from engine.apis.cluster_v1beta1.aws_spec import in_terms_of
from engine.apis.cluster_v1beta1.conversion import Destination, Unconvertible
from engine.apis.kinds import MACHINES
from engine.sandbox import capi_manifests, manifests
from statecharts.model.pairing import ClusterApiContext, paired
from tests.manifests import PROVIDER
from tests.places import SHARED

HOME = Destination("demo", "openshift-cluster-api", "us-east-1")
WORDS = st.text("abc", min_size=3, max_size=5)
FILTERS = st.lists(
    st.fixed_dictionaries({"name": WORDS, "values": st.lists(WORDS, min_size=1, max_size=2)}),
    min_size=1,
    max_size=2,
)
REFERENCES = st.fixed_dictionaries({"id": WORDS}) | st.fixed_dictionaries({"filters": FILTERS})
EBS = st.fixed_dictionaries(
    {"volumeSize": st.integers(8, 999)},
    optional={
        "volumeType": st.sampled_from(["gp3", "io1"]),
        "iops": st.integers(100, 9000),
        "throughputMib": st.integers(125, 1000),
        "encrypted": st.booleans(),
        "kmsKey": st.fixed_dictionaries({"id": WORDS})
        | st.fixed_dictionaries({"arn": WORDS.map("arn:{}".format)}),
    },
)
VOLUMES = st.builds(
    lambda root, others: [
        {"ebs": root},
        *({"deviceName": f"/dev/sd{n}", "ebs": ebs} for n, ebs in enumerate(others)),
    ],
    EBS,
    st.lists(EBS, max_size=2),
)
TAGS = st.dictionaries(WORDS, st.just("") | WORDS, min_size=1, max_size=3)
PAIRS = TAGS.map(lambda tags: [{"name": k, "value": v} for k, v in sorted(tags.items())])
HOSTS = st.fixed_dictionaries(
    {
        "affinity": st.sampled_from(["AnyAvailable", "DedicatedHost"]),
        "dedicatedHost": st.just({"allocationStrategy": "UserProvided", "id": "h-0123456789abcdef0"})
        | st.fixed_dictionaries(
            {"allocationStrategy": st.just("Dynamic")},
            optional={"dynamicHostAllocation": st.fixed_dictionaries({"tags": PAIRS})},
        ),
    }
)
PROVIDERS = st.fixed_dictionaries(
    {
        "apiVersion": st.just(manifests.API_VERSION),
        "kind": st.just("AWSMachineProviderConfig"),
        "ami": st.fixed_dictionaries({"id": WORDS}),
        "instanceType": WORDS,
        "subnet": REFERENCES,
        "iamInstanceProfile": st.fixed_dictionaries({"id": WORDS}),
        "credentialsSecret": st.just({"name": "aws-cloud-credentials"}),
        "metadataServiceOptions": st.fixed_dictionaries(
            {"authentication": st.sampled_from(["Required", "Optional"])}
        ),
        "placement": st.fixed_dictionaries(
            {"region": st.just("us-east-1")},
            optional={
                "availabilityZone": WORDS,
                "tenancy": st.sampled_from(["default", "dedicated", "host"]),
            },
        )
        | st.fixed_dictionaries({"region": st.just("us-east-1"), "tenancy": st.just("host"), "host": HOSTS}),
        "securityGroups": st.lists(REFERENCES, min_size=1, max_size=3),
        "userDataSecret": st.fixed_dictionaries({"name": WORDS}),
    },
    optional={
        "keyName": WORDS,
        "publicIp": st.booleans(),
        "tags": PAIRS,
        "cpuOptions": st.fixed_dictionaries(
            {"confidentialCompute": st.sampled_from(["Disabled", "AMDEncryptedVirtualizationNestedPaging"])}
        ),
        "blockDevices": VOLUMES,
        "spotMarketOptions": st.fixed_dictionaries({}, optional={"maxPrice": st.just("0.10")}),
        "networkInterfaceType": st.sampled_from(["ENA", "EFA"]),
        "placementGroupName": WORDS,
        "placementGroupPartition": st.integers(1, 7),
        "capacityReservationId": WORDS,
        "marketType": st.sampled_from(["OnDemand", "Spot", "CapacityBlock"]),
    },
)
HOOKS = st.dictionaries(WORDS, WORDS, min_size=1, max_size=2).map(
    lambda hooks: [{"name": name, "owner": owner} for name, owner in sorted(hooks.items())]
)
ROLES = {f"machine.openshift.io/cluster-api-machine-{label}": "infra" for label in ("role", "type")}
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@seeded
@given(PROVIDERS, TAGS, TAGS, st.dictionaries(st.sampled_from(["preDrain", "preTerminate"]), HOOKS))
def test_a_machine_makes_the_round_trip_and_launches_the_same(provider, labels, annotations, hooks):
    machine = manifests.machine("a", provider, lifecycleHooks=hooks, providerID="aws:///a/i-1")
    machine["metadata"]["labels"] |= labels | ROLES
    machine["metadata"]["annotations"] = annotations | {"machine.openshift.io/delete-machine": "true"}
    given = copy.deepcopy(machine)
    there = to_cluster_api.machine(machine, HOME)
    back = to_machine_api.machine(*there, HOME)
    assert machine == given and back["metadata"] == machine["metadata"]
    assert {"lifecycleHooks": {}} | back["spec"] == machine["spec"] | {"metadata": back["spec"]["metadata"]}
    assert to_cluster_api.machine(back, HOME) == there

    ours = MACHINES.view(machine)
    theirs = paired(
        None, machines.machine_view(there[0]), machines.aws_machine_view(there[1]), ClusterApiContext()
    )
    spelt_out = {
        "http_endpoint": "",
        "http_hop_limit": None,
        "metadata_tags": "",
        "refused": ours.aws.refused,
    }
    assert replace(theirs.aws, **spelt_out) == ours.aws and bool(theirs.aws.refused) == bool(ours.aws.refused)
    assert (theirs.pre_drain, theirs.pre_terminate, theirs.cluster) == (
        ours.pre_drain,
        ours.pre_terminate,
        "demo",
    )


@seeded
@given(PROVIDERS, st.integers(0, 9), st.sampled_from(["Random", "Oldest", "Newest"]), st.booleans())
def test_a_set_makes_the_round_trip(provider, replicas, policy, has_roles):
    machine_set = manifests.machine_set("web", replicas, provider, deletePolicy=policy, minReadySeconds=5)
    for labels in (
        machine_set["spec"]["selector"]["matchLabels"],
        machine_set["spec"]["template"]["metadata"]["labels"],
    ):
        labels |= ROLES if has_roles else {}
    there = to_cluster_api.machine_set(machine_set, HOME)
    back = to_machine_api.machine_set(*there, HOME)
    assert to_cluster_api.machine_set(back, HOME) == there
    del back["spec"]["template"]["spec"]["metadata"]
    assert back == machine_set


def fields(convert, *arguments):
    with pytest.raises(Unconvertible) as caught:
        convert(*arguments)
    return {
        problem.partition(":")[0].removeprefix("spec.providerSpec.value.")
        for problem in str(caught.value).split("; ")
    }


@pytest.mark.parametrize(
    ("family", "primary"), [("DualStackIPv4Primary", "disabled"), ("DualStackIPv6Primary", "enabled")]
)
def test_dual_stack_is_spelled_out_on_the_aws_machine_and_goes_back_only_in_such_a_cluster(family, primary):
    machine, aws = to_cluster_api.machine(manifests.machine("a", PROVIDER), HOME._replace(ip_family=family))
    assert aws["spec"]["assignPrimaryIPv6"] == primary
    assert aws["spec"]["privateDnsName"] == {
        "hostnameType": "resource-name",
        "enableResourceNameDnsARecord": True,
        "enableResourceNameDnsAAAARecord": True,
    }
    back = to_machine_api.machine(machine, aws, HOME._replace(ip_family=family))["spec"]["providerSpec"][
        "value"
    ]
    assert PROVIDER.items() <= back.items()
    assert "AWSMachine spec.privateDnsName" in fields(
        to_machine_api.machine, machine, aws, HOME._replace(ip_family="IPv4")
    )


def test_every_field_that_cannot_go_to_the_cluster_api_is_named():
    provider = PROVIDER | {
        "ami": {"filters": [{"name": "name"}]},
        "deviceIndex": 1,
        "loadBalancers": [{"name": "a", "type": "classic"}],
        "credentialsSecret": {"name": "other"},
        "placement": {"region": "eu-west-1"},
        "iamInstanceProfile": {"arn": "arn:x"},
        "marketType": "Cheap",
        "blockDevices": [{"deviceName": "b", "virtualName": "v", "ebs": {"deleteOnTermination": False}}],
    }
    machine = manifests.machine(
        "a", provider, taints=[{"key": "k"}], metadata={"name": "n"}, providerID="aws:///a/"
    )
    machine["metadata"]["ownerReferences"] = [{"kind": "ControlPlaneMachineSet"}]
    assert fields(to_cluster_api.machine, machine, HOME) == {
        *(
            "ami.filters",
            "deviceIndex",
            "loadBalancers",
            "credentialsSecret",
            "placement.region",
            "marketType",
        ),
        *("iamInstanceProfile", "blockDevices[0].virtualName", "blockDevices[0].ebs.deleteOnTermination"),
        *("spec.taints", "spec.metadata.name", "spec.providerID", "metadata.ownerReferences"),
    }


def test_every_field_that_cannot_go_to_the_machine_api_is_named():
    machine_set = capi_manifests.machine_set("web", 1)
    machine_set["spec"]["template"]["spec"] |= {
        "version": "v1",
        "nodeDrainTimeout": "1m",
        "nodeDeletionTimeout": "1s",
    }
    options = {"instanceMetadataOptions": {"httpPutResponseHopLimit": 2}, "cloudInit": {"secretCount": 1}}
    template = capi_manifests.template(
        "web", "ami-1", imageLookupOrg="x", networkInterfaces=["eni"], **options
    )
    assert {
        field.rpartition(".")[2] for field in fields(to_machine_api.machine_set, machine_set, template, HOME)
    } == {
        *("version", "nodeDrainTimeout", "nodeDeletionTimeout"),
        *("httpPutResponseHopLimit", "cloudInit", "imageLookupOrg", "networkInterfaces"),
    }


@pytest.mark.skipif(not SHARED.is_dir(), reason="the report's manifest is not beside this checkout")
def test_the_reported_set_is_refused_with_the_label_and_both_values():
    reported = yaml.safe_load((SHARED / "inputs/label-mismatch-machineset.yaml").read_text())
    with pytest.raises(
        Unconvertible, match=r"cluster-api-machineset as '.*-2bc', and the template gives it '.*-2b',"
    ):
        to_cluster_api.machine_set(reported, Destination("demo"))


def test_host_tenancy_alone_pins_no_instance_whatever_the_crds_default():
    machine = manifests.machine("a", PROVIDER | {"placement": {"tenancy": "host"}})
    wanted = to_cluster_api.machine(machine, HOME)[1]["spec"]
    assert wanted["hostAffinity"] == "default"
    earlier = {key: value for key, value in wanted.items() if key != "hostAffinity"}
    assert in_terms_of(earlier, wanted) == earlier
    assert in_terms_of(earlier | {"hostAffinity": "host"}, wanted) == wanted


@pytest.mark.parametrize(("market", "is_spot"), [("OnDemand", False), ("", True)])
def test_the_market_type_outranks_spot_options_in_every_refusal(market, is_spot):
    options = {"spotMarketOptions": {}, "capacityReservationPreference": "CapacityReservationsOnly"}
    spec = machines.template_view(capi_manifests.template("web", "ami-1", marketType=market, **options)).aws
    assert (spec.market == "spot") == is_spot
    assert ("cannot be used with spot instances" in spec.refused) == is_spot
    assert ("cannot be used with marketType OnDemand" in spec.refused) != is_spot
