"""Gives each object a UID of its own where an anonymiser has removed them, or made them all the same."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from engine.apis.kind import Kind
from engine.apis.kinds import CAPI_SETS, NODES, SETS
from engine.sources.dumps.dump import Dump, made_up_uid
from statecharts.model.views import UNAPPLIED, ApiObjectView, MachineView, ObjectView

Name = tuple[Kind, str, str]  # with the namespace and the name


def tell_apart(dumps: Sequence[Dump]) -> None:
    """References to such an object are then followed by its name."""
    holders: defaultdict[str, set[Name]] = defaultdict(set)
    for dump in dumps:
        for kind in dump.objects:
            for fact in dump.facts(kind):
                holders[fact.view.uid].add((kind, fact.view.namespace, fact.view.name))
    uids: dict[Name, str] = {}
    for uid, names in holders.items():
        for name in names:
            if not uid.startswith(UNAPPLIED) and (len(names) > 1 or uid == made_up_uid(*name)):
                uids[name] = made_up_uid(*name)
    if not uids:
        return
    for dump in dumps:
        for kind, held in dump.objects.items():
            for key, (version, fact) in held.items():
                view = _with_uids(kind, fact.view, uids)
                held[key] = version, replace(fact, entity=view.uid, view=view)


def _with_uids(kind: Kind, view: ObjectView, uids: dict[Name, str]) -> ObjectView:
    if not view.uid.startswith(UNAPPLIED):
        view = replace(view, uid=uids.get((kind, view.namespace, view.name), view.uid))
    if isinstance(view, ApiObjectView) and (owner := view.owner) and owner.kind == "MachineSet":
        sets = SETS if view.api == "MachineAPI" else CAPI_SETS
        uid = uids.get((sets, view.namespace, owner.name), owner.uid)
        view = replace(view, owner=replace(owner, uid=uid))
    if isinstance(view, MachineView) and (node := view.node) and node.uid:
        view = replace(view, node=replace(node, uid=uids.get((NODES, "", node.name), node.uid)))
    return view
