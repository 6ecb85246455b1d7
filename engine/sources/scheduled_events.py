"""Asks EC2 which instances it is going to retire or stop."""

from collections.abc import Callable

from engine.apis.meta import utc
from engine.clients.aws import Aws, AwsError
from engine.clients.kube import ApiError
from engine.errors import UserError
from statecharts.model.aws import Access
from statecharts.model.records import Fact, ScheduledEventsSeen, SourceChanged, SourceState
from statecharts.model.rollouts import ScheduledEvent
from statecharts.state.fleet import Fleet

KIND = "ScheduledEvent"
CODES = ("instance-retirement", "instance-stop")
OVER = ("[Completed]", "[Canceled]")  # EC2 lists such an event for a week more, with this before its text


async def poll(aws: Aws, access: Access, scope: str, fleet: Fleet, report: Callable[[Fact], None]) -> bool:
    """Whether EC2 answered. A refusal counts as an answer, since the stock IAM policy lacks this action."""
    filters = [{"Name": "event.code", "Values": list(CODES)}]
    try:
        statuses = await aws.paged(access, "describe_instance_status", "InstanceStatuses", Filters=filters)
    except (AwsError, ApiError, UserError) as error:
        is_refused = isinstance(error, AwsError) and (error.denies_access or error.is_terminal)
        state: SourceState = "unavailable" if is_refused else "lost"
        report(SourceChanged(kind=KIND, scope=scope, state=state, reason=str(error)))
        return is_refused
    events = {
        status["InstanceId"]: ScheduledEvent(event["Code"], utc(event["NotBefore"]))
        for status in statuses
        if fleet.machines.claims(status["InstanceId"], "")
        for event in status.get("Events") or ()
        if event.get("Code") in CODES and event.get("NotBefore")
        if not event.get("Description", "").startswith(OVER)
    }
    report(ScheduledEventsSeen(scope=scope, events=events))
    report(SourceChanged(kind=KIND, scope=scope, state="complete"))
    return True
