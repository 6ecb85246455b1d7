"""A Machine's drain, step by step. `next_step` takes the first of these that applies.

    Cordon           The Node is not cordoned. The drain begins, or begins again.
    Evict            The next batch has pods to evict. The API server may refuse; no pod is ever deleted.
    AwaitCompletion  It has pods that ask to be left until they complete.
    AwaitStop        Its pods are Terminating.
    AwaitVolumes     No pod is left or the timeout is up, and the Cluster API waits for volumes to detach.
    Finish           Likewise, with no volumes to wait for.

Like the stock drain, it removes the pods that a sweep has found, and is done when those have gone. So a pod
that tolerates the cordon may come back, and is no reason to go on.

    First            At the start.
    Periodic         While evictions are refused, after pauses that double, since operators must get their
                     work done on a cordoned Node.
    Last             Once, when the pods of a drain that was held up have gone.

The handler calls this with fresh reads. Whenever its step changes it logs what it passed in, and the core
takes the same step from that record, which is how `replay --verify` decides a drain again.
"""

from datetime import datetime, timedelta

from msgspec.structs import replace

from statecharts.model.drain_surveys import DrainProgress, DrainStep, DrainSurvey, StepName, Sweep
from statecharts.policies.drain_plan import Verdict, next_batch, plan_drain

FIRST_PAUSE, LONGEST_PAUSE = 5, 1000  # in seconds: the stock drain's, between its attempts
STEPS: dict[StepName, tuple[Verdict, ...]] = {
    "Evict": ("Evict", "Refused"),  # the API server has the last word
    "AwaitCompletion": ("WaitToComplete",),
    "AwaitStop": ("WaitToStop",),
}


def next_step(progress: DrainProgress, survey: DrainSurvey) -> DrainStep:
    if not survey.is_cordoned:
        return DrainStep("Cordon", DrainProgress())
    present = {planned.pod.uid: planned for planned in plan_drain(survey) if planned.verdict != "Ignore"}
    progress = replace(progress, pods=tuple(uid for uid in progress.pods if uid in present))
    if sweep := _sweep_due(progress, survey.time):
        progress = replace(progress, pods=tuple(present), sweeps=progress.sweeps + 1, swept=survey.time)
    last_sweep = "Made" if sweep == "Last" else progress.last_sweep
    progress = replace(progress, last_sweep=last_sweep, was_refused=False)

    batch = [] if survey.has_timed_out else next_batch([present[uid] for uid in progress.pods])
    if any(planned.verdict == "WaitToComplete" for planned in batch):
        progress = _held_up(progress)
    for name, verdicts in STEPS.items():
        if pods := tuple(planned.pod.uid for planned in batch if planned.verdict in verdicts):
            return DrainStep(name, progress, pods, sweep)
    if survey.drainer == "ClusterAPI" and not survey.skips_volume_wait and not survey.is_unreachable:
        return DrainStep("AwaitVolumes", progress, progress.pods, sweep)
    return DrainStep("Finish", progress, progress.pods, sweep)


def _sweep_due(progress: DrainProgress, now: datetime) -> Sweep:
    if progress.swept is None:
        return "First"
    if progress.last_sweep == "Owed" and not progress.pods:
        return "Last"
    pause = timedelta(seconds=min(FIRST_PAUSE * 2 ** min(progress.sweeps - 1, 10), LONGEST_PAUSE))
    # A clock that was set back must not lengthen the pause.
    if progress.was_refused and abs(now - progress.swept) >= pause:
        return "Periodic"
    return ""


def after_refusal(progress: DrainProgress) -> DrainProgress:
    """The API server has refused one of the step's evictions."""
    return replace(_held_up(progress), was_refused=True)


def _held_up(progress: DrainProgress) -> DrainProgress:
    return progress if progress.last_sweep == "Made" else replace(progress, last_sweep="Owed")
