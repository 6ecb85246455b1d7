"""Which instances are a Machine's, and when one is gone. Only its own are ever adopted or terminated."""

from collections.abc import Callable
from functools import partial
from itertools import chain

from statecharts.model.ec2 import InstanceView, instance_in
from statecharts.model.views import MachineView
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet


def is_this_cluster(fleet: Fleet, name: str) -> bool:
    """The Infrastructure says. Without one, an instance so tagged must run a Node here, or be a Machine's."""
    if fleet.infrastructure and fleet.infrastructure.cluster:
        return name == fleet.infrastructure.cluster
    ids = chain(
        (instance_in(each.provider_id) for each in fleet.nodes.values()),
        (each.instance_id for each in fleet.machines.values()),
    )
    return any(each and name in each.clusters for each in map(fleet.instances.get, ids))


def cluster_name_is_known(fleet: Fleet) -> bool:
    return bool(fleet.infrastructure and fleet.infrastructure.cluster) or fleet.sources.can_trust_absence(
        "Node"
    )


def was_launched_by(instance: InstanceView, view: MachineView) -> bool:
    return instance.launcher == view.token or (
        view.mirror is not None and instance.launcher == view.mirror.token
    )


def belongs(instance: InstanceView, view: MachineView, is_here: Callable[[str], bool]) -> bool:
    """A providerID or a cluster label alone proves nothing: both travel with a copied manifest.

    `is_here` says whether a name is that of the cluster that we run in.
    """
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
    tokens = [("token", obj.token) for obj in (view, view.mirror) if obj]
    found = {each.id: each for each in fleet.instances.find(*tokens, ("name", view.name))}
    found |= {
        id: fleet.instances[id] for id in (view.named_instance, machine.instance_id) if id in fleet.instances
    }
    return [
        each
        for each in found.values()
        if each.id == machine.instance_id
        or (belongs_in(fleet, each, view) and not _is_anothers(fleet, each, machine))
    ]


def instance_to_bind(fleet: Fleet, machine: Machine) -> str:
    """The instance that a Machine without one should take as its own, if any."""
    view, owned = machine.view, owned_instances(fleet, machine)
    if view.named_instance:
        owned = [each for each in owned if each.id == view.named_instance]
    elif view.api == "ClusterAPI" and not (view.infra or view.mirror or view.deleted):
        # With an instance that it took by name, it would never get its AWSMachine.
        owned = [each for each in owned if was_launched_by(each, view)]
    best = max(owned, key=lambda each: (was_launched_by(each, view), each.launched, each.id), default=None)
    return best.id if best else ""


def must_unbind(fleet: Fleet, machine: Machine) -> bool:
    """An adopted instance that has lost its cluster tag is tagged again, unless it is about to be ended."""
    instance = fleet.instances.get(machine.instance_id)
    if instance is None or instance.is_ending or was_launched_by(instance, machine.view):
        return False
    is_here = any(is_this_cluster(fleet, name) for name in instance.clusters)
    return not is_here and bool(instance.clusters or machine.view.deleted)


def other_owner(fleet: Fleet, instance_id: str, view: MachineView) -> str:
    """The name of another Machine that has this instance, or nothing."""
    others = (each for each in fleet.machines.find(("instance", instance_id)) if each.name != view.name)
    return next((each.name for each in others if each.objects and each.instance_id == instance_id), "")


def has_ready_node(fleet: Fleet, instance_id: str) -> bool:
    linked = (each.node for each in fleet.machines.find(("instance", instance_id)) if each.node)
    nodes = [node for ref in linked if (node := fleet.nodes.get(ref.name)) and not node.provider_id]
    return any(
        each.is_ready or each.set_aside for each in nodes + fleet.nodes.find(("instance", instance_id))
    )


def ec2_seems_blind(fleet: Fleet) -> bool:
    """Whether it lists the instance of no Ready Node. Its word that another is absent means little then."""
    is_any_ready = False
    if not fleet.instances.unlisted:
        return False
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
