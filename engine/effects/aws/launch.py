"""The steps of a launch. The chart in `statecharts/charts/launch.py` decides which one comes next.

Each handler reads the Machine afresh, makes its call, and raises `StepEnded` to tell the chart what happened.
To return, or to raise `Declined` or `Refused`, ends the whole launch. Any other error repeats the step.
"""

from typing import NoReturn

import msgspec

from engine import clock
from engine.apis.kinds import MACHINES
from engine.clients.aws import NO_ROOM_FOR_ANY_TYPE, AwsError
from engine.clients.kube import ApiError, Raw
from engine.clients.secrets import SecretError
from engine.cluster.pairs import Pair, watched_machine
from engine.effects.aws.dedicated_hosts import host_for
from engine.effects.aws.run_request import run_request
from engine.effects.context import Context, Declined, Done, NotYet, Refused, StepEnded, handles
from engine.effects.preconditions import locked_machine, our_machine
from engine.effects.user_data import user_data
from engine.effects.writes import annotate
from projections.wording import sentence
from statecharts.model.aws import LaunchError, LaunchPlan
from statecharts.model.effects import LaunchStep, RecordPlan, SearchInstance, SendLaunch, WithdrawPlan
from statecharts.model.names import CAPI_MACHINE_FINALIZER, LAUNCH_ANNOTATION, MACHINE_FINALIZER
from statecharts.model.records import TypeRefused
from statecharts.model.views import MachineView
from statecharts.policies import fallback
from statecharts.policies.launch_scope import objection_to, planned_spec
from statecharts.policies.tags import instance_tags

TOKEN_IS_TAKEN = ("IdempotentParameterMismatch", "IdempotentInstanceTerminated")


@handles(RecordPlan)
async def record_plan(context: Context, step: RecordPlan) -> NoReturn:
    memory = context.memory
    async with context.cluster.editing(MACHINES, step.machine.name):
        watched = watched_machine(context.cluster, step.machine.name)
        is_new = memory.attempts == 1 and watched is not None and watched.launch is None
        found = await our_machine(context, step.machine, to_write=is_new)
        view, wrote_before = found.view, memory.may_have_written
        _confirm_no_instance(view)
        _confirm_no_other_plan(view, step.plan if wrote_before else None)
        if view.launch is None:
            fleet, plan = context.cluster.fleet, step.plan
            if reason := objection_to(plan, view) or fallback.objection_to(plan, view, fleet, clock.now()):
                raise Declined(reason)
            memory.may_have_written = True  # the write may land without an answer
            try:
                await _write_plan(context, found, plan)
            except ApiError as error:
                if error.status == 409:  # the newer version may hold another's plan
                    memory.may_have_written = wrote_before
                raise
    raise StepEnded("Recorded")


@handles(SendLaunch)
async def send_launch(context: Context, step: SendLaunch) -> Done:
    try:
        params = await _prepare_request(context, step)
    except (Declined, StepEnded):
        raise
    except Exception as error:
        _not_accepted(step, error)
    try:
        answer = await context.aws.call(step.access, "ec2", "run_instances", **params)
        instance = context.lookups.saw(answer["Instances"][0] | {"ClientToken": step.plan.token}, step.access)
    except AwsError as error:
        if error.may_have_acted:
            raise StepEnded("Unanswered", shown=error, error=_as_logged(error)) from None
        _not_accepted(step, error)
    except Exception as error:
        raise StepEnded("Unanswered", shown=error) from None
    return Done(f"Launched instance {instance.id}")


@handles(SearchInstance)
async def search_instance(context: Context, step: SearchInstance) -> Done:
    await _machine_with_plan(context, step, is_in_doubt=True)
    if found := await context.lookups.with_token(step.access, step.plan.token):
        return Done(f"Found instance {found[0].id}, launched by an earlier attempt")
    waiting = NotYet("LaunchInDoubt", _searching(step.last_error))
    raise StepEnded("NotFound", shown=waiting if step.only_searches else None)


