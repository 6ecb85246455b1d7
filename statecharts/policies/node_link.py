"""Which Node is a Machine's.

A Node reports its own providerID and IP, so neither is proof. Its name was vetted when its certificate was
approved, so a new link needs a name that fits the instance too.
"""

from statecharts.model.ec2 import instance_in
from statecharts.model.hostnames import first_label, normal
from statecharts.model.views import NodeView, Ref
from statecharts.policies import node_drain, ownership
from statecharts.policies.machine_addresses import addresses
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet
from statecharts.state.index import Store


def names_anothers_instance(fleet: Fleet, machine: Machine) -> bool:
    """EC2 lists the instance that it names, yet it is not bound to it. So that Node is not its own either."""
    return not machine.instance_id and machine.view.named_instance in fleet.instances


def linked_node(fleet: Fleet, machine: Machine) -> NodeView | None:
    if machine.node is None or names_anothers_instance(fleet, machine):
        return None
    return node_at(fleet.nodes, machine.node, machine.known_instance)


def node_at(nodes: Store[NodeView], link: Ref, instance_id: str) -> NodeView | None:
    """The very Node that was linked, unless it carries another machine's providerID."""
    node = nodes.get(link.name)
    return node if node and link.uid in ("", node.uid) and not _is_foreign(node, instance_id) else None


def possible_nodes(fleet: Fleet, machine: Machine) -> list[NodeView]:
    """The linked Node first, then any other that may run on one of its instances."""
    linked = linked_node(fleet, machine)
    found = {linked.name: linked} if linked else {}
    for instance in ownership.owned_instances(fleet, machine):
        ips = () if instance.is_ending else instance.internal_ips  # by then they may be another's
        for node in fleet.nodes.find(("instance", instance.id), *(("ip", ip) for ip in ips)):
            if node_drain.is_node_of(node, node_drain.Host.from_ec2(instance)):
                found.setdefault(node.name, node)
    if not machine.instance_id and not names_anothers_instance(fleet, machine):
        for node in fleet.nodes.find(("instance", machine.view.instance_id)):  # its status stands in for EC2
            found.setdefault(node.name, node)
    return list(found.values())


def link_to_make(fleet: Fleet, machine: Machine) -> Ref | None:
    if machine.node is None and machine.view.node:
        return machine.view.node  # made by whoever ran before us
    if linked_node(fleet, machine) or names_anothers_instance(fleet, machine):
        return None
    fitting = [node for node in claimants(fleet, machine) if not objection(fleet, machine, node)]
    return Ref(fitting[0].name, fitting[0].uid) if len(fitting) == 1 else None


def claimants(fleet: Fleet, machine: Machine) -> list[NodeView]:
    """The Nodes that show the machine's providerID or one of its IPs."""
    instance = fleet.instances.get(machine.instance_id)
    ips = (instance and instance.internal_ips) or machine.view.addresses_of("InternalIP")
    instance_id = machine.instance_id or machine.view.instance_id
    found = fleet.nodes.find(("instance", instance_id), *(("ip", ip) for ip in ips))
    return [node for node in found if not node.deleted]


def objection(fleet: Fleet, machine: Machine, node: NodeView) -> str:
    """Why a claimant cannot be linked, or nothing."""
    if _is_foreign(node, machine.known_instance):
        return f"it carries the providerID {node.provider_id}"
    if not name_fits(fleet, machine, node.name):
        return "its name is not one of the instance's"
    for other in fleet.machines.find(("node", node.name)):
        if other is not machine and other.objects and linked_node(fleet, other):
            return f"it is linked to Machine {other.name}"
    return "" if node.provider_id else _objection_to_ip_match(fleet, machine, node)


def _is_foreign(node: NodeView, instance_id: str) -> bool:
    return bool(node.provider_id and instance_id) and instance_in(node.provider_id) != instance_id


def name_fits(fleet: Fleet, machine: Machine, name: str) -> bool:
    types = ("InternalDNS", "Hostname")
    own = [normal(entry.address) for entry in addresses(fleet, machine) if entry.type in types]
    if normal(name) in own or name == machine.instance_id:
        return True
    instance = fleet.instances.get(machine.instance_id)
    vpc = fleet.vpcs.get(instance.vpc) if instance else None
    # Where the VPC's domains may not be read, the host part has to do.
    return vpc is not None and bool(vpc.error) and first_label(name) in map(first_label, own)


def _machines_with(fleet: Fleet, ips: tuple[str, ...]) -> list[Machine]:
    """The machines that may have one of these IPs now."""
    found = fleet.machines.find(*(("ip", ip) for ip in ips))
    return [
        machine
        for machine in found
        if machine.objects
        and not fleet.instances.is_gone(machine.known_instance)
        and (machine.instance_id or machine.view.phase != "Failed")
    ]


def _objection_to_ip_match(fleet: Fleet, machine: Machine, node: NodeView) -> str:
    """IPs are reused, so a Node without a providerID must be newer than the instance, and have no rival."""
    instance = fleet.instances.get(machine.instance_id)
    if node.created < (instance.launched.replace(microsecond=0) if instance else machine.view.created):
        return "it is older than the instance"
    if [holder.id for holder in _machines_with(fleet, node.ips)] != [machine.id]:
        return "its IP is not this Machine's alone"
    return ""
