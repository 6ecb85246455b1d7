"""Launches a Machine's instance exactly once.

The plan goes on the object before anything is sent, and comes off when EC2 has certainly launched nothing.
So a plan found there may have been sent by a process that died, and the launch is in doubt. Doubt ends when
EC2 shows the instance, or answers the very same request, since that gives the first instance if there is one.
If it does neither, lookups that find nothing for five minutes end it. All this holds for a Machine being
deleted too, whose finalizer stays meanwhile.
"""

import time
from typing import NoReturn

import msgspec

from engine.clients.aws import AwsError
from engine.clients.kube import ApiError, Raw
from engine.clients.secrets import SecretError
from engine.effects.aws.resolve import spec_hash, wait_for_consistency
from engine.effects.aws.run_request import run_request
from engine.effects.checks import our_machine
from engine.effects.context import Context, Declined, Done, Memory, NotYet, Refused
from engine.effects.pairs import watched_machine
from engine.effects.user_data import user_data
from engine.sources.kinds import MACHINES
from projections.wording import sentence
from statecharts.aws import AwsSpec, LaunchPlan
from statecharts.effects import Launch, Resolve
from statecharts.names import CAPI_MACHINE_FINALIZER, LAUNCH_ANNOTATION, MACHINE_FINALIZER
from statecharts.policies.ownership import CONSISTENCY_WINDOW, ec2_seems_blind
from statecharts.policies.tagging import instance_tags
from statecharts.views import MachineView, first_token

TOKEN_IS_USED = ("IdempotentParameterMismatch", "IdempotentInstanceTerminated")
LOOKUP_SECONDS = 10


async def launch(context: Context, effect: Launch, memory: Memory) -> Done:
    view, plan = await _announce(context, effect, memory)
    if memory.in_doubt and (found := await _look(context, effect, plan, memory)):
        return Done(f"Found instance {found}, launched by an earlier attempt")
    reason, spec = _reason_against(view, plan), _planned_spec(context, view, plan, memory)
    if memory.in_doubt and _is_long_unseen(memory) and (reason or memory.only_looks):
        if memory.token_was_taken and not reason:  # so a second token could mean a second instance
            failure = Refused(
                TOKEN_IS_USED[0], f"{memory.last_error}; EC2 shows no instance under that token"
            )
            await _give_up(context, effect, memory, failure)
        await _give_up(context, effect, memory, Declined(reason or "EC2 shows no instance under its token"))
    if not memory.in_doubt and reason:
        await _give_up(context, effect, memory, Declined(reason))
    if spec is None or memory.only_looks:
        raise NotYet("LaunchInDoubt", _looking(memory.last_error), LOOKUP_SECONDS)
    params = await _request(context, view, spec, plan)
    was_in_doubt, memory.in_doubt = memory.in_doubt, True  # whatever goes wrong from here on
    try:
        answer = await context.aws.call(effect.access, "ec2", "run_instances", **params)
    except AwsError as error:
        memory.in_doubt = was_in_doubt
        await _after_error(context, effect, memory, error, is_wanted=not reason)
    instance = context.lookups.saw(answer["Instances"][0] | {"ClientToken": plan.token}, effect.access)
    return Done(f"Launched instance {instance.id}")


async def _after_error(
    context: Context, effect: Launch, memory: Memory, error: AwsError, is_wanted: bool
) -> NoReturn:
    memory.last_error = str(error)
    if error.may_have_acted:
        # Each such answer may hide a launch. So one that is no longer wanted is not sent yet again.
        memory.in_doubt, memory.unseen_since, memory.only_looks = True, None, not is_wanted
        raise error
    if error.code in TOKEN_IS_USED:
        if memory.was_refused and not memory.in_doubt:  # by that refusal; its user data or tags have changed
            await _give_up(context, effect, memory, Declined("the request has changed since it was refused"))
        memory.token_was_taken = memory.in_doubt
        memory.in_doubt = memory.only_looks = True
        raise NotYet(error.code, _looking(str(error)), LOOKUP_SECONDS)
    if error.lacks_capacity:
        memory.in_doubt = False  # an instance under our token would have been the answer
    elif not error.is_terminal:
        raise error
    elif memory.in_doubt and not _is_long_unseen(memory):
        raise NotYet(error.code, _looking(str(error)), LOOKUP_SECONDS)
    memory.in_doubt, memory.was_refused = False, True
    await _withdraw(context, effect)
    if not is_wanted:
        raise Declined("EC2 launched nothing, and the Machine no longer wants that launch")
    if error.lacks_capacity:
        raise error
    wait_for_consistency(memory, error.code, str(error), error.lag)
    raise Refused(error.code, str(error))


