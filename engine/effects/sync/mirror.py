"""Brings a mirror in line with the authoritative object. All is converted before anything is made."""

from typing import Any

from engine.apis.cluster_v1beta1 import to_cluster_api, to_machine_api
from engine.apis.cluster_v1beta1.aws_spec import NEWER_FIELDS, in_terms_of
from engine.apis.cluster_v1beta1.conversion import Unconvertible
from engine.apis.cluster_v1beta1.to_cluster_api import Destination, label_for
from engine.apis.kind import reference
from engine.apis.kinds import AWS_MACHINES, CAPI_CLUSTERS, CAPI_MACHINES, CAPI_SETS, MACHINES, SETS, TEMPLATES
from engine.apis.patches import replacement
from engine.clients.kube import Raw
from engine.cluster.pairs import Pair, read_owner
from engine.effects.context import Context, Declined, Done, Memory, NotYet, Refused
from engine.effects.registry import handles
from engine.effects.sync.deleting import delete_templates, discard
from engine.effects.sync.locking import locked_pair
from engine.effects.sync.writing import MirrorWriter
from projections.status.sync_status import not_convertible
from statecharts.model import names
from statecharts.model.ec2 import instance_in
from statecharts.model.effects import Mirror
from statecharts.model.pairing import by_api, effective_authority, is_orphaned_mirror, is_stray
from statecharts.model.views import MachineView, Ref, SetView
from statecharts.policies.defaults import default_instance_type
from statecharts.policies.sync_scope import source_of

SYNC = [names.SYNC_FINALIZER]
MUTABLE = {"providerID", "instanceID", "additionalTags", "additionalSecurityGroups"}


@handles(Mirror)
async def mirror(context: Context, effect: Mirror, memory: Memory) -> Done:
    async with locked_pair(context, effect) as found:
        view = found.view
        if view.deleted or (view.mirror and view.mirror.deleted) or source_of(view) != effect.source:
            raise Declined("it is being deleted, or its authority has changed")
        if is_orphaned_mirror(view):  # with a new mirror, the pause that we set would pass for the user's
            raise Declined("it is paused, and its Machine API object has gone")
        if effect.source == "ClusterAPI" and found.infra is None:
            raise Declined(f"there is no {found.family.infra.name} {view.infra_name}")
        job = _Job(context, found)
        if view.mirror:  # from now on neither may go without the other, even if it cannot be converted
            await job.tie()
        steps = {
            ("Machine", "MachineAPI"): job.machine_to_capi,
            ("Machine", "ClusterAPI"): job.machine_to_mapi,
            ("MachineSet", "MachineAPI"): job.set_to_capi,
            ("MachineSet", "ClusterAPI"): job.set_to_mapi,
        }
        try:
            await steps[effect.kind, effect.source]()
        except Unconvertible as error:
            raise Refused(not_convertible(effect.kind, effect.source), str(error)) from None
    return Done(f"Mirrored: {', '.join(job.writer.done)}" if job.writer.done else "")


