"""The `launch` chart as logs of format 2 have it, so that `replay --verify` can decide those again.

It requests nothing, since a handler then took every step, and logged only what the steps came to.
"""

from statecharts.charts import launch
from statecharts.charts.chart import Chart, detour, forward, when
from statecharts.charts.launch_actions import Path
from statecharts.policies.launch_scope import LaunchScope


@when("the plan is on the Machine")
def plan_is_recorded(s: LaunchScope) -> bool:
    return s.view.launch is not None and s.outcome in ("", "Refused")


@when("EC2 may have launched it without answering")
def launch_may_have_happened(s: LaunchScope) -> bool:
    return s.outcome == "InDoubt"


@when("repeating the request cannot tell whether it launched")
def resending_is_of_no_use(s: LaunchScope) -> bool:
    return s.outcome == "Searching"


@when("EC2 has certainly launched nothing")
def nothing_was_launched(s: LaunchScope) -> bool:
    return s.outcome == "Refused" and s.view.launch is None


LAUNCH_OF_FORMAT_2: Chart[Path, LaunchScope] = Chart(
    "launch",
    launch.states(),
    [
        forward(["Launch"], "Launch.Idle", launch.launch_is_settled),
        forward(["Launch.Idle"], "Launch.Recording", launch.launch_is_requested),
        forward(["Launch.Recording", "Launch.Refused"], "Launch.Sending", plan_is_recorded),
        detour(["Launch"], "Launch.InDoubt", launch_may_have_happened),
        detour(["Launch"], "Launch.Searching", resending_is_of_no_use),
        detour(["Launch"], "Launch.Refused", nothing_was_launched),
    ],
)
