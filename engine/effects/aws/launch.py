"""Launches a Machine's instance exactly once.

The plan goes on the object before anything is sent. So a plan found there may have been sent by a process
that died, and the launch is in doubt. Doubt ends when EC2 shows the instance, or answers the same client
token: sending it again gives the first instance if there is one. That holds for a Machine being deleted too,
whose finalizer stays meanwhile.
"""

import time

import msgspec

from engine.clients.aws import NO_CAPACITY, AwsError
from engine.clients.kube import ApiError
from engine.clients.secrets import SecretError
from engine.effects.aws.resolve import spec_hash
from engine.effects.aws.run_request import run_request
from engine.effects.checks import our_machine
from engine.effects.context import Context, Declined, Done, Memory, NotYet, Refused
from engine.effects.pairs import watched_machine
from engine.effects.user_data import user_data
from engine.sources.kinds import MACHINES
from statecharts.aws import LaunchPlan
from statecharts.effects import Launch
from statecharts.names import CAPI_MACHINE_FINALIZER, LAUNCH_ANNOTATION, MACHINE_FINALIZER
from statecharts.policies.ownership import CONSISTENCY_WINDOW
from statecharts.policies.tagging import instance_tags
from statecharts.views import MachineView


async def launch(context: Context, effect: Launch, memory: Memory) -> Done:
    view, plan = await _announce(context, effect, memory)
    if memory.in_doubt and (found := await _look(context, effect, memory)):
        return Done(f"Found instance {found}, launched by an earlier attempt")
    try:
        if memory.in_doubt and view.deleted and _is_long_unseen(memory):
            memory.in_doubt = False
        if not memory.in_doubt and (reason := _reason_against(view, plan)):
            await _withdraw(context, effect)
            raise Declined(reason)
        return Done(f"Launched instance {await _send(context, effect, view, plan)}")
    except AwsError as error:
        if error.may_have_acted:
            memory.in_doubt, memory.unseen_since = True, None
        elif error.code in NO_CAPACITY:
            memory.in_doubt = False  # an instance under our token would have been the answer
        elif error.code == "IdempotentParameterMismatch":
            memory.in_doubt = True
        if not error.is_terminal:
            raise
        if memory.in_doubt and not _is_long_unseen(memory):
            raise NotYet(error.code, f"{error}; looking for the instance of an earlier attempt", 5) from None
        await _withdraw(context, effect)
        raise Refused(error.code, str(error)) from None


async def _announce(context: Context, effect: Launch, memory: Memory) -> tuple[MachineView, LaunchPlan]:
    async with context.cluster.editing(MACHINES, effect.machine.name):
        watched, is_first = watched_machine(context.cluster, effect.machine.name), memory.in_doubt is None
        is_new = memory.attempts == 1 and watched is not None and watched.launch is None
        found = await our_machine(context, effect.machine, to_write=is_new)
        view = found.view
        if is_first:
            memory.in_doubt = view.launch is not None
        if view.named_instance:
            raise Declined(f"it has the instance {view.named_instance}")
        if view.launch is None:
            if not memory.in_doubt and (reason := _reason_against(view, effect.plan)):
                raise Declined(reason)
            native = MACHINE_FINALIZER if view.api == "MachineAPI" else CAPI_MACHINE_FINALIZER
            finalizers = view.finalizers if view.deleted else {*view.finalizers, native}
            annotations = {LAUNCH_ANNOTATION: msgspec.json.encode(effect.plan).decode()}
            changes = {"metadata": {"annotations": annotations, "finalizers": sorted(finalizers)}}
            try:
                await context.cluster.patch(found.kind, found.raw, changes)
            except ApiError as error:
                if is_first and error.status == 409:  # the newer version may hold another's plan
                    memory.in_doubt = None
                raise
    return view, view.launch or effect.plan


async def _withdraw(context: Context, effect: Launch) -> None:
    async with context.cluster.editing(MACHINES, effect.machine.name):
        found = await our_machine(context, effect.machine)
        await context.cluster.patch(
            found.kind, found.raw, {"metadata": {"annotations": {LAUNCH_ANNOTATION: None}}}
        )


def _reason_against(view: MachineView, plan: LaunchPlan) -> str:
    if view.deleted:
        return "the Machine is being deleted"
    if view.phase == "Failed":
        return "the Machine has failed"
    if view.aws is None or view.invalid or plan.token != view.token or plan.spec_hash != spec_hash(view.aws):
        return "the Machine's spec has changed"
    return ""


async def _look(context: Context, effect: Launch, memory: Memory) -> str:
    since, memory.unseen_since = memory.unseen_since, None
    found = await context.lookups.with_token(effect.access, effect.plan.token)
    memory.unseen_since = time.monotonic() if since is None else since
    return found[0].id if found else ""


def _is_long_unseen(memory: Memory) -> bool:
    since = memory.unseen_since
    return since is not None and time.monotonic() - since >= CONSISTENCY_WINDOW.total_seconds()


async def _send(context: Context, effect: Launch, view: MachineView, plan: LaunchPlan) -> str:
    if view.aws is None or view.invalid:
        raise NotYet("InvalidSpec", f"Cannot repeat a launch that may have been sent: {view.invalid}")
    try:
        secret = view.aws.user_data_secret
        data = await user_data(context, view.namespace, secret) if secret else b""
    except SecretError as error:
        raise NotYet(error.code, str(error), 10) from None
    infrastructure = context.cluster.infrastructure
    ip_family = infrastructure.ip_family if infrastructure else ""
    params = run_request(view.aws, plan, instance_tags(view, infrastructure), data, ip_family)
    answer = await context.aws.call(effect.access, "ec2", "run_instances", **params)
    return context.lookups.saw(answer["Instances"][0] | {"ClientToken": plan.token}, effect.access).id
