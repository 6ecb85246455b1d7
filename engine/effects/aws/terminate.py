"""Terminates a Machine's instances, once fresh reads confirm every condition for that."""

import asyncio

from engine.effects.aws.load_balancers import leave_load_balancers
from engine.effects.context import Context, Declined, Done, NotYet, handles
from engine.effects.preconditions import deleting_machine, fresh_nodes, ownership_check
from statecharts.model.ec2 import InstanceView
from statecharts.model.effects import Terminate
from statecharts.model.pairing import keeps_instance
from statecharts.model.views import MachineView, NodeView, Ref
from statecharts.policies import node_drain


@handles(Terminate)
async def terminate(context: Context, effect: Terminate) -> Done:
    lookups = (context.lookups.with_id(effect.access, id) for id in effect.instances)
    instances = await asyncio.gather(*lookups)
    living = [instance for instance in instances if instance and not instance.is_ending]
    nodes = await fresh_nodes(context) if living else []
    belongs = await ownership_check(context)
    view = (await deleting_machine(context, effect.machine)).view
    if view.pre_terminate:
        raise Declined(f"the preTerminate hook {view.pre_terminate[0].name} holds it")
    for instance in living:
        if not belongs(instance, view):
            raise Declined(f"instance {instance.id} is not tagged as this Machine's, in this cluster")
        if keeps_instance(view) and view.named_instance in ("", instance.id):
            raise Declined(f"its finalizer was removed, so instance {instance.id} is left alone")
        _confirm_drained(view, instance, nodes, effect.node)
    for instance in living:
        balancers = view.aws.load_balancers if view.aws else ()
        await leave_load_balancers(context, effect.access, balancers, instance.private_ip)
    if ids := [instance.id for instance in living]:
        answer = await context.aws.call(effect.access, "ec2", "terminate_instances", InstanceIds=ids)
        changes = answer["TerminatingInstances"]
        states = {change["InstanceId"]: change["CurrentState"]["Name"] for change in changes}
        for instance in living:
            context.lookups.saw_state(instance, states.get(instance.id, instance.state))
    if unlisted := [id for id, instance in zip(effect.instances, instances, strict=True) if instance is None]:
        raise NotYet("InstanceUnlisted", f"EC2 does not list {', '.join(unlisted)} at present", 5)
    notes = [f"Terminated instance {', '.join(ids)}"] if ids else []
    if view.aws and view.aws.allocates_host and not view.host:
        for id in (instance.host for instance in living if instance.host):
            notes.append(f"machinelog did not allocate its dedicated host {id}, so release that yourself")
    return Done("; ".join(notes))


def _confirm_drained(
    view: MachineView, instance: InstanceView, nodes: list[NodeView], linked: Ref | None
) -> None:
    host = node_drain.Host.from_ec2(instance, linked, view.node)
    for node in nodes:
        if not node_drain.is_node_of(node, host):
            continue
        if not node_drain.skips_drain(view) and not node_drain.is_drained(node, view):
            raise Declined(f"Node {node.name} has not been drained")
        if view.pre_drain and node_drain.skips_drain(view) and not node_drain.skips_pre_drain_hooks(view):
            raise Declined(f"the preDrain hook {view.pre_drain[0].name} holds it")