def _looking(error: str) -> str:
    looking = "an earlier attempt may have launched an instance, so EC2 is searched for five minutes"
    return f"{error}; {looking}" if error else sentence(looking)


async def _announce(context: Context, effect: Launch, memory: Memory) -> tuple[MachineView, LaunchPlan]:
    async with context.cluster.editing(MACHINES, effect.machine.name):
        watched = watched_machine(context.cluster, effect.machine.name)
        is_new = memory.attempts == 1 and watched is not None and watched.launch is None
        found = await our_machine(context, effect.machine, to_write=is_new)
        view = found.view
        if view.launch and view.launch != memory.announced:
            memory.in_doubt, memory.announced = True, view.launch
        if view.named_instance:
            raise Declined(f"it has the instance {view.named_instance}")
        if view.launch is None:
            plan = memory.announced if memory.in_doubt and memory.announced else effect.plan
            if not memory.in_doubt and (reason := _reason_against(view, plan)):
                raise Declined(reason)
            native = MACHINE_FINALIZER if view.api == "MachineAPI" else CAPI_MACHINE_FINALIZER
            finalizers = view.finalizers if view.deleted else {*view.finalizers, native}
            annotations = {LAUNCH_ANNOTATION: msgspec.json.encode(plan).decode()}
            changes = {"metadata": {"annotations": annotations, "finalizers": sorted(finalizers)}}
            before, memory.announced = memory.announced, plan  # the write may land without an answer
            try:
                await context.cluster.patch(found.kind, found.raw, changes)
            except ApiError as error:
                if error.status == 409:  # the newer version may hold another's plan
                    memory.announced = before
                raise
    assert memory.announced is not None
    return view, memory.announced


async def _give_up(context: Context, effect: Launch, memory: Memory, why: Declined | Refused) -> NoReturn:
    memory.in_doubt = False
    await _withdraw(context, effect)
    raise why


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
    is_own = first_token(plan.token) == view.token
    if view.aws is None or view.invalid or not is_own or plan.spec_hash != spec_hash(view.aws):
        return "the Machine's spec has changed"
    return ""


def _planned_spec(context: Context, view: MachineView, plan: LaunchPlan, memory: Memory) -> AwsSpec | None:
    """What the plan was made from. After an edit only the log has that; the plan's hash vouches for it."""
    entity = context.cluster.fleet.entity(memory.entity)
    resolved = entity.settled.get("Resolve") if entity else None
    logged = resolved.effect.spec if resolved and isinstance(resolved.effect, Resolve) else None
    return next((each for each in (view.aws, logged) if each and spec_hash(each) == plan.spec_hash), None)


async def _look(context: Context, effect: Launch, plan: LaunchPlan, memory: Memory) -> str:
    found = await context.lookups.with_token(effect.access, plan.token)
    if memory.unseen_since is None or ec2_seems_blind(context.cluster.fleet):
        memory.unseen_since = time.monotonic()
    return found[0].id if found else ""


def _is_long_unseen(memory: Memory) -> bool:
    since = memory.unseen_since
    return since is not None and time.monotonic() - since >= CONSISTENCY_WINDOW.total_seconds()


async def _request(context: Context, view: MachineView, spec: AwsSpec, plan: LaunchPlan) -> Raw:
    try:
        data = (
            await user_data(context, view.namespace, spec.user_data_secret) if spec.user_data_secret else b""
        )
    except SecretError as error:
        raise NotYet(error.code, str(error), 10) from None
    infrastructure = context.cluster.infrastructure
    tags = instance_tags(msgspec.structs.replace(view, aws=spec), infrastructure)
    return run_request(spec, plan, tags, data, infrastructure.ip_family if infrastructure else "")
