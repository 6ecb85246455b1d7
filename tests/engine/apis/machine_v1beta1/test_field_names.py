"""A providerSpec's keys in any letter case."""

import pytest
import yaml

from engine.apis.cluster_v1beta1 import to_cluster_api
from engine.apis.kinds import MACHINES, SETS
from engine.sandbox import manifests
from tests.manifests import PROVIDER, applied
from tests.places import SHARED

FULL = PROVIDER | {"publicIp": True, "tags": [{"name": "Team", "value": "Web"}], "spotMarketOptions": {}}


def recased(value, change):
    if isinstance(value, dict):
        return {change(key): recased(inner, change) for key, inner in value.items()}
    return [recased(item, change) for item in value] if isinstance(value, list) else value


def view(provider):
    return MACHINES.view(applied(manifests.machine("a", provider)))


@pytest.mark.parametrize("change", [str.upper, str.lower, str.swapcase])
def test_the_case_of_keys_changes_neither_the_launch_nor_the_mirror(change):
    usual, other = view(FULL), view(recased(FULL, change))
    assert (other.aws, other.access, other.warnings) == (usual.aws, usual.access, ())
    assert other.aws.public_ip and other.aws.tags == {"Team": "Web"}
    mirrors = [
        to_cluster_api.machine(manifests.machine("a", spec), to_cluster_api.Destination("demo"))
        for spec in (FULL, recased(FULL, change))
    ]
    assert mirrors[0] == mirrors[1]


def test_of_two_spellings_the_one_that_sorts_last_wins_and_objects_merge():
    found = view(PROVIDER | {"publicIp": False, "publicIP": True, "Placement": {"tenancy": "dedicated"}})
    assert (found.aws.public_ip, found.aws.tenancy, found.aws.zone) == (False, "dedicated", "us-east-1a")


def test_a_misspelling_is_still_reported_and_another_cloud_still_told():
    (warning,) = view(PROVIDER | {"Subnet": {"idd": "subnet-1"}}).warnings
    assert "value.Subnet.idd is unknown" in warning
    assert view({"Kind": "GCPMachineProviderSpec"}).other_cloud == "GCPMachineProviderSpec"


@pytest.mark.skipif(not SHARED.is_dir(), reason="the report's manifest is not beside this checkout")
def test_the_reported_set():
    found = SETS.view(applied(yaml.safe_load((SHARED / "inputs/field-in-other-case.yaml").read_text())))
    assert found.aws.public_ip and found.warnings == ()
