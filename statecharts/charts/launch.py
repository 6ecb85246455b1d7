"""The steps of a launch: a region of the `machine` chart that runs beside a Machine's own state.

A Machine is in `Provisioning.Launching` meanwhile or, if it was deleted, in `Deleting.Terminating`. The
handler in `engine/effects/aws/launch.py` takes the steps, and reports what EC2's answers mean.
"""

from typing import Literal

from statecharts.charts.chart import Chart, Edge, State, detour, forward, when
from statecharts.model.effects import Launch
from statecharts.model.states import LaunchOutcome, LaunchState
from statecharts.policies.machine_scope import MachineScope

Path = LaunchState | Literal["Launch"]


def states() -> list[State[Path]]:
    return [
        State("Launch.Idle"),
        State("Launch.Recording", "its launch plan to be written on the Machine"),
        State("Launch.Sending", "EC2 to answer RunInstances"),
        State("Launch.Refused", "the next try, since EC2 launched nothing"),
        State("Launch.InDoubt", "EC2 to show the instance, or to answer the same request again"),
        State("Launch.Searching", "EC2 to show the instance, or none for five minutes"),
    ]


def edges() -> list[Edge[Path, MachineScope]]:
    return [
        forward(["Launch"], "Launch.Idle", launch_is_settled),
        forward(["Launch.Idle"], "Launch.Recording", launch_is_requested),
        forward(["Launch.Recording", "Launch.Refused"], "Launch.Sending", plan_is_recorded),
        detour(["Launch"], "Launch.InDoubt", launch_may_have_happened),
        detour(["Launch"], "Launch.Searching", resending_is_of_no_use),
        detour(["Launch"], "Launch.Refused", nothing_was_launched),
    ]


@when("a launch is requested")
def launch_is_requested(s: MachineScope) -> bool:
    request = s.machine.request_for(Launch)
    return request is not None and not request.withheld


@when("the launch has ended")
def launch_is_settled(s: MachineScope) -> bool:
    return not launch_is_requested(s)


@when("the plan is on the Machine")
def plan_is_recorded(s: MachineScope) -> bool:
    return s.view.launch is not None and _outcome(s) in ("", "Refused")


@when("EC2 may have launched it without answering")
def launch_may_have_happened(s: MachineScope) -> bool:
    return _outcome(s) == "InDoubt"


@when("repeating the request cannot tell whether it launched")
def resending_is_of_no_use(s: MachineScope) -> bool:
    return _outcome(s) == "Searching"


@when("EC2 has certainly launched nothing")
def nothing_was_launched(s: MachineScope) -> bool:
    return _outcome(s) == "Refused" and s.view.launch is None


def _outcome(s: MachineScope) -> LaunchOutcome:
    request = s.machine.request_for(Launch)
    return request.outcome if request else ""


LAUNCH = Chart("launch", states(), edges())
