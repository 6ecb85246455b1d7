"""Finds the objects of a dump that lie in a namespace which no controller watches."""

from engine.apis.kind import Namespaces
from engine.apis.kinds import CLUSTER_VERSION, INFRASTRUCTURE, MACHINES, POOLS, SETS
from engine.sources.dumps.dump import Dump, api_of
from statecharts.model.records import Misplaced
from statecharts.model.views import UNAPPLIED

OPENSHIFT_KINDS = (INFRASTRUCTURE, CLUSTER_VERSION, POOLS, MACHINES, SETS)


def take_out_misplaced(dump: Dump, namespaces: Namespaces) -> None:
    """Left in, one could pass for another's mirror. A manifest stays, so that it is validated.

    Outside OpenShift, the Cluster API watches every namespace.
    """
    is_openshift = any(map(dump.objects.get, OPENSHIFT_KINDS)) or any(
        key[0] == namespaces.cluster_api for held in dump.objects.values() for key in held
    )
    if not is_openshift:
        return
    for kind, held in dump.objects.items():
        if not kind.namespaced or kind.fixed_namespace:
            continue
        watched = kind.namespace(namespaces)
        for key, (_, fact) in sorted(held.items()):
            namespace, name, _ = key
            if namespace not in ("", watched) and (api_of(kind), namespace) not in dump.reconciled:
                is_manifest = fact.view.uid.startswith(UNAPPLIED)
                resource = f"{kind.plural}.{kind.group}"
                dump.misplaced.append(
                    Misplaced(kind.manifest_kind, resource, name[:253], namespace[:63], watched, is_manifest)
                )
                if not is_manifest:
                    del held[key]
