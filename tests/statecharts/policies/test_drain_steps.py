"""The steps and sweeps of a drain, one attempt after another."""

from datetime import UTC, datetime, timedelta

import pytest

from statecharts.model.drain_surveys import DrainBehavior, DrainProgress, DrainSurvey, SurveyedPod
from statecharts.policies.drain_steps import after_refusal, next_step

START = datetime(2025, 1, 1, tzinfo=UTC)
JOB = SurveyedPod("job", by_label=DrainBehavior("WaitCompleted"))


class Attempts:
    def __init__(self, drainer="MachineAPI"):
        self.drainer, self.progress = drainer, DrainProgress()

    def at(self, second, *pods, is_refused=False, is_cordoned=True, **how):
        """Gives the step, its sweep and its pods."""
        pods = tuple(SurveyedPod(pod) if isinstance(pod, str) else pod for pod in pods)
        survey = DrainSurvey(self.drainer, START + timedelta(seconds=second), pods, is_cordoned, **how)
        step = next_step(self.progress, survey)
        self.progress = after_refusal(step.progress) if is_refused else step.progress
        return step.name, step.sweep, *step.pods


def test_a_drain_that_nothing_holds_sweeps_once():
    drain = Attempts()
    assert drain.at(0, is_cordoned=False) == ("Cordon", "")
    assert drain.at(0, "a") == ("Evict", "First", "a")
    assert drain.at(60, SurveyedPod("a", deleted=START), "new") == ("AwaitStop", "", "a")
    assert drain.at(61, "new") == ("Finish", "")


def test_while_evictions_are_refused_the_pauses_double_up_to_a_limit():
    drain = Attempts()
    sweeps = [second for second in range(4000) if drain.at(second, "a", is_refused=True)[1]]
    assert sweeps == [0, 5, 15, 35, 75, 155, 315, 635, 1275, 2275, 3275]


def test_a_clock_that_is_set_back_does_not_put_a_sweep_off():
    drain = Attempts()
    drain.at(86400, "a", is_refused=True)
    assert drain.at(0, "a", "new") == ("Evict", "Periodic", "a", "new")


@pytest.mark.parametrize("holder", ["a", JOB])
def test_a_drain_that_was_held_up_sweeps_once_more_and_only_once(holder):
    drain = Attempts("ClusterAPI")
    drain.at(0, holder, is_refused=holder != JOB)
    assert drain.at(1, "new", is_refused=True) == ("Evict", "Last", "new")
    assert drain.at(2, "newer") == ("AwaitVolumes", "")


def test_an_uncordoned_node_is_drained_from_the_start():
    drain = Attempts()
    drain.at(0, "a")
    assert drain.at(1, is_cordoned=False) == ("Cordon", "")
    assert drain.at(1, "new") == ("Evict", "First", "new")


def test_a_later_order_waits_for_its_turn_and_the_timeout_ends_every_wait():
    drain, late = Attempts("ClusterAPI"), SurveyedPod("late", by_rule=DrainBehavior(order=1))
    assert drain.at(0, JOB, late) == ("AwaitCompletion", "First", "job")
    assert drain.at(1, late) == ("Evict", "", "late")
    assert drain.at(2, late, has_timed_out=True) == ("AwaitVolumes", "", "late")


@pytest.mark.parametrize("how", ["skips_volume_wait", "is_unreachable"])
def test_volumes_are_not_always_waited_for(how):
    assert Attempts("ClusterAPI").at(0)[0] == "AwaitVolumes"
    assert Attempts("ClusterAPI").at(0, **{how: True})[0] == "Finish"