@handles(WithdrawPlan)
async def withdraw_plan(context: Context, step: WithdrawPlan) -> NoReturn:
    async with locked_machine(context, step.machine) as found:
        _confirm_no_other_plan(found.view, step.plan)
        await annotate(context, found, {LAUNCH_ANNOTATION: None})
    if step.refused_type:
        context.report(TypeRefused(entity=context.memory.entity, instance_type=step.refused_type))
    if step.then == "Decline":
        raise Declined(step.message)
    if step.then == "Fail":
        raise Refused(step.code, step.message)
    raise StepEnded("Withdrawn", shown=NotYet(step.code, step.message))


async def _prepare_request(context: Context, step: SendLaunch) -> Raw:
    view = await _machine_with_plan(context, step, step.is_repeat)
    if not step.is_repeat and (reason := objection_to(step.plan, view)):
        raise StepEnded("Unwanted", error=LaunchError(message=reason))
    spec = planned_spec(step.plan, view, context.cluster.fleet.machines.get(context.memory.entity))
    if spec is None:
        raise StepEnded("NotSent")
    try:
        secret = spec.user_data_secret
        data = await user_data(context, view.namespace, secret) if secret else b""
    except SecretError as error:
        raise NotYet(error.code, str(error), 10) from None
    planned = msgspec.structs.replace(view, aws=spec)
    host_id = await host_for(context, step, planned)
    infrastructure = context.cluster.infrastructure
    family = infrastructure.ip_family if infrastructure else ""
    return run_request(spec, step.plan, instance_tags(planned, infrastructure), data, family, host_id)


def _not_accepted(step: SendLaunch, error: Exception) -> NoReturn:
    """Says what an error means, given that this very attempt has launched nothing."""
    if isinstance(error, AwsError) and error.code in TOKEN_IS_TAKEN:
        raise StepEnded("TokenTaken", error=_as_logged(error))
    if isinstance(error, AwsError) and (error.lacks_capacity or error.is_terminal):
        waiting = NotYet(error.code, _searching(str(error)))
        raise StepEnded("Refused", shown=waiting if step.is_repeat else None, error=_as_logged(error))
    if step.is_repeat:  # the searches must go on meanwhile
        raise StepEnded("NotSent", shown=error)
    raise error


def _as_logged(error: AwsError) -> LaunchError:
    if not error.lacks_capacity:
        return LaunchError(error.code, str(error), lag=error.lag)
    lacks_any = error.code in NO_ROOM_FOR_ANY_TYPE
    return LaunchError(error.code, str(error), "AnyType" if lacks_any else "ThisType")


def _searching(error: str) -> str:
    looking = "an earlier attempt may have launched an instance, so EC2 is searched for five minutes"
    return f"{error}; {looking}" if error else sentence(looking)


async def _machine_with_plan(context: Context, step: LaunchStep, is_in_doubt: bool) -> MachineView:
    """If somebody has taken the plan off, this puts it back."""
    async with locked_machine(context, step.machine) as found:
        _confirm_no_instance(found.view)
        _confirm_no_other_plan(found.view, step.plan)
        if found.view.launch is None:
            if not is_in_doubt and (reason := objection_to(step.plan, found.view)):
                raise Declined(reason)
            await _write_plan(context, found, step.plan)
    return found.view


def _confirm_no_instance(view: MachineView) -> None:
    if view.named_instance:
        raise Declined(f"it has the instance {view.named_instance}")


def _confirm_no_other_plan(view: MachineView, ours: LaunchPlan | None) -> None:
    if view.launch and view.launch != ours:
        raise StepEnded("PlanFound", plan=view.launch)


async def _write_plan(context: Context, found: Pair[MachineView], plan: LaunchPlan) -> None:
    view = found.view
    native = MACHINE_FINALIZER if view.api == "MachineAPI" else CAPI_MACHINE_FINALIZER
    finalizers = view.finalizers if view.deleted else {*view.finalizers, native}
    annotations = {LAUNCH_ANNOTATION: msgspec.json.encode(plan).decode()}
    changes = {"metadata": {"annotations": annotations, "finalizers": sorted(finalizers)}}
    await context.cluster.patch(found.kind, found.raw, changes)
