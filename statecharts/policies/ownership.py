"""Which instances are a Machine's. Only these are ever adopted or terminated."""

from datetime import timedelta

from statecharts.entities import Machine
from statecharts.fleet import Fleet
from statecharts.views import InstanceView, MachineView

# AWS advises allowing this long for reads to become consistent.
CONSISTENCY_WINDOW = timedelta(minutes=5)


def belongs(instance: InstanceView, view: MachineView) -> bool:
    """A providerID alone proves nothing: it is in the spec, so it travels with a copied manifest."""
    if instance.token == view.token:
        return True
    if instance.id == view.instance_id:
        return view.cluster in instance.clusters or not instance.clusters or not view.cluster
    is_namesake = instance.tags.get("Name") == view.name and view.cluster in instance.clusters
    return is_namesake and (not instance.is_ending or instance.id == view.named_instance)


def owned_instances(fleet: Fleet, machine: Machine) -> list[InstanceView]:
    view = machine.view
    found = {each.id: each for each in fleet.instances_with(("token", view.token), ("name", view.name))}
    found |= {
        id: fleet.instances[id] for id in (view.named_instance, machine.instance_id) if id in fleet.instances
    }
    return [
        each
        for each in found.values()
        if each.id == machine.instance_id or (belongs(each, view) and not _is_anothers(fleet, each, machine))
    ]


def instance_to_bind(fleet: Fleet, machine: Machine) -> str:
    """The instance that a Machine without one should take as its own, if any."""
    owned = owned_instances(fleet, machine)
    if machine.view.named_instance:
        owned = [each for each in owned if each.id == machine.view.named_instance]
    tokens = {face.token for face in (machine.view, *machine.faces.values())}  # either may have launched it
    best = max(owned, key=lambda each: (each.token in tokens, each.launched, each.id), default=None)
    return best.id if best else ""


def is_claimed(fleet: Fleet, instance_id: str, token: str) -> bool:
    return bool(fleet.machines_with(("instance", instance_id), ("token", token)))


def is_missing(fleet: Fleet, instance_id: str) -> bool:
    misses = fleet.missed.get(instance_id)
    return misses is not None and misses[1] - misses[0] >= CONSISTENCY_WINDOW


def is_gone(fleet: Fleet, instance_id: str) -> bool:
    view = fleet.instances.get(instance_id)
    return (view is not None and view.state == "terminated") or is_missing(fleet, instance_id)


def _is_anothers(fleet: Fleet, instance: InstanceView, machine: Machine) -> bool:
    """Another Machine has it, or has the better claim: its token, else its name."""
    others = fleet.machines_with(("instance", instance.id), ("token", instance.token))
    return instance.token != machine.view.token and any(
        other.instance_id == instance.id
        or other.view.token == instance.token
        or other.name == instance.tags.get("Name")
        for other in others
        if other is not machine and other.faces
    )
