"""Launches a Machine's instance exactly once.

The plan goes on the object before anything is sent, and comes off when EC2 has certainly launched nothing.
So a plan found there may have been sent by a process that died, and the launch is in doubt. Doubt ends when
EC2 shows the instance, or accepts the very same request, since that gives the first instance if there is one.
A refusal ends no doubt: the earlier request may still be on its way, and meet another answer. Only lookups
that find nothing for five minutes do. All this holds for a Machine being deleted too, whose finalizer stays
meanwhile.
"""

import time
from typing import NoReturn

import msgspec

from engine.apis.kinds import MACHINES
from engine.clients.aws import AwsError
from engine.clients.kube import ApiError
from engine.clients.secrets import SecretError
from engine.cluster.pairs import watched_machine
from engine.effects.aws import fallback
from engine.effects.aws.dedicated_hosts import host_for
from engine.effects.aws.resolve import wait_for_consistency
from engine.effects.aws.run_request import run_request
from engine.effects.context import Context, Declined, Done, LaunchProgress, Memory, NotYet, Refused
from engine.effects.preconditions import our_machine
from engine.effects.registry import handles
from engine.effects.user_data import user_data
from projections.wording import sentence
from statecharts.model.aws import AwsSpec, LaunchPlan
from statecharts.model.ec2 import first_token
from statecharts.model.effects import Launch, Resolve
from statecharts.model.names import CAPI_MACHINE_FINALIZER, LAUNCH_ANNOTATION, MACHINE_FINALIZER
from statecharts.model.records import LaunchAttempted
from statecharts.model.spec_hash import spec_hash
from statecharts.model.states import LaunchOutcome
from statecharts.model.views import MachineView
from statecharts.policies.ownership import ec2_seems_blind
from statecharts.policies.tags import instance_tags
from statecharts.state.instances import CONSISTENCY_WINDOW

TOKEN_IS_USED = ("IdempotentParameterMismatch", "IdempotentInstanceTerminated")
LOOKUP_SECONDS = 10


@handles(Launch)
async def launch(context: Context, effect: Launch, memory: Memory) -> Done:
    progress = memory.launch
    if memory.attempts == 1:
        _inherit_doubt(context, effect, memory)
    view, plan = await _record_plan(context, effect, memory)
    if progress.in_doubt and (found := await _search(context, effect, plan, progress)):
        return Done(f"Found instance {found}, launched by an earlier attempt")
    reason, spec = _reason_against(view, plan), _planned_spec(context, view, plan, memory)
    if progress.in_doubt and _is_long_unseen(progress) and (reason or progress.outcome == "Searching"):
        if progress.token_was_taken and not reason:  # so a second token could mean a second instance
            failure = f"{progress.last_error}; EC2 shows no instance under that token"
            await _give_up(context, effect, memory, Refused(TOKEN_IS_USED[0], failure))
        await _give_up(context, effect, memory, Declined(reason or "EC2 shows no instance under its token"))
    host = progress.host or view.host
    cannot_have_launched = bool(plan.host_zone) and not (host and host.id)
    if reason and (cannot_have_launched or not progress.in_doubt):
        await _give_up(context, effect, memory, Declined(reason))
    if spec is None or progress.outcome == "Searching":
        raise NotYet("LaunchInDoubt", _searching(progress.last_error), LOOKUP_SECONDS)
    planned = msgspec.structs.replace(view, aws=spec)
    data = await _user_data(context, planned.namespace, spec)
    try:
        host_id = await host_for(context, effect, planned, plan, progress)
    except AwsError as error:
        if error.may_have_acted:  # but it has launched no instance
            raise
        await _after_error(context, effect, memory, error, is_wanted=not reason)
    infrastructure = context.cluster.infrastructure
    family = infrastructure.ip_family if infrastructure else ""
    params = run_request(spec, plan, instance_tags(planned, infrastructure), data, family, host_id)
    try:
        answer = await context.aws.call(effect.access, "ec2", "run_instances", **params)
        instance = context.lookups.saw(answer["Instances"][0] | {"ClientToken": plan.token}, effect.access)
    except AwsError as error:
        await _after_error(context, effect, memory, error, is_wanted=not reason)
    except Exception:
        _begin_doubt(context, memory, "InDoubt")
        raise
    return Done(f"Launched instance {instance.id}")


async def _after_error(
    context: Context, effect: Launch, memory: Memory, error: AwsError, is_wanted: bool
) -> NoReturn:
    progress = memory.launch
    progress.last_error = str(error)
    if error.may_have_acted:
        # Each such answer may hide a launch. So one that is no longer wanted is not sent yet again.
        _begin_doubt(context, memory, "InDoubt" if is_wanted else "Searching")
        raise error
    if error.code in TOKEN_IS_USED:
        if progress.outcome == "Refused":  # by that refusal; its user data or tags have changed since
            await _give_up(context, effect, memory, Declined("the request has changed since it was refused"))
        progress.token_was_taken = progress.in_doubt and not progress.met_no_capacity
        _begin_doubt(context, memory, "Searching")
        raise NotYet(error.code, _searching(str(error)), LOOKUP_SECONDS)
    if not error.lacks_capacity and not error.is_terminal:
        raise error
    progress.met_no_capacity |= error.lacks_capacity
    if progress.in_doubt and not _is_long_unseen(progress):
        if not is_wanted:  # another try could only launch what nobody wants
            _note(context, memory, "Searching")
        raise NotYet(error.code, _searching(str(error)))
    _note(context, memory, "Refused")
    await _withdraw_plan(context, effect)
    if not is_wanted:
        raise Declined("EC2 launched nothing, and the Machine no longer wants that launch")
    view, plan = watched_machine(context.cluster, effect.machine.name), progress.recorded
    if view and plan and (why := fallback.after_refusal(context, memory.entity, view, plan, error)):
        raise Declined(why)
    if error.lacks_capacity:
        raise error
    wait_for_consistency(memory, error.code, str(error), error.lag)
    raise Refused(error.code, str(error))


