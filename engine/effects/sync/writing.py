"""Makes one object say what a conversion gave, and writes nothing if it does."""

from collections.abc import Sequence

from engine.apis.cluster_v1beta1.conversion import Unconvertible
from engine.apis.cluster_v1beta1.metadata import PRIVATE
from engine.apis.kind import Kind
from engine.apis.patches import replacement
from engine.clients.kube import ApiError, Raw
from engine.cluster.objects import Cluster
from engine.effects.context import NotYet
from statecharts.model.names import (
    CAPI_DELETE_ANNOTATION,
    CAPI_HOOK_PREFIXES,
    DELETE_ANNOTATIONS,
    OUR_DELETE_MARK,
    PAUSED_ANNOTATION,
)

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
        self,
        kind: Kind,
        present: Raw | None,
        wanted: Raw,
        owners: list[Raw] | None,
        finalizers: Sequence[str] = (),
        pause: bool = False,
    ) -> Raw:
        """With no `owners`, those present stay. `finalizers` are for a new object."""
        meta = dict(wanted["metadata"])
        if pause:
            meta["annotations"] = meta.get("annotations", {}) | {PAUSED_ANNOTATION: ""}
        verb = "Update" if present else "Create"
        try:
            if present is None:
                meta |= {"ownerReferences": owners or [], "finalizers": list(finalizers)}
                present = await self._cluster.create(kind, wanted | {"metadata": meta})
            elif changes := _changes(
                present, meta, kind.to_version(wanted, kind.version_of(present))["spec"], owners
            ):
                present = await self._cluster.patch(kind, present, changes)
            else:
                return present
        except ApiError as error:
            if error.status == 409:
                raise
            raise NotYet(f"FailedTo{verb}{IN_CONDITIONS[kind.name]}", str(error)) from None
        self.done.append(f"{verb.lower()}d {IN_CONDITIONS[kind.name]} {meta['name']}")
        return present

    async def confirm_kept(self, kind: Kind, wanted: Raw, fields: Sequence[str]) -> None:
        """By a dry run, since the API server drops without a word the fields that its CRD lacks."""
        if not (used := [each for each in fields if each in _aws_part(wanted)]):
            return
        trial = wanted | {"metadata": {"generateName": "machinelog-"}}
        path = kind.path(self._cluster.namespaces)
        try:
            stored = await self._cluster.kube.request("POST", path, trial, {"dryRun": "All"})
        except ApiError as error:
            raise NotYet(f"FailedToCreate{IN_CONDITIONS[kind.name]}", str(error)) from None
        if lost := [each for each in used if each not in _aws_part(stored)]:
            raise Unconvertible([f"{each}: this cluster's {kind.name} has no such field" for each in lost])


def _aws_part(raw: Raw) -> Raw:
    return dict(raw["spec"].get("template", raw)["spec"])


def _changes(present: Raw, meta: Raw, spec: Raw, owners: list[Raw] | None) -> Raw:
    """Labels and annotations are merged, but for those that would still act after a migration."""
    old, changed = present["metadata"], {}
    for key in ("labels", "annotations"):
        had = old.get(key) or {}
        stale = {k: None for k, v in had.items() if _goes_with_its_source(k, v)}
        changed[key] = {k: v for k, v in (stale | meta.get(key, {})).items() if had.get(k) != v}
    metadata: Raw = {key: value for key, value in changed.items() if value}
    if owners is not None and [each["uid"] for each in owners] != [
        e["uid"] for e in old.get("ownerReferences") or []
    ]:
        metadata["ownerReferences"] = owners
    return {
        key: value
        for key, value in {"metadata": metadata, "spec": replacement(present.get("spec") or {}, spec)}.items()
        if value
    }


def _goes_with_its_source(key: str, value: str) -> bool:
    is_our_mark = key in (*DELETE_ANNOTATIONS, CAPI_DELETE_ANNOTATION) and value == OUR_DELETE_MARK
    return is_our_mark or (
        key.startswith((*CAPI_HOOK_PREFIXES.values(), "machinelog.io/")) and key not in PRIVATE
    )