class _Job:
    def __init__(self, context: Context, found: Pair[Any]) -> None:
        self._cluster = cluster = context.cluster
        self._found, self.writer = found, MirrorWriter(cluster)
        self._mapi, self._capi, self._infra = found.mapi, found.capi, found.infra
        infrastructure = cluster.infrastructure
        owner = cluster.caches[CAPI_CLUSTERS].entries.get(infrastructure.cluster) if infrastructure else None
        if infrastructure is None or owner is None:
            raise NotYet(
                "FailedToGetCAPIInfraResources", "There is no Cluster named after the Infrastructure"
            )
        region = cluster.fleet.cluster_api_context(infrastructure.cluster).region or infrastructure.region
        self._destination = Destination(
            infrastructure.cluster,
            cluster.namespaces.cluster_api,
            region,
            infrastructure.ip_family,
            default_instance_type(cluster.fleet),
        )
        self._of_cluster = [reference(CAPI_CLUSTERS, owner.view, controller=False)]
        self._pauses = effective_authority(found.view) == "MachineAPI"
        # In a migration the pause is the chart's to set, and a new AWSMachine is as its Machine.
        self._pauses_new = self._pauses or (
            effective_authority(found.view) == "Migrating" and not self._capi_is_running()
        )

    async def tie(self) -> None:
        family, change = self._found.family, self._cluster.change_finalizers
        # Whichever side gets the authority must have its own finalizer: without one, the instance is left.
        mapi, capi = (
            ([names.MACHINE_FINALIZER], [names.CAPI_MACHINE_FINALIZER])
            if family.mapi is MACHINES
            else ([], [])
        )
        self._mapi = self._mapi and await change(family.mapi, self._mapi, add=mapi + SYNC)
        self._capi = self._capi and await change(family.capi, self._capi, add=capi + SYNC)
        if self._infra and family.infra is AWS_MACHINES:
            self._infra = await change(AWS_MACHINES, self._infra, add=SYNC)

    async def machine_to_capi(self) -> None:
        assert self._mapi is not None
        machine, aws = to_cluster_api.machine(self._mapi, self._destination)
        self._confirm_one_instance()
        owners = await self._owners(1)
        if owners and owners[0]["kind"] == "MachineSet":
            machine["metadata"]["labels"][names.CAPI_SET_LABEL] = label_for(owners[0]["name"])
        kept = self._infra and self._capi and _update_of(self._infra, aws)
        if not kept:
            await self.writer.confirm_kept(AWS_MACHINES, aws, NEWER_FIELDS)
        await self.tie()
        if self._infra and not kept:
            await discard(self._cluster, self._infra)
            self._infra = None
        apply, is_new = self.writer.apply, self._capi is None
        own = [names.CAPI_MACHINE_FINALIZER, *SYNC]
        made = await apply(
            CAPI_MACHINES, self._capi, machine, owners, own, self._pauses_new if is_new else self._pauses
        )
        owner = [reference(CAPI_MACHINES, self._cluster.view_of(CAPI_MACHINES, made))]
        own, pause = [names.AWS_MACHINE_FINALIZER, *SYNC], self._pauses if self._infra else self._pauses_new
        await apply(AWS_MACHINES, self._infra, kept or aws, owner, own, pause)

    async def machine_to_mapi(self) -> None:
        assert self._capi is not None and self._infra is not None
        machine = to_machine_api.machine(
            CAPI_MACHINES.to_first_version(self._capi),
            self._infra,
            self._destination.region,
            self._destination.ip_family,
        )
        self._confirm_one_instance()
        owners = await self._owners(0)
        if owners and (machine_set := self._cluster.cached(SETS, owners[0]["name"])):
            # Else the set would disown it once the Machine API has the set.
            selected = machine_set["spec"].get("selector", {}).get("matchLabels") or {}
            machine["metadata"]["labels"] = selected | machine["metadata"]["labels"]
        await self.tie()
        if self._mapi is None:
            machine["spec"]["authoritativeAPI"] = "ClusterAPI"
        await self.writer.apply(MACHINES, self._mapi, machine, owners, [names.MACHINE_FINALIZER, *SYNC])

    async def set_to_capi(self) -> None:
        assert self._mapi is not None
        machine_set, template = to_cluster_api.machine_set(self._mapi, self._destination)
        await self.tie()
        present = self._infra if self._capi else None
        is_usable = present and not present["metadata"].get("deletionTimestamp")
        stored = present["spec"]["template"]["spec"] if present else {}
        wanted = in_terms_of(stored, template["spec"]["template"]["spec"])
        if not present or not is_usable or replacement(stored, wanted):
            await self.writer.confirm_kept(TEMPLATES, template, NEWER_FIELDS)
            name = template["metadata"]["name"]
            present = await self._cluster.fresh(TEMPLATES, Ref(name)) or await self.writer.apply(
                TEMPLATES, None, template, self._of_cluster, pause=self._pauses
            )
        name = machine_set["spec"]["template"]["spec"]["infrastructureRef"]["name"] = present["metadata"][
            "name"
        ]
        pause = self._pauses if self._capi else self._pauses_new
        await self.writer.apply(CAPI_SETS, self._capi, machine_set, self._of_cluster, SYNC, pause)
        await delete_templates(self._cluster, self._found.view.name, but=name)

    async def set_to_mapi(self) -> None:
        assert self._capi is not None and self._infra is not None
        if self._mapi is None:
            raise Declined("a Cluster API set gets no mirror unless someone makes one")
        wanted = to_machine_api.machine_set(
            CAPI_SETS.to_first_version(self._capi),
            self._infra,
            self._destination.region,
            self._mapi,
            self._destination.ip_family,
        )
        await self.writer.apply(SETS, self._mapi, wanted, None)

    def _capi_is_running(self) -> bool:
        capi = by_api(self._found.view)[1]
        return capi is not None and not capi.paused

    def _confirm_one_instance(self) -> None:
        raws = filter(None, (self._mapi, self._capi, self._infra))
        named = {instance_in((raw.get("spec") or {}).get("providerID") or "") for raw in raws} - {""}
        if len(named) > 1:
            raise Unconvertible(
                [f"spec.providerID: the two objects name different instances, {' and '.join(sorted(named))}"]
            )

    async def _owners(self, side: int) -> list[Raw] | None:
        """For the mirror on that side: the counterpart of the source's set. None keeps its present owner."""
        view: MachineView = self._found.view
        source, target = by_api(view)[1 - side], by_api(view)[side]
        found = await read_owner(self._cluster, view)
        owner: SetView | None = found.view if found else None
        mirror = by_api(owner)[side] if owner else None
        set_is_mirrored = (
            owner is not None and owner.mirror is not None and not (owner.deleted or owner.mirror.deleted)
        )
        assert source is not None
        if target is None and (
            is_stray(view, owner) or (not set_is_mirrored and (source.owner or side == 0))
        ):
            raise Declined("its set has no mirror, or is under the other API")
        if source.owner:
            return [reference((SETS, CAPI_SETS)[side], mirror)] if mirror and set_is_mirrored else None
        return None if target and target.owner and not set_is_mirrored else [[], self._of_cluster][side]


def _update_of(present: Raw, wanted: Raw) -> Raw | None:
    """None if it has to be made anew: most of an AWSMachine's spec cannot be changed."""
    stored, is_going = present.get("spec") or {}, present["metadata"].get("deletionTimestamp")
    spec = in_terms_of(stored, wanted["spec"])
    return wanted | {"spec": spec} if not is_going and replacement(stored, spec).keys() <= MUTABLE else None
