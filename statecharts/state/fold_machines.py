"""The part of the fold that makes Machines and sets out of the objects of both APIs."""

from collections.abc import Iterable

from statecharts.model.pairing import Surroundings, V, are_twins, claimed, paired
from statecharts.model.views import Api, InfraView, MachineView, SetView
from statecharts.state.entities import Infra, Machine, MachineSet
from statecharts.state.fleet import Fleet


def see_machine(fleet: Fleet, view: MachineView) -> None:
    known = fleet.machines.get(view.uid)
    if (
        known
        and len(known.faces) == 1
        and known.view is known.faces.get("MachineAPI")
        and _is_routine(known.view, view)
    ):
        known.view = known.faces["MachineAPI"] = view
        fleet.machines.touch(known.id)
        return
    found = fleet.machines.find(("uid", view.uid)) or [
        each for each in fleet.machines.find(("name", view.name)) if _lacks(each.faces, view)
    ]
    machine = (
        found[0] if found else Machine(id=view.uid, name=view.name, faces={}, view=view, since=fleet.now)
    )
    fleet.machines[machine.id] = machine
    machine.faces[view.api] = view
    compose(fleet, [machine])


def see_set(fleet: Fleet, view: SetView) -> None:
    found = fleet.sets.find(("uid", view.uid)) or [
        each for each in fleet.sets.find(("name", view.name)) if _lacks(each.faces, view)
    ]
    machine_set = found[0] if found else MachineSet(id=view.uid, name=view.name, faces={}, view=view)
    fleet.sets[machine_set.id] = machine_set
    machine_set.faces[view.api] = view
    compose(fleet, [machine_set])


def see_infra(fleet: Fleet, view: InfraView) -> None:
    fleet.infras.setdefault(view.uid, Infra(id=view.uid, name=view.name, view=view)).view = view
    fleet.infras.reindex(view.uid)
    compose(fleet, users_of(fleet, view))


def lose_infra(fleet: Fleet, uid: str) -> None:
    if infra := fleet.infras.pop(uid, None):
        fleet.infras.reindex(uid)
        compose(fleet, users_of(fleet, infra.view))


def lose_face(fleet: Fleet, uid: str) -> None:
    """A Machine stays until its chart reaches Deleted."""
    for machine in fleet.machines.find(("uid", uid)):
        machine.faces = {api: face for api, face in machine.faces.items() if face.uid != uid}
        compose(fleet, [machine])
    for each in fleet.sets.find(("uid", uid)):
        each.faces = {api: face for api, face in each.faces.items() if face.uid != uid}
        if not each.faces:
            del fleet.sets[each.id]
        compose(fleet, [each])


def users_of(fleet: Fleet, infra: InfraView) -> Iterable[Machine | MachineSet]:
    return (fleet.sets.find if infra.is_template else fleet.machines.find)(("infra", infra.name))


def compose_all(fleet: Fleet) -> None:
    """For after a change to the surroundings, which mean nothing to a lone face with a settled authority."""
    entities: list[Machine | MachineSet] = [*fleet.machines.values(), *fleet.sets.values()]
    compose(fleet, [each for each in entities if "ClusterAPI" in each.faces or not each.view.authority])


def compose(fleet: Fleet, entities: Iterable[Machine | MachineSet]) -> None:
    for entity in entities:
        if isinstance(entity, Machine):
            entity.view = _counting(fleet, entity.faces) or entity.view
            fleet.machines.reindex(entity.id)
        else:
            before, entity.view = entity.view, _counting(fleet, entity.faces) or entity.view
            if (before.aws, before.template_labels) != (entity.view.aws, entity.view.template_labels):
                entity.losses = None  # a mended template is tried at once
            fleet.sets.reindex(entity.id)
        mapi = entity.faces.get("MachineAPI")
        is_unsettled = mapi and mapi.authority and mapi.wanted_authority not in ("", claimed(entity.view))
        entity.unsettled_since = (entity.unsettled_since or fleet.now) if is_unsettled else None


def _is_routine(old: MachineView, new: MachineView) -> bool:
    """Whether composing would change nothing but the view: most of a log is such news of a lone face."""
    is_same = (old.uid, old.provider_id, old.instance_id) == (new.uid, new.provider_id, new.instance_id)
    return is_same and old.authority == old.wanted_authority == new.authority == new.wanted_authority


def _counting(fleet: Fleet, faces: dict[Api, V]) -> V | None:
    mapi, capi = faces.get("MachineAPI"), faces.get("ClusterAPI")
    if capi is None:
        if mapi is None or mapi.authority or mapi.wanted_authority != "ClusterAPI":
            return mapi
        return paired(mapi, None, None, Surroundings(is_lacking=fleet.sources.api_is_missing("CapiMachine")))
    infra = fleet.infra_named(capi.infra_name, isinstance(capi, SetView))
    return paired(mapi, capi, infra.view if infra else None, fleet.surroundings(capi.cluster_name))


def _lacks(faces: dict[Api, V], view: V) -> bool:
    return bool(faces) and view.api not in faces and all(are_twins(each, view) for each in faces.values())
