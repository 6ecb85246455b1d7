"""When a Node's empty providerID may be filled in. It is set only once, and a wrong one kills the Node."""

from collections.abc import Iterable

from statecharts.model.ec2 import InstanceView, instance_in
from statecharts.model.hostnames import normal
from statecharts.model.views import MachineView, NodeView


def objection(
    node: NodeView,
    machine: MachineView,
    instance: InstanceView | None,
    machines: Iterable[MachineView],
    nodes: Iterable[NodeView],
) -> str:
    """Why not, or nothing. `machines` and `nodes` hold at least all that could be rivals.

    With no instance given, only the cluster's side is checked.
    """
    own = machine.named_instance
    if node.provider_id or not node.is_uninitialized or node.deleted:
        return f"Node {node.name} has a providerID, has no taint, or is being deleted"
    if machine.deleted or machine.phase == "Failed" or not own:
        return f"Machine {machine.name} has failed, is being deleted, or has no instance"
    sharing = {
        rival.name
        for rival in machines
        if rival.instance_state != "terminated" and rival.phase != "Failed"
        if set(rival.addresses_of("InternalIP")) & set(node.ips)
    }
    if sharing != {machine.name}:
        return f"the IP of Node {node.name} is not Machine {machine.name}'s alone"
    if normal(node.name) not in map(normal, machine.addresses_of("InternalDNS")):
        return f"the name of Node {node.name} is not an InternalDNS address of Machine {machine.name}"
    for other in nodes:
        if instance_in(other.provider_id) == own:
            return f"Node {other.name} has that providerID already"
    return _objection_to_instance(node, machine, instance) if instance else ""


def _objection_to_instance(node: NodeView, machine: MachineView, instance: InstanceView) -> str:
    if instance.state != "running":
        return f"instance {instance.id} is {instance.state}"
    if machine.cluster not in instance.clusters:
        return f"instance {instance.id} lacks this cluster's tag"
    if not set(instance.internal_ips) & set(node.ips):
        return f"instance {instance.id} does not have the IP of Node {node.name}"
    return ""
