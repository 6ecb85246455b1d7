"""Gives a new Machine the label that names its cluster, as the stock webhook would."""

from engine.apis.kinds import MACHINES
from engine.effects.context import Context, Declined, Done, Memory
from engine.effects.preconditions import our_machine
from engine.effects.registry import handles
from statecharts.model.effects import SetClusterLabel
from statecharts.model.names import CLUSTER_LABEL
from statecharts.policies.defaults import cluster_label


@handles(SetClusterLabel)
async def set_cluster_label(context: Context, effect: SetClusterLabel, memory: Memory) -> Done:
    async with context.cluster.editing(MACHINES, effect.machine.name):
        found = await our_machine(context, effect.machine)
        if not (cluster := cluster_label(found.view, context.cluster.infrastructure)):
            raise Declined("it names its cluster already, or is not new")
        await context.cluster.patch(found.kind, found.raw, {"metadata": {"labels": {CLUSTER_LABEL: cluster}}})
    return Done(f"Labelled it as a Machine of the cluster {cluster}")
