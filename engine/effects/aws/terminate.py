"""Terminates a Machine's instances, once fresh reads confirm every condition for that."""

from engine.effects.aws.load_balancers import leave_load_balancers
from engine.effects.checks import deleting_machine, host_names, is_node_of
from engine.effects.context import Context, Declined, Done, Memory, NotYet
from engine.sources.kinds import NODES
from engine.sources.views.nodes import node_view
from statecharts.effects import Terminate
from statecharts.names import DRAINED_ANNOTATION, SKIP_DRAIN_ANNOTATION
from statecharts.policies.ownership import belongs
from statecharts.views import InstanceView, MachineView, Ref, instance_in


async def terminate(context: Context, effect: Terminate, memory: Memory) -> Done:
    found = {id: await context.lookups.with_id(effect.access, id) for id in effect.instances}
    view = (await deleting_machine(context, effect.machine)).view
    if view.pre_terminate:
        raise Declined(f"the preTerminate hook {view.pre_terminate[0].name} holds it")
    living = [each for each in found.values() if each and not each.is_ending]
    for instance in living:
        if not belongs(instance, view):
            raise Declined(f"instance {instance.id} is not tagged as this Machine's")
        await _confirm_drained(context, view, instance, effect.node)
    for instance in living:
        balancers = view.aws.load_balancers if view.aws else ()
        await leave_load_balancers(context, effect.access, balancers, instance.private_ip)
    if ids := [each.id for each in living]:
        answer = await context.aws.call(effect.access, "ec2", "terminate_instances", InstanceIds=ids)
        states = {each["InstanceId"]: each["CurrentState"]["Name"] for each in answer["TerminatingInstances"]}
        for instance in living:
            context.lookups.saw_state(instance, states.get(instance.id, instance.state))
    if unlisted := [id for id, instance in found.items() if instance is None]:
        raise NotYet("InstanceUnlisted", f"EC2 does not list {', '.join(unlisted)} at present", 5)
    return Done(f"Terminated instance {', '.join(ids)}" if ids else "")


async def _confirm_drained(
    context: Context, view: MachineView, instance: InstanceView, linked: Ref | None
) -> None:
    if SKIP_DRAIN_ANNOTATION in view.annotations:
        return
    links = [each for each in (linked, view.node) if each]
    for name in sorted({each.name for each in links} | host_names(view, instance)):
        if raw := await context.cluster.fresh(NODES, Ref(name)):
            node = node_view(raw)
            if node.provider_id:
                is_its_node = instance_in(node.provider_id) == instance.id
            else:
                is_its_node = any(each.uid in ("", node.uid) for each in links) and is_node_of(node, view)
            if is_its_node and view.annotations.get(DRAINED_ANNOTATION) != node.uid:
                raise Declined(f"Node {name} has not been drained")
