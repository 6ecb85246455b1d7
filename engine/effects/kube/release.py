"""Removes our finalizer, once EC2 confirms that no instance would be left behind."""

from engine.clients.aws import AwsError
from engine.effects.checks import deleting_machine
from engine.effects.context import Context, Declined, Done, Memory
from engine.sources.kinds import MACHINES
from statecharts.effects import Release
from statecharts.names import MACHINE_FINALIZER
from statecharts.policies.ownership import belongs
from statecharts.views import InstanceView, MachineView


async def release(context: Context, effect: Release, memory: Memory) -> Done:
    _, checked = await deleting_machine(context, effect.machine)
    found = [each for each in await _instances(context, effect, checked) if belongs(each, checked)]
    for instance in found:
        if instance.state != "terminated":
            raise Declined(f"instance {instance.id} is {instance.state}")
    if checked.launch and not found and not checked.named_instance:
        raise Declined("a launch may have been sent, and is not resolved")
    async with context.cluster.editing(MACHINES, effect.machine.name):
        raw, view = await deleting_machine(context, effect.machine)
        if view.named_instance not in ("", checked.named_instance, *(each.id for each in found)):
            raise Declined(f"it has the instance {view.named_instance} now")
        left = [each for each in view.finalizers if each != MACHINE_FINALIZER]
        await context.cluster.patch(MACHINES, raw, {"metadata": {"finalizers": left}})
    return Done()


async def _instances(context: Context, effect: Release, view: MachineView) -> list[InstanceView]:
    lookups, access = context.lookups, effect.access
    ids = {id for id in (effect.instance, view.named_instance) if id}
    try:
        found = await lookups.named(access, view.cluster, view.name) if view.cluster else []
    except AwsError as error:
        # Wrong credentials or a wrong region must not make a Machine that never launched undeletable.
        if error.denies_access and not ids and not view.launch and not view.addresses:
            return []
        raise
    for id in sorted(ids - {each.id for each in found}):
        found += filter(None, [await lookups.with_id(access, id)])
    if view.launch and not found:
        found += await lookups.with_token(access, view.token)
    return found
