"""Creates a rollout's replacements, outside their set."""

from engine.apis.cluster_v1beta1 import templates as capi_templates
from engine.apis.kinds import AWS_MACHINES, CAPI_MACHINES, MACHINES
from engine.apis.machine_v1beta1 import templates as mapi_templates
from engine.clients.kube import Raw
from engine.effects.context import Context, Declined, Done, handles
from engine.effects.kube.rollouts.fresh import read_rollout, read_set
from engine.effects.preconditions import our_machine
from engine.effects.writes import all_of
from projections.wording import some
from statecharts.model import effects
from statecharts.model.views import Ref, SetView
from statecharts.policies.rollouts import replacements


@handles(effects.CreateReplacements)
async def create_replacements(context: Context, effect: effects.CreateReplacements) -> Done:
    fresh = await read_rollout(context, effect.machine_set, [swap.old for swap in effect.replacements])
    fresh.confirm_it_may_proceed()
    due = [old.ref for old in fresh.old_asking_for(effects.CreateReplacements)]
    wanted = [swap.new.name for swap in effect.replacements if swap.old in due]
    wanted = [name for name in wanted if not fresh.named(name)]
    if not wanted:
        raise Declined("fresh reads show no need for these replacements")
    view, is_capi = fresh.view, fresh.view.api == "ClusterAPI"
    machine_set = fresh.machine_set.kind.to_first_version(fresh.machine_set.raw)

    async def create(name: str) -> None:
        machine = (capi_templates if is_capi else mapi_templates).new_machine(machine_set, view, name)
        meta = machine["metadata"]
        meta["annotations"] = meta["annotations"] | replacements.replacement_annotations(view)
        meta["labels"] = replacements.replacement_labels(view)
        if given := node_labels(machine["spec"], view):  # a conversion would make them the Machine's labels
            own = machine["spec"]["metadata"]
            kept = {key: value for key, value in own["labels"].items() if key not in given}
            machine["spec"] = machine["spec"] | {"metadata": own | {"labels": kept}}
        del meta["ownerReferences"]  # with one, the cluster autoscaler would take it for a replica
        await context.cluster.create(CAPI_MACHINES if is_capi else MACHINES, machine)

    await all_of(map(create, wanted))
    return Done(f"Created {some(wanted)} from the current template")


def node_labels(spec: Raw, of: SetView) -> dict[str, str]:
    """Those of the withheld labels that a template gives its Nodes too."""
    labels = (spec.get("metadata") or {}).get("labels") or {}
    return {key: labels[key] for key in replacements.withheld_labels(of) if key in labels}


@handles(effects.CreateReplacementInfra)
async def create_infra(context: Context, effect: effects.CreateReplacementInfra) -> None:
    template = (await read_set(context, effect.machine_set)).infra
    if template is None:
        raise Declined("the set's AWSMachineTemplate is gone")

    async def create(ref: Ref) -> None:
        found = await our_machine(context, ref)
        view = found.view
        if view.replacement_for and not (found.infra or view.mirror or view.provider_id or view.deleted):
            await context.cluster.create(AWS_MACHINES, capi_templates.new_aws_machine(template, view))

    await all_of(map(create, effect.machines))
