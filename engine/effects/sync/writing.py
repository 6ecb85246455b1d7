"""Makes one object say what a conversion gave, and writes nothing if it does."""

from collections.abc import Sequence

from engine.apis.cluster_v1beta1.conversion import Unconvertible
from engine.apis.cluster_v1beta1.metadata import PRIVATE
from engine.apis.kind import Kind
from engine.apis.kinds import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, MACHINES, SETS, TEMPLATES
from engine.apis.meta import compact
from engine.apis.patches import replacement
from engine.clients.kube import ApiError, Raw
from engine.cluster.objects import Cluster
from engine.effects.context import NotYet
from statecharts.model import names

# Whichever side gets the authority must have its own finalizer: without one, the instance is left.
FINALIZERS = {
    MACHINES: [names.MACHINE_FINALIZER, names.SYNC_FINALIZER],
    CAPI_MACHINES: [names.CAPI_MACHINE_FINALIZER, names.SYNC_FINALIZER],
    AWS_MACHINES: [names.AWS_MACHINE_FINALIZER, names.SYNC_FINALIZER],
    SETS: [names.SYNC_FINALIZER],
    CAPI_SETS: [names.SYNC_FINALIZER],
    TEMPLATES: [],
}
# What the reason of a Synchronized condition calls each kind.
IN_CONDITIONS = {
    "Machine": "MAPIMachine",
    "MachineSet": "MAPIMachineSet",
    "CapiMachine": "CAPIMachine",
    "CapiMachineSet": "CAPIMachineSet",
    "AWSMachine": "CAPIInfraMachine",
    "AWSMachineTemplate": "CAPIInfraMachineTemplate",
}


class MirrorWriter:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.done: list[str] = []

    async def apply(
        self, kind: Kind, present: Raw | None, wanted: Raw, owners: list[Raw] | None, pause: bool = False
    ) -> Raw:
        """With no `owners`, those present stay."""
        meta = dict(wanted["metadata"])
        if pause:
            meta["annotations"] = meta.get("annotations", {}) | {names.PAUSED_ANNOTATION: ""}
        verb = "Update" if present else "Create"
        try:
            if present is None:
                meta |= {"ownerReferences": owners or [], "finalizers": list(FINALIZERS[kind])}
                present = await self._cluster.create(kind, wanted | {"metadata": meta})
            else:
                spec = kind.to_version(wanted, kind.version_of(present))["spec"]
                if not (changes := _changes(present, meta, spec, owners)):
                    return present
                present = await self._cluster.patch(kind, present, changes)
        except ApiError as error:
            if error.status == 409:
                raise
            raise NotYet(f"FailedTo{verb}{IN_CONDITIONS[kind.name]}", str(error)) from None
        self.done.append(f"{verb.lower()}d {IN_CONDITIONS[kind.name]} {meta['name']}")
        return present

    async def confirm_kept(self, kind: Kind, wanted: Raw, fields: Sequence[str]) -> None:
        """By a dry run, since the API server drops without a word the fields that its CRD lacks."""
        if not (used := [field for field in fields if field in aws_part(wanted)]):
            return
        trial = wanted | {"metadata": {"generateName": "machinelog-"}}
        path = kind.path(self._cluster.namespaces)
        try:
            stored = await self._cluster.kube.request("POST", path, trial, {"dryRun": "All"})
        except ApiError as error:
            raise NotYet(f"FailedToCreate{IN_CONDITIONS[kind.name]}", str(error)) from None
        if lost := [field for field in used if field not in aws_part(stored)]:
            raise Unconvertible([f"{field}: this cluster's {kind.name} has no such field" for field in lost])


def aws_part(raw: Raw) -> Raw:
    """The spec of an AWSMachine, or the one in an AWSMachineTemplate."""
    return dict(raw["spec"].get("template", raw)["spec"])


def _changes(present: Raw, meta: Raw, spec: Raw, owners: list[Raw] | None) -> Raw:
    """Labels and annotations are merged, but for those that would still act after a migration."""
    metadata: Raw = {}
    for part in ("labels", "annotations"):
        had = present["metadata"].get(part) or {}
        stale = {key: None for key, value in had.items() if _goes_with_its_source(key, value)}
        wanted = stale | meta.get(part, {})
        if changed := {key: value for key, value in wanted.items() if had.get(key) != value}:
            metadata[part] = changed
    owner_uids = [owner["uid"] for owner in present["metadata"].get("ownerReferences") or []]
    if owners is not None and [owner["uid"] for owner in owners] != owner_uids:
        metadata["ownerReferences"] = owners
    return compact({"metadata": metadata, "spec": replacement(present.get("spec") or {}, spec)})


def _goes_with_its_source(key: str, value: str) -> bool:
    if key in (*names.DELETE_ANNOTATIONS, names.CAPI_DELETE_ANNOTATION):
        return value == names.OUR_DELETE_MARK
    return key.startswith((*names.CAPI_HOOK_PREFIXES.values(), names.OUR_PREFIX)) and key not in PRIVATE
