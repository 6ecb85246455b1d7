"""Which instances are a Machine's. Only its own are ever adopted or terminated.

A manifest can be copied to another Machine or another cluster, so nothing that a spec says is proof. There
are three kinds of proof, from the strongest down:

1. The instance was launched with the client token of the Machine or its mirror, which holds the object's UID.
2. It has this cluster's tag, and the Machine's status names it.
3. It has this cluster's tag, and its `Name` tag is the Machine's name.

`belongs` tests one instance against one view, so a handler can repeat it on fresh reads. `owned_instances`
also leaves out those to which another Machine has the better claim. A Machine is then bound to one of them.
"""

from collections.abc import Callable
from functools import partial
from itertools import chain

from statecharts.model.ec2 import InstanceView, instance_in
from statecharts.model.pairing import both_sides
from statecharts.model.views import MachineView
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet


def is_this_cluster(fleet: Fleet, name: str) -> bool:
    """The Infrastructure says. Without one, an instance so tagged must run a Node here, or be a Machine's."""
    if fleet.infrastructure and fleet.infrastructure.cluster:
        return name == fleet.infrastructure.cluster
    ids = chain(
        (instance_in(node.provider_id) for node in fleet.nodes.values()),
        (machine.instance_id for machine in fleet.machines.values()),
    )
    return any(instance and name in instance.clusters for instance in map(fleet.instances.get, ids))


def cluster_name_is_known(fleet: Fleet) -> bool:
    is_named = bool(fleet.infrastructure and fleet.infrastructure.cluster)
    return is_named or fleet.sources.can_trust_absence("Node")


def was_launched_by(instance: InstanceView, view: MachineView) -> bool:
    return instance.launcher in (view.token, view.mirror and view.mirror.token)


def belongs(instance: InstanceView, view: MachineView, is_here: Callable[[str], bool]) -> bool:
    """`is_here` says whether a name is that of the cluster that we run in."""
    if was_launched_by(instance, view):
        return True
    if not any(map(is_here, instance.clusters)):
        return False
    if instance.id == view.instance_id:
        return view.cluster in instance.clusters or not view.cluster
    is_namesake = instance.tags.get("Name") == view.name and view.cluster in instance.clusters
    return is_namesake and (not instance.is_ending or instance.id == view.named_instance)


def belongs_in(fleet: Fleet, instance: InstanceView, view: MachineView) -> bool:
    return belongs(instance, view, partial(is_this_cluster, fleet))


def owned_instances(fleet: Fleet, machine: Machine) -> list[InstanceView]:
    view = machine.view
    tokens = [("token", side.token) for side in both_sides(view)]
    candidates = {instance.id: instance for instance in fleet.instances.find(*tokens, ("name", view.name))}
    for id in (view.named_instance, machine.instance_id):
        if id in fleet.instances:
            candidates[id] = fleet.instances[id]
    return [
        instance
        for instance in candidates.values()
        if instance.id == machine.instance_id
        or (belongs_in(fleet, instance, view) and not _is_anothers(fleet, instance, machine))
    ]


def instance_to_bind(fleet: Fleet, machine: Machine) -> str:
    """The instance that a Machine without one should take as its own, if any."""
    view, owned = machine.view, owned_instances(fleet, machine)
    if view.named_instance:
        owned = [instance for instance in owned if instance.id == view.named_instance]
    elif view.api == "ClusterAPI" and not (view.infra or view.mirror or view.deleted):
        # With an instance that it took by name, it would never get its AWSMachine.
        owned = [instance for instance in owned if was_launched_by(instance, view)]
    if not owned:
        return ""
    return max(owned, key=lambda own: (was_launched_by(own, view), own.launched, own.id)).id


def must_unbind(fleet: Fleet, machine: Machine) -> bool:
    """An adopted instance that has lost its cluster tag is tagged again, unless it is about to be ended."""
    instance = fleet.instances.get(machine.instance_id)
    if instance is None or instance.is_ending or was_launched_by(instance, machine.view):
        return False
    is_here = any(is_this_cluster(fleet, name) for name in instance.clusters)
    return not is_here and bool(instance.clusters or machine.view.deleted)


def other_owner(fleet: Fleet, instance_id: str, view: MachineView) -> str:
    """The name of another Machine that has this instance, or nothing."""
    for machine in fleet.machines.find(("instance", instance_id)):
        if machine.name != view.name and machine.objects and machine.instance_id == instance_id:
            return machine.name
    return ""


def has_ready_node(fleet: Fleet, instance_id: str) -> bool:
    """A Node that cannot be read may be Ready. One without a providerID is found by its link."""
    nodes = fleet.nodes.find(("instance", instance_id))
    for machine in fleet.machines.find(("instance", instance_id)):
        linked = fleet.nodes.get(machine.node.name) if machine.node else None
        if linked and not linked.provider_id:
            nodes.append(linked)
    return any(node.is_ready or node.set_aside for node in nodes)


def ec2_seems_blind(fleet: Fleet) -> bool:
    """Whether it lists the instance of no Ready Node. Its word that another is absent means little then."""
    if not fleet.instances.unlisted:
        return False
    is_any_ready = False
    for node in fleet.nodes.values():
        id = instance_in(node.provider_id) if node.is_ready else ""
        if id in fleet.instances.unlisted:
            is_any_ready = True
        elif id in fleet.instances and not fleet.instances[id].is_ending:
            return False
    return is_any_ready


def _is_anothers(fleet: Fleet, instance: InstanceView, machine: Machine) -> bool:
    """Another Machine has it, or has the better claim: its token, else its name."""
    others = fleet.machines.find(("instance", instance.id), ("token", instance.launcher))
    return not was_launched_by(instance, machine.view) and any(
        other.instance_id == instance.id
        or was_launched_by(instance, other.view)
        or other.name == instance.tags.get("Name")
        for other in others
        if other is not machine and other.objects
    )
