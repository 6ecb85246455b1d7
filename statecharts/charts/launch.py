"""The `launch` chart: how a Machine gets its instance exactly once.

It runs beside the `machine` chart for as long as that chart's `Launch` request is open. Each state requests
one step, and is left only when a handler has reported how the step ended.

The plan goes on the Machine before anything is sent, and comes off when EC2 has certainly launched nothing.
So a plan that we find there may have been sent by a process that died, and the launch is in doubt, as it is
after an unclear answer. Doubt ends when EC2 shows the instance, or accepts the very same request, since that
gives the first instance if there is one. A refusal ends no doubt: the earlier request may still be on its
way, and meet another answer. Only searches that find nothing for five minutes do. All this holds for a
Machine that is being deleted too, whose finalizer stays meanwhile.
"""

from statecharts.charts.chart import Chart, Edge, State, detour, forward, when
from statecharts.charts.launch_actions import ACTIONS, Path
from statecharts.model.records import Transitioned
from statecharts.policies.launch_scope import LaunchScope


def states() -> list[State[Path]]:
    return [
        State("Launch.Idle"),
        State("Launch.Recording", "its launch plan to be written on the Machine"),
        State("Launch.Sending", "EC2 to answer RunInstances"),
        State("Launch.InDoubt", "EC2 to show the instance, or to answer the same request again"),
        State("Launch.Resending", "EC2 to answer the same request again"),
        State("Launch.Searching", "EC2 to show the instance, or none for five minutes"),
        State("Launch.Withdrawing", "its launch plan to be taken off the Machine"),
        State("Launch.Refused", "the next try, since EC2 launched nothing"),
    ]


def edges() -> list[Edge[Path, LaunchScope]]:
    return [
        forward(["Launch"], "Launch.Idle", launch_is_settled),
        forward(["Launch.Idle"], "Launch.Recording", launch_is_requested),
        detour(["Launch"], "Launch.InDoubt", earlier_process_may_have_sent_it),
        forward(["Launch.Recording"], "Launch.Sending", plan_is_recorded),
        detour(["Launch.Sending"], "Launch.InDoubt", launch_may_have_happened),
        detour(["Launch.Sending"], "Launch.Withdrawing", nothing_was_launched),
        detour(["Launch.Sending"], "Launch.Searching", token_is_taken),
        detour(["Launch.InDoubt"], "Launch.Withdrawing", unwanted_launch_did_not_happen),
        forward(["Launch.InDoubt"], "Launch.Resending", search_found_nothing),
        detour(["Launch.Resending"], "Launch.Withdrawing", refusal_outlasts_the_doubt),
        detour(["Launch.Resending"], "Launch.Searching", resending_is_of_no_use),
        detour(["Launch.Resending"], "Launch.InDoubt", doubt_remains),
        forward(["Launch.Searching"], "Launch.Withdrawing", launch_did_not_happen),
        forward(["Launch.Withdrawing"], "Launch.Refused", plan_is_withdrawn),
        forward(["Launch.Refused"], "Launch.Recording", next_try_is_due),
    ]


@when("a launch is requested")
def launch_is_requested(s: LaunchScope) -> bool:
    return s.launch is not None


@when("the launch has ended")
def launch_is_settled(s: LaunchScope) -> bool:
    """The Machine has an instance, or a step has ended the `Launch` request."""
    return s.launch is None


@when("an earlier process may have sent the plan")
def earlier_process_may_have_sent_it(s: LaunchScope) -> bool:
    return s.outcome == "PlanFound" or (s.outcome == "Interrupted" and s.progress.plan is not None)


@when("the plan is on the Machine")
def plan_is_recorded(s: LaunchScope) -> bool:
    return s.outcome == "Recorded"


@when("EC2 may have launched it without answering")
def launch_may_have_happened(s: LaunchScope) -> bool:
    return s.outcome == "Unanswered"


@when("EC2 has certainly launched nothing")
def nothing_was_launched(s: LaunchScope) -> bool:
    """A refused try takes the token too, which shows if the user data or the tags change before the next."""
    is_taken_by_a_refusal = s.outcome == "TokenTaken" and s.progress.attempts > 1
    return s.outcome in ("Refused", "Unwanted") or is_taken_by_a_refusal


@when("EC2 knows the token from another request")
def token_is_taken(s: LaunchScope) -> bool:
    return s.outcome == "TokenTaken"


@when("no instance can exist, and none is wanted")
def unwanted_launch_did_not_happen(s: LaunchScope) -> bool:
    return launch_did_not_happen(s) and bool(s.objection)


@when("a search finds nothing")
def search_found_nothing(s: LaunchScope) -> bool:
    return s.outcome == "NotFound" and s.can_repeat_request


@when("EC2 refuses it, and has shown no instance for five minutes")
def refusal_outlasts_the_doubt(s: LaunchScope) -> bool:
    return s.outcome == "Refused" and s.is_long_unseen


@when("repeating the request cannot tell whether it launched")
def resending_is_of_no_use(s: LaunchScope) -> bool:
    """A launch that is no longer wanted is repeated only once, since each repeat may launch it."""
    was_last = s.progress.sent is not None and s.progress.sent.is_last
    return s.outcome == "TokenTaken" or (was_last and s.outcome in ("Unanswered", "Refused"))


@when("the doubt remains")
def doubt_remains(s: LaunchScope) -> bool:
    return s.outcome in ("Unanswered", "Refused", "NotSent")


@when("no instance can exist")
def launch_did_not_happen(s: LaunchScope) -> bool:
    return s.outcome == "NotFound" and (s.is_long_unseen or (s.lacks_its_host and bool(s.objection)))


@when("the plan is off the Machine")
def plan_is_withdrawn(s: LaunchScope) -> bool:
    return s.outcome == "Withdrawn"


@when("the next try is due")
def next_try_is_due(s: LaunchScope) -> bool:
    return s.fleet.now >= s.next_try


LAUNCH = Chart("launch", states(), edges(), ACTIONS)


def deepens_doubt(step: Transitioned) -> bool:
    """Only these of its transitions are worth telling people. The others come with every try."""
    return step.dest in ("Launch.InDoubt", "Launch.Searching") and step.guard != doubt_remains.name