def _note(context: Context, memory: Memory, outcome: LaunchOutcome) -> None:
    if outcome != memory.launch.outcome:
        memory.launch.outcome = outcome
        context.report(LaunchAttempted(entity=memory.entity, cause=memory.request, outcome=outcome))


def _begin_doubt(context: Context, memory: Memory, outcome: LaunchOutcome) -> None:
    """Lookups that were made before now say nothing about this attempt."""
    memory.launch.unseen_since = None
    _note(context, memory, outcome)


def _inherit_doubt(context: Context, effect: Launch, memory: Memory) -> None:
    """An earlier process may have logged a doubt, and somebody may have taken the plan off since."""
    entity = context.cluster.fleet.entity(memory.entity)
    request = entity.request_for(Launch) if entity else None
    if request and request.outcome in ("InDoubt", "Searching"):
        memory.launch.recorded = effect.plan
        _begin_doubt(context, memory, "InDoubt")


def _searching(error: str) -> str:
    looking = "an earlier attempt may have launched an instance, so EC2 is searched for five minutes"
    return f"{error}; {looking}" if error else sentence(looking)


async def _record_plan(context: Context, effect: Launch, memory: Memory) -> tuple[MachineView, LaunchPlan]:
    async with context.cluster.editing(MACHINES, effect.machine.name):
        watched = watched_machine(context.cluster, effect.machine.name)
        is_new = memory.attempts == 1 and watched is not None and watched.launch is None
        found = await our_machine(context, effect.machine, to_write=is_new)
        view = found.view
        if view.launch and view.launch != memory.launch.recorded:
            memory.launch.recorded = view.launch
            _begin_doubt(context, memory, "InDoubt")
        if view.named_instance:
            raise Declined(f"it has the instance {view.named_instance}")
        if view.launch is None:
            plan = (
                memory.launch.recorded if memory.launch.in_doubt and memory.launch.recorded else effect.plan
            )
            reason = _reason_against(view, plan) or fallback.before_sending(context, view, plan)
            if reason and not memory.launch.in_doubt:
                raise Declined(reason)
            native = MACHINE_FINALIZER if view.api == "MachineAPI" else CAPI_MACHINE_FINALIZER
            finalizers = view.finalizers if view.deleted else {*view.finalizers, native}
            annotations = {LAUNCH_ANNOTATION: msgspec.json.encode(plan).decode()}
            changes = {"metadata": {"annotations": annotations, "finalizers": sorted(finalizers)}}
            before, memory.launch.recorded = (
                memory.launch.recorded,
                plan,
            )  # the write may land without an answer
            try:
                await context.cluster.patch(found.kind, found.raw, changes)
            except ApiError as error:
                if error.status == 409:  # the newer version may hold another's plan
                    memory.launch.recorded = before
                raise
    assert memory.launch.recorded is not None
    return view, memory.launch.recorded


async def _give_up(context: Context, effect: Launch, memory: Memory, why: Declined | Refused) -> NoReturn:
    if memory.launch.in_doubt:
        _note(context, memory, "Refused")
    await _withdraw_plan(context, effect)
    raise why


async def _withdraw_plan(context: Context, effect: Launch) -> None:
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
    if view.host and view.host.spec_hash != plan.spec_hash:
        return "the dedicated host of an earlier plan must be released first"
    return ""


def _planned_spec(context: Context, view: MachineView, plan: LaunchPlan, memory: Memory) -> AwsSpec | None:
    """What the plan was made from. After an edit only the log has that; the plan's hash vouches for it."""
    entity = context.cluster.fleet.entity(memory.entity)
    resolved = entity.last_outcome(Resolve) if entity else None
    logged = resolved.effect.spec if resolved and isinstance(resolved.effect, Resolve) else None
    return next((each for each in (view.aws, logged) if each and spec_hash(each) == plan.spec_hash), None)


async def _search(context: Context, effect: Launch, plan: LaunchPlan, progress: LaunchProgress) -> str:
    found = await context.lookups.with_token(effect.access, plan.token)
    if progress.unseen_since is None or ec2_seems_blind(context.cluster.fleet):
        progress.unseen_since = time.monotonic()
    return found[0].id if found else ""


def _is_long_unseen(progress: LaunchProgress) -> bool:
    since = progress.unseen_since
    return since is not None and time.monotonic() - since >= CONSISTENCY_WINDOW.total_seconds()


async def _user_data(context: Context, namespace: str, spec: AwsSpec) -> bytes:
    try:
        return await user_data(context, namespace, spec.user_data_secret) if spec.user_data_secret else b""
    except SecretError as error:
        raise NotYet(error.code, str(error), 10) from None
