"""Owner references."""

from engine.clients.kube import Raw
from engine.sources.kinds import Kind
from statecharts.views import ObjectView


def reference(kind: Kind, view: ObjectView, controller: bool = True) -> Raw:
    identity = {
        "apiVersion": kind.api_version,
        "kind": kind.manifest_kind,
        "name": view.name,
        "uid": view.uid,
    }
    return identity | {"controller": controller, "blockOwnerDeletion": True}
