"""Passes a change of a Cluster API set's template on to one of its Machines."""

from engine.apis.cluster_v1beta1 import propagation
from engine.apis.kinds import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS
from engine.apis.patches import difference, replacement
from engine.cluster.pairs import read_owner
from engine.effects.context import Context, Declined, Done, handles
from engine.effects.preconditions import locked_machine
from statecharts.model.effects import PropagateTemplate
from statecharts.policies.propagation import follows_template


@handles(PropagateTemplate)
async def propagate_template(context: Context, effect: PropagateTemplate) -> Done:
    cluster = context.cluster
    async with locked_machine(context, effect.machine) as found:
        owner = await read_owner(cluster, found.view)
        if owner is None or not follows_template(found.view, owner.view):
            raise Declined("it is no longer a Machine of a Cluster API set")
        raw, template = found.raw, CAPI_SETS.to_first_version(owner.raw)["spec"]["template"]
        # A Machine that is being deleted gets only the spec, so that a new timeout can free its drain.
        metadata = {} if found.view.deleted else propagation.metadata_changes(template, raw)
        if found.infra and (changes := difference(found.infra, {"metadata": metadata})):
            await cluster.patch(AWS_MACHINES, found.infra, changes)
        metadata["annotations"] = metadata.get("annotations", {}) | propagation.receipt(template)
        updated = propagation.with_template_spec(CAPI_MACHINES.to_first_version(raw), template)
        spec = replacement(raw["spec"], CAPI_MACHINES.to_version(updated, found.view.api_version)["spec"])
        await cluster.patch(CAPI_MACHINES, raw, difference(raw, {"metadata": metadata}) | {"spec": spec})
    return Done(f"Updated it from the template of MachineSet {owner.view.name}")
