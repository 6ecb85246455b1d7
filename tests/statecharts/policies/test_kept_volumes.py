import pytest
from msgspec.structs import replace

from engine.apis.kinds import MACHINES
from engine.cluster.ec2_views import instance_view
from engine.sandbox import manifests
from statecharts.model.records import EPOCH
from statecharts.policies.kept_volumes import volumes_at_risk
from tests.manifests import applied

DEVICES = [
    {"ebs": {"volumeSize": 120}},
    {"deviceName": "/dev/sdb", "ebs": {"deleteOnTermination": False}},
    {"deviceName": "/dev/sdc", "ebs": {"deleteOnTermination": True}},
]


def machine(devices=DEVICES):
    spec = manifests.provider_spec("ami-1") | {"blockDevices": devices}
    return MACHINES.view(applied(manifests.machine("web-1", spec)))


def instance(deletes, state="running"):
    """`deletes` is DeleteOnTermination, by device."""
    mappings = [{"DeviceName": name, "Ebs": {"DeleteOnTermination": flag}} for name, flag in deletes.items()]
    described = {"InstanceId": "i-1", "State": {"Name": state}, "LaunchTime": EPOCH}
    return instance_view(described | {"RootDeviceName": "/dev/xvda", "BlockDeviceMappings": mappings}, "")


@pytest.mark.parametrize(
    ("found", "at_risk"),
    [
        (instance({"/dev/xvda": True, "/dev/sdb": True, "/dev/sdc": True}), ["/dev/sdb"]),
        (instance({"/dev/xvda": True, "/dev/sdb": False, "/dev/sdc": True}), []),
        (instance({"/dev/xvda": False, "/dev/sdb": False}), []),
        (instance({"/dev/xvda": True, "xvdb": True}), ["/dev/sdb"]),
        (instance({"/dev/xvda": True, "/dev/sdb": None}), ["/dev/sdb"]),
        (instance({"/dev/xvda": True}), []),  # somebody has detached it
        (instance({"/dev/xvda": True}, "pending"), ["/dev/sdb"]),  # it is yet to be attached
        (instance({}), ["/dev/sdb"]),
        (instance({}, "terminated"), []),
        (None, ["/dev/sdb"]),
    ],
)
def test_a_kept_volume_is_at_risk_unless_ec2_shows_otherwise(found, at_risk):
    assert volumes_at_risk(machine(), found) == at_risk
    assert volumes_at_risk(machine([DEVICES[0], DEVICES[2]]), found) == []


def test_a_kept_root_volume_goes_by_the_name_that_ec2_gives_it():
    view = machine([{"ebs": {"deleteOnTermination": False}}])
    assert volumes_at_risk(view, instance({"/dev/xvda": True})) == ["/dev/xvda"]
    assert volumes_at_risk(view, instance({"/dev/xvda": False})) == []
    assert volumes_at_risk(view, None) == ["root"]


def test_a_machine_that_failed_before_its_launch_has_no_volume():
    failed = replace(machine(), phase="Failed")
    assert volumes_at_risk(failed, None) == []
    assert volumes_at_risk(replace(failed, instance_id="i-1"), None) == ["/dev/sdb"]


def test_the_wish_of_a_mirror_counts_too():
    assert volumes_at_risk(replace(machine([]), mirror=machine()), None) == ["/dev/sdb"]
