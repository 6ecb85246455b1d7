"""The step that each state of the `launch` chart requests. The table is at the end."""

from datetime import timedelta
from functools import partial
from typing import Literal

from statecharts.charts.chart import Action
from statecharts.model.effects import RecordPlan, SearchInstance, SendLaunch, WithdrawPlan
from statecharts.model.states import LaunchState
from statecharts.policies import fallback
from statecharts.policies.launch_scope import LaunchScope

Path = LaunchState | Literal["Launch"]


def record_plan(s: LaunchScope) -> RecordPlan:
    return s.step(RecordPlan, attempt=s.progress.attempts + 1)


def send(s: LaunchScope) -> SendLaunch:
    return s.step(SendLaunch)


def send_again(s: LaunchScope) -> SendLaunch:
    return s.step(SendLaunch, is_repeat=True, is_last=bool(s.objection))


def search(s: LaunchScope) -> SearchInstance | None:
    if s.fleet.now < s.next_try:
        return None
    return s.step(
        SearchInstance,
        attempt=s.progress.attempts + 1,
        only_searches=s.machine.launch_state == "Launch.Searching" or not s.can_repeat_request,
        last_error=s.progress.error.message,
    )


def withdraw_plan(s: LaunchScope) -> WithdrawPlan:
    """It also says what follows. After a decline, the Machine gets a new plan with a new token."""
    if s.outcome == "Refused" and not s.objection:
        return _after_refusal(s)
    progress = s.progress
    if s.outcome == "Refused":
        reason = "EC2 launched nothing, and the Machine no longer wants that launch"
    elif s.outcome == "Unwanted":
        reason = progress.error.message
    elif s.outcome == "TokenTaken":
        reason = "the request has changed since it was refused"
    elif _token_may_have_launched(s) and not s.objection:  # so a second token could mean a second instance
        failure = f"{progress.error.message}; EC2 shows no instance under that token"
        return s.step(WithdrawPlan, then="Fail", code="IdempotentParameterMismatch", message=failure)
    else:
        reason = s.objection or "EC2 shows no instance under its token"
    return s.step(WithdrawPlan, then="Decline", message=reason)


def _token_may_have_launched(s: LaunchScope) -> bool:
    """EC2 said that the token was taken, after this very plan may have been sent."""
    progress = s.progress
    return progress.token_is_taken and s.plan != progress.rejected_plan and not progress.met_no_capacity


def _after_refusal(s: LaunchScope) -> WithdrawPlan:
    error, now = s.progress.error, s.fleet.now
    refused_type = fallback.type_to_pass_over(s.fleet, s.view, s.plan, error)
    withdraw = partial(s.step, WithdrawPlan, code=error.code, refused_type=refused_type)
    if refused_type and fallback.has_another_type(s.fleet, s.view, refused_type):
        reason = f"EC2 refuses {refused_type} ({error.code}), so another type is tried"
        return withdraw(then="Decline", message=reason)
    if error.lacks_room_for:
        return withdraw(then="Retry", message=error.message)
    if now < (s.progress.refused_since or now) + timedelta(seconds=error.lag):
        message = f"{error.message}; trying again, in case AWS has yet to learn of it"
        return withdraw(then="Retry", message=message)
    return withdraw(then="Fail", message=error.message)


ACTIONS: dict[Path, tuple[Action[LaunchScope], ...]] = {
    "Launch.Recording": (record_plan,),
    "Launch.Sending": (send,),
    "Launch.InDoubt": (search,),
    "Launch.Resending": (send_again,),
    "Launch.Searching": (search,),
    "Launch.Withdrawing": (withdraw_plan,),
}
