"""Brings a mirror in line with the authoritative object, and makes it if it is missing.

Each of the four cases, a Machine or a set in either direction, takes the same steps:

1. Convert the source. If a field cannot be converted, the request is refused, and nothing is made.
2. Tie the objects: with the sync finalizer on each, neither goes without the other.
3. Create or patch the mirror. A Cluster API mirror is paused, so that no controller acts on it.

Most of an AWSMachine's spec, and all of a template's, cannot be changed. So an AWSMachine that differs is
discarded and made again, and a set gets a new template. Each step can be repeated after a crash.
"""

from typing import Any

from engine.apis.cluster_v1beta1 import to_cluster_api, to_machine_api
from engine.apis.cluster_v1beta1.aws_spec import NEWER_FIELDS, in_terms_of
from engine.apis.cluster_v1beta1.conversion import Destination, Unconvertible
from engine.apis.cluster_v1beta1.to_cluster_api import label_for
from engine.apis.kind import reference
from engine.apis.kinds import AWS_MACHINES, CAPI_CLUSTERS, CAPI_MACHINES, CAPI_SETS, MACHINES, SETS, TEMPLATES
from engine.apis.patches import replacement
from engine.clients.kube import Raw
from engine.cluster.pairs import Pair, read_owner
from engine.effects.context import Context, Declined, Done, NotYet, Refused, handles
from engine.effects.sync.deleting import delete_templates, discard
from engine.effects.sync.locking import locked_pair
from engine.effects.sync.writing import FINALIZERS, MirrorWriter, aws_part
from projections.status.sync_status import not_convertible
from statecharts.model import names
from statecharts.model.ec2 import instance_in
from statecharts.model.effects import Mirror
from statecharts.model.pairing import (
    effective_authority,
    is_deleted_on_any_side,
    is_orphaned_mirror,
    object_in,
)
from statecharts.model.views import Api, MachineView, Ref
from statecharts.policies.defaults import default_instance_type
from statecharts.policies.sync_scope import has_both_sides, may_get_a_mirror, source_of

# The fields of an AWSMachine's spec that can be changed.
MUTABLE = {"providerID", "instanceID", "additionalTags", "additionalSecurityGroups"}


@handles(Mirror)
async def mirror(context: Context, effect: Mirror) -> Done:
    async with locked_pair(context, effect) as found:
        view = found.view
        if is_deleted_on_any_side(view) or source_of(view) != effect.source:
            raise Declined("it is being deleted, or its authority has changed")
        if is_orphaned_mirror(view):  # with a new mirror, the pause that we set would pass for the user's
            raise Declined("it is paused, and its Machine API object has gone")
        if effect.source == "ClusterAPI" and found.infra is None:
            raise Declined(f"there is no {found.family.infra.name} {view.infra_name}")
        job = _Mirroring(context, found)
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


