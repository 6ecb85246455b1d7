"""The door to the cluster. Each case differs from a CSR that is approved in one respect only."""

from datetime import timedelta

import pytest

from statecharts.model import names
from statecharts.policies.csr_approval import verdict_in
from tests.world import START, World, addresses, host_name

HOST = host_name("10.0.0.1")
NODE_GROUPS = ["system:nodes", "system:authenticated"]


def joining():
    world = World()
    world.provisioned("a", 1)
    return world


def joined():
    world = World()
    world.running("a", 1, providerId="aws:///us-east-1a/i-1", addresses=addresses("10.0.0.1"))
    return world


def outcome(world, **csr):
    world.csr("csr", **csr)
    verdict = verdict_in(world.fleet, world.fleet.csrs["csr"].view)
    assert ("ApproveCsr" in world.fleet.csrs["csr"].requests) == (not verdict.code)
    return f"{verdict.code}: {verdict.reason}" if verdict.code else "approved"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "approved"),
        ({"usages": ["key encipherment", "digital signature", "client auth"]}, "approved"),
        ({"created": START - timedelta(seconds=9)}, "approved"),
        ({"created": START + timedelta(minutes=119)}, "approved"),
        ({"setAside": "spec.request: broken"}, "Malformed: spec.request"),
        ({"commonName": HOST}, "Malformed: its common name"),
        ({"commonName": "system:node:"}, "Malformed: its common name"),
        ({"organizations": []}, "Malformed: its organization"),
        ({"organizations": ["system:nodes", "system:masters"]}, "Malformed: its organization"),
        ({"usages": ["client auth"]}, "Malformed: its usages"),
        ({"usages": ["digital signature", "client auth", "server auth"]}, "Malformed: its usages"),
        ({"usages": ["digital signature", "client auth", "client auth"]}, "Malformed: its usages"),
        ({"dnsNames": [HOST]}, "Malformed: a client certificate may have no"),
        ({"ips": ["10.0.0.1"]}, "Malformed: a client certificate may have no"),
        ({"otherNames": 1}, "Malformed: it has an alternative name"),
        ({"username": "system:serviceaccount:default:other"}, "Malformed: it does not come from"),
        ({"groups": [*names.BOOTSTRAPPER_GROUPS, "extra"]}, "Malformed: it does not come from"),
        ({"groups": names.BOOTSTRAPPER_GROUPS[1:]}, "Malformed: it does not come from"),
        ({"commonName": "system:node:ip-10-0-0-2.ec2.internal"}, "NoMachine"),
        ({"commonName": "system:node:ip-10-0-0-1.example.com"}, "NoMachine"),
        ({"commonName": "system:node:ip-10-0-0-1"}, "NoMachine"),
        ({"created": START - timedelta(seconds=11)}, "OutsideWindow"),
        ({"created": START + timedelta(minutes=121)}, "OutsideWindow"),
    ],
)
def test_a_client_request(change, expected):
    assert outcome(joining(), client=HOST, **change).startswith(expected)


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        (lambda world: world.node(HOST, instance="i-9"), "NodeExists"),
        (lambda world: world.machine("a", node={"name": "other"}), "HasNode"),
        (lambda world: world.machine("a", deleted="now"), "MachineEnding"),
        (lambda world: world.machine("a", phase="Failed"), "MachineEnding"),
        (lambda world: world.machine("a", instanceState="shutting-down"), "MachineEnding"),
        (lambda world: world.machine("b", addresses=addresses("10.0.0.1")), "SeveralMachines"),
        (lambda world: world.machine("b", addresses=addresses("10.0.0.1"), phase="Failed"), "approved"),
        (lambda world: world.machine("a", addresses=addresses("10.0.0.1")[::2]), "NoMachine"),
        (lambda world: world.config("ApproverConfig", refusesClients=True), "Disabled"),
        (lambda world: world.config("ApproverConfig", setAside="data: broken"), "Disabled"),
    ],
)
def test_the_cluster_around_a_client_request(scene, expected):
    world = joining()
    scene(world)
    assert outcome(world, client=HOST).startswith(expected)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "approved"),
        ({"ips": ["10.0.0.1"], "dnsNames": [HOST.upper() + "."]}, "approved"),
        ({"username": "system:node:other"}, "Malformed: it comes from system:node:other"),
        ({"groups": NODE_GROUPS[:1]}, "Malformed: it does not come from an authenticated Node"),
        ({"groups": NODE_GROUPS[1:]}, "Malformed: it does not come from an authenticated Node"),
        ({"organizations": ["system:nodes", "system:masters"]}, "Malformed: its organization"),
        ({"usages": ["digital signature", "server auth", "client auth"]}, "Malformed: its usages"),
        ({"usages": ["digital signature", "key encipherment"]}, "Malformed: its usages"),
        ({"otherNames": 1}, "Malformed: it has an alternative name"),
        ({"dnsNames": []}, "Malformed: it asks for no"),
        ({"dnsNames": [HOST, "kubernetes.default"]}, "ForeignAddress: Machine a does not have kubernetes"),
        ({"dnsNames": ["10.0.0.1"]}, "ForeignAddress"),
        ({"ips": ["10.0.0.2"]}, "ForeignAddress: Machine a does not have 10.0.0.2"),
    ],
)
def test_a_serving_request(change, expected):
    assert outcome(joined(), serving=HOST, **change).startswith(expected)


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        (lambda world: world.machine("a", node=None), "NoMachine"),
        (lambda world: world.machine("a", deleted="now"), "MachineEnding"),
        (lambda world: world.machine("b", node={"name": HOST}), "SeveralMachines"),
        (lambda world: world.gone("Node", HOST), "WrongNode: the Node that Machine a was linked to"),
        (lambda world: world.node(HOST, uid="later"), "WrongNode: the Node that Machine a was linked to"),
        (lambda world: world.node(HOST, instance="i-9"), "WrongNode: the Node's providerID"),
    ],
)
def test_the_cluster_around_a_serving_request(scene, expected):
    world = joined()
    scene(world)
    assert outcome(world, serving=HOST).startswith(expected)


def test_a_link_that_another_controller_made_on_a_nodes_own_word_earns_no_certificate():
    world = joined()
    world.node("impostor", instance="i-1", ip="10.0.0.1")
    world.machine("a", node={"name": "impostor", "uid": "impostor"})
    assert outcome(world, serving="impostor", dnsNames=[HOST]).startswith("WrongNode: the Node's name")
