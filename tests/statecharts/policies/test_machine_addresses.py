import pytest

from engine.cluster.ec2_views import vpc_view
from statecharts.policies.machine_addresses import addresses
from tests.world import World

OWN = "ip-10-0-0-1.ec2.internal"


def dns_names(world):
    return [a.address for a in addresses(world.fleet, world.fleet.machines["a"]) if a.type == "InternalDNS"]


@pytest.mark.parametrize(
    ("option", "extra"),
    [
        ("ec2.internal", []),
        ("example.com", ["ip-10-0-0-1.example.com"]),
        ("a.com b.com", ["ip-10-0-0-1.a.com", "ip-10-0-0-1.b.com"]),
        ("example.com.", ["ip-10-0-0-1.example.com."]),
        ("Example.COM", ["ip-10-0-0-1.Example.COM"]),
        (None, ["ip-10-0-0-1"]),
    ],
)
def test_each_form_of_the_dhcp_domain(option, extra):
    options = [] if option is None else [{"Key": "domain-name", "Values": [{"Value": option}]}]
    world = World()
    world.vpc(*vpc_view("vpc-1", {"DhcpConfigurations": options}).domains)
    world.machine("a")
    world.instance("i-1", of="a", ip="10.0.0.1")
    assert dns_names(world) == [OWN, *extra]


def test_a_node_keeps_its_name_when_the_option_set_is_swapped():
    world = World()
    world.vpc("old.test")
    world.machine("a")
    world.instance("i-1", of="a", ip="10.0.0.1")
    world.node("ip-10-0-0-1.old.test", instance="i-1")
    world.vpc("new.test")
    assert dns_names(world) == [OWN, "ip-10-0-0-1.new.test", "ip-10-0-0-1.old.test"]


def test_ec2s_own_addresses_stand_when_the_vpc_cannot_be_read():
    world = World()
    world.vpc(error="UnauthorizedOperation")
    world.machine("a")
    world.instance("i-1", of="a", ip="10.0.0.1")
    assert dns_names(world) == [OWN]
