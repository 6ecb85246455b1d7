"""The part of the fold that keeps what the steps of a launch have come to. The `launch` chart reads it."""

from statecharts.model.effects import Launch, LaunchStep, SendLaunch
from statecharts.model.records import LaunchAttempted
from statecharts.state.entities import Entity, LaunchProgress
from statecharts.state.fleet import Fleet

# The most seconds that count between two searches, so that no outage or jump of the clock ends a doubt.
LONGEST_GAP = 60
WITHOUT_A_PLAN = ("Launch.Idle", "Launch.Recording", "Launch.Refused")


def begin_step(entity: Entity, step: LaunchStep) -> None:
    if request := entity.request_for(Launch):
        request.outcome = ""
        request.progress = request.progress or LaunchProgress()
        request.progress.attempts = step.attempt
        if isinstance(step, SendLaunch):
            request.progress.sent = step


def end_step(entity: Entity, record: LaunchAttempted) -> None:
    request = entity.request_for(Launch)
    if request is None or request.seq != record.cause:
        return
    request.outcome = record.outcome
    entity.requests.pop(LaunchStep.stored_name(), None)
    if (progress := request.progress) is None:  # a log of format 2 has no steps
        return
    progress.reported, progress.host = record.time, record.host
    progress.plan, progress.error = record.plan, record.error or progress.error
    match record.outcome:
        case "PlanFound" | "Unanswered" | "TokenTaken":  # earlier searches say nothing about this request
            progress.searched, progress.unseen_for = None, 0
            progress.token_is_taken |= record.outcome == "TokenTaken"
            if record.outcome == "TokenTaken" and progress.sent and not progress.sent.is_repeat:
                progress.rejected_plan = record.plan
        case "NotFound":
            gap = min((record.time - (progress.searched or record.time)).total_seconds(), LONGEST_GAP)
            progress.unseen_for = 0 if record.is_doubted else progress.unseen_for + gap
            progress.searched = record.time
        case "Refused":
            progress.met_no_capacity |= bool(progress.error.lacks_room_for)
        case "Withdrawn":
            progress.plan = None
            if progress.error.lag:
                progress.refused_since = progress.refused_since or record.time


def interrupt_all(fleet: Fleet) -> None:
    """A new run keeps only what is known of the plan, even if somebody has taken it off since."""
    for machine in fleet.machines.values():
        request = machine.request_for(Launch)
        if request is None or request.withheld or not isinstance(request.effect, Launch):
            continue
        before = request.progress or LaunchProgress()
        plan = machine.view.launch or before.plan
        if machine.launch_state not in WITHOUT_A_PLAN or request.outcome in ("InDoubt", "Searching"):
            plan = plan or request.effect.plan
        request.outcome = "Interrupted"
        request.progress = LaunchProgress(plan, rejected_plan=before.rejected_plan)
        machine.requests.pop(LaunchStep.stored_name(), None)