class _Mirroring:
    def __init__(self, context: Context, found: Pair[Any]) -> None:
        self._cluster = cluster = context.cluster
        self._found, self.writer = found, MirrorWriter(cluster)
        self._mapi, self._capi, self._infra = found.mapi, found.capi, found.infra
        infrastructure = cluster.infrastructure
        owner = cluster.caches[CAPI_CLUSTERS].entries.get(infrastructure.cluster) if infrastructure else None
        if infrastructure is None or owner is None:
            message = "There is no Cluster named after the Infrastructure"
            raise NotYet("FailedToGetCAPIInfraResources", message)
        region = cluster.fleet.cluster_api_context(infrastructure.cluster).region or infrastructure.region
        self._destination = Destination(
            infrastructure.cluster,
            cluster.namespaces.cluster_api,
            region,
            infrastructure.ip_family,
            default_instance_type(cluster.fleet),
        )
        self._cluster_owner = [reference(CAPI_CLUSTERS, owner.view, controller=False)]

    async def tie(self) -> None:
        family, change = self._found.family, self._cluster.change_finalizers
        if self._mapi:
            self._mapi = await change(family.mapi, self._mapi, add=FINALIZERS[family.mapi])
        if self._capi:
            self._capi = await change(family.capi, self._capi, add=FINALIZERS[family.capi])
        if self._infra and family.infra is AWS_MACHINES:
            self._infra = await change(AWS_MACHINES, self._infra, add=[names.SYNC_FINALIZER])

    async def machine_to_capi(self) -> None:
        assert self._mapi is not None
        machine, aws_machine = to_cluster_api.machine(self._mapi, self._destination)
        self._confirm_one_instance()
        owners = await self._owners_under("ClusterAPI")
        if owners and owners[0]["kind"] == "MachineSet":
            machine["metadata"]["labels"][names.CAPI_SET_LABEL] = label_for(owners[0]["name"])
        update = self._infra and self._capi and _update_of(self._infra, aws_machine)
        if not update:
            await self.writer.confirm_kept(AWS_MACHINES, aws_machine, NEWER_FIELDS)
        await self.tie()
        if self._infra and not update:
            await discard(self._cluster, self._infra)
            self._infra = None
        made = await self.writer.apply(CAPI_MACHINES, self._capi, machine, owners, self._pauses(self._capi))
        owners = [reference(CAPI_MACHINES, self._cluster.view_of(CAPI_MACHINES, made))]
        pause = self._pauses(self._infra)
        await self.writer.apply(AWS_MACHINES, self._infra, update or aws_machine, owners, pause)

    async def machine_to_mapi(self) -> None:
        assert self._capi is not None and self._infra is not None
        source = CAPI_MACHINES.to_first_version(self._capi)
        machine = to_machine_api.machine(source, self._infra, self._destination)
        self._confirm_one_instance()
        owners = await self._owners_under("MachineAPI")
        if owners and (machine_set := self._cluster.cached(SETS, owners[0]["name"])):
            # Else the set would disown it once the Machine API has the set.
            selected = machine_set["spec"].get("selector", {}).get("matchLabels") or {}
            machine["metadata"]["labels"] = selected | machine["metadata"]["labels"]
        await self.tie()
        if self._mapi is None:
            machine["spec"]["authoritativeAPI"] = "ClusterAPI"
        await self.writer.apply(MACHINES, self._mapi, machine, owners)

    async def set_to_capi(self) -> None:
        assert self._mapi is not None
        machine_set, template = to_cluster_api.machine_set(self._mapi, self._destination)
        await self.tie()
        name = (await self._template_like(template))["metadata"]["name"]
        machine_set["spec"]["template"]["spec"]["infrastructureRef"]["name"] = name
        pause = self._pauses(self._capi)
        await self.writer.apply(CAPI_SETS, self._capi, machine_set, self._cluster_owner, pause)
        await delete_templates(self._cluster, self._found.view.name, but=name)

    async def set_to_mapi(self) -> None:
        assert self._capi is not None and self._infra is not None
        if self._mapi is None:
            raise Declined("a Cluster API set gets no mirror unless someone makes one")
        source = CAPI_SETS.to_first_version(self._capi)
        machine_set = to_machine_api.machine_set(source, self._infra, self._destination, self._mapi)
        await self.writer.apply(SETS, self._mapi, machine_set, None)

    async def _template_like(self, wanted: Raw) -> Raw:
        """The mirror's present template if it says the same, or else one under the name of `wanted`."""
        if self._capi and self._infra and not self._infra["metadata"].get("deletionTimestamp"):
            stored = aws_part(self._infra)
            if not replacement(stored, in_terms_of(stored, aws_part(wanted))):
                return self._infra
        await self.writer.confirm_kept(TEMPLATES, wanted, NEWER_FIELDS)
        if existing := await self._cluster.fresh(TEMPLATES, Ref(wanted["metadata"]["name"])):
            return existing
        pause = effective_authority(self._found.view) == "MachineAPI"
        return await self.writer.apply(TEMPLATES, None, wanted, self._cluster_owner, pause)

    def _pauses(self, present: Raw | None) -> bool:
        """In a migration the pause is the chart's to set. A new object then is as its Machine, or paused."""
        authority = effective_authority(self._found.view)
        if authority == "Migrating" and not present:
            capi = object_in(self._found.view, "ClusterAPI")
            return capi is None or capi.paused
        return authority == "MachineAPI"

    def _confirm_one_instance(self) -> None:
        raws = filter(None, (self._mapi, self._capi, self._infra))
        named = {instance_in((raw.get("spec") or {}).get("providerID") or "") for raw in raws} - {""}
        if len(named) > 1:
            instances = " and ".join(sorted(named))
            raise Unconvertible([f"spec.providerID: the two objects name different instances, {instances}"])

    async def _owners_under(self, api: Api) -> list[Raw] | None:
        """For the mirror under that API: the counterpart of the source's set. None keeps those it has."""
        view: MachineView = self._found.view
        found = await read_owner(self._cluster, view)
        machine_set = found.view if found else None
        if view.mirror is None and not may_get_a_mirror(view, machine_set):
            raise Declined("its set has no mirror, or is under the other API")
        counterpart = object_in(machine_set, api) if machine_set and has_both_sides(machine_set) else None
        source, target = (view.mirror, view) if view.api == api else (view, view.mirror)
        if source and source.owner:
            kind = SETS if api == "MachineAPI" else CAPI_SETS
            return [reference(kind, counterpart)] if counterpart else None
        if target and target.owner and not counterpart:
            return None
        return [] if api == "MachineAPI" else self._cluster_owner


def _update_of(present: Raw, wanted: Raw) -> Raw | None:
    """None if it has to be made anew: most of an AWSMachine's spec cannot be changed."""
    stored, is_going = present.get("spec") or {}, present["metadata"].get("deletionTimestamp")
    spec = in_terms_of(stored, wanted["spec"])
    return wanted | {"spec": spec} if not is_going and replacement(stored, spec).keys() <= MUTABLE else None
