"""The `launch` chart, told how each step ends. It decides from the log alone."""

from datetime import timedelta
from itertools import groupby

import pytest
from msgspec.structs import replace

from projections.history.verify import first_divergence
from statecharts.model import effects as e
from statecharts.model import records as r
from statecharts.model.aws import HostAllocation, LaunchError, LaunchPlan, spec_hash
from statecharts.state import snapshot
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply
from tests.places import RECORDED
from tests.recorded.record import records_in
from tests.world import NEWER, World

NO_CAPACITY = LaunchError("InsufficientInstanceCapacity", "none", "ThisType")
WRONG = LaunchError("InvalidParameterValue", "wrong")
TAKEN = LaunchError("IdempotentParameterMismatch", "taken")


class Launching(World):
    """Machine `a` has a plan, and its launch is requested."""

    def __init__(self, format=r.FORMAT, **plan):
        super().__init__(None)
        self.run(format=format)
        self.machine("a")
        self.plan = LaunchPlan("machinelog-a", spec_hash=spec_hash(self.a.view.aws), **plan)
        self.report(r.EffectSucceeded(**self._about("a", "Resolve"), plan=self.plan))

    @property
    def a(self):
        return self.fleet.machines["a"]

    @property
    def state(self):
        return self.a.launch_state.removeprefix("Launch.")

    def next_step(self):
        for _ in range(35):
            if request := self.a.requests.get("LaunchStep"):
                return request.effect
            self.wait(1)
        raise AssertionError(f"nothing is requested in {self.state}")

    def end(self, type, outcome, error=None, **more):
        step = self.next_step()
        assert isinstance(step, type)
        more = {"plan": step.plan, "cause": self.a.requests["Launch"].seq} | more
        self.report(r.LaunchAttempted(entity="a", outcome=outcome, error=error, **more))

    def send(self, outcome, error=None):
        self.end(e.RecordPlan, "Recorded")
        self.end(e.SendLaunch, outcome, error)

    def seconds_of_doubt(self, answer="Refused", error=None, most=400):
        """Until the plan is withdrawn, if every search finds nothing and every repeat gets this answer."""
        began = self.now
        while self.state != "Withdrawing" and (self.now - began).total_seconds() < most:
            if isinstance(self.next_step(), e.SendLaunch):
                self.end(e.SendLaunch, answer, error)
            else:
                self.end(e.SearchInstance, "NotFound")
        assert first_divergence(self.records) is None
        return (self.now - began).total_seconds()

    def repeats(self):
        sent = (record.effect for record in self.records if isinstance(record, r.Requested))
        return sum(isinstance(step, e.SendLaunch) and step.is_repeat for step in sent)


@pytest.mark.parametrize(
    ("error", "then"), [(NO_CAPACITY, "Retry"), (WRONG, "Fail"), (replace(WRONG, lag=180), "Retry")]
)
def test_a_refusal_withdraws_the_plan_at_once(error, then):
    world = Launching()
    world.send("Refused", error)
    assert (world.state, world.next_step().then, world.next_step().code) == ("Withdrawing", then, error.code)


def test_a_refusal_that_a_new_resource_may_explain_is_tried_again_for_as_long_as_that_takes():
    world = Launching()
    began = world.now
    world.send("Refused", replace(WRONG, lag=60))
    while world.next_step().then == "Retry":
        world.end(e.WithdrawPlan, "Withdrawn")
        world.send("Refused", replace(WRONG, lag=60))
    assert world.next_step().then == "Fail" and 60 <= (world.now - began).total_seconds() < 70


def test_a_refusal_ends_no_doubt_before_five_minutes_of_searches():
    world = Launching()
    world.send("Unanswered")
    assert 300 <= world.seconds_of_doubt(error=WRONG) < 340 and world.next_step().then == "Fail"


@pytest.mark.parametrize("answer", ["Unanswered", "NotSent"])
def test_without_a_refusal_a_wanted_launch_stays_in_doubt(answer):
    world = Launching()
    world.send("Unanswered")
    assert world.seconds_of_doubt(answer) >= 400


@pytest.mark.parametrize("change", [{"deleted": "now"}, {"aws": NEWER}])
@pytest.mark.parametrize("answer", ["Unanswered", "Refused", "NotSent"])
def test_an_unwanted_launch_is_repeated_once_and_then_only_searched_for(change, answer):
    world = Launching()
    world.send("Unanswered")
    world.machine("a", **change)
    assert 300 <= world.seconds_of_doubt(answer, WRONG) < 340 and world.next_step().then == "Decline"
    assert (world.repeats() == 1) == (answer != "NotSent")


def test_searches_count_neither_across_an_outage_nor_while_ec2_seems_blind():
    world = Launching()
    world.running("b", 2)
    world.send("TokenTaken", TAKEN)
    world.end(e.SearchInstance, "NotFound")
    world.now += timedelta(hours=1)
    world.wait(1)
    world.end(e.SearchInstance, "NotFound")
    assert world.state == "Searching"
    world.miss("i-2")
    assert world.seconds_of_doubt() >= 400
    world.instance("i-2")
    assert 290 <= world.seconds_of_doubt() < 320


@pytest.mark.parametrize(("before", "then"), [([], "Fail"), ([NO_CAPACITY], "Decline")])
def test_a_token_that_a_lost_request_may_have_taken_is_followed_by_no_other(before, then):
    world = Launching()
    world.send("Unanswered")
    for error in before:
        world.end(e.SearchInstance, "NotFound")
        world.end(e.SendLaunch, "Refused", error)
    assert world.seconds_of_doubt("TokenTaken", TAKEN) >= 300 and world.next_step().then == then


def test_a_token_that_a_refused_request_took_gives_way_at_once_and_any_other_after_a_search():
    world = Launching()
    world.send("Refused", NO_CAPACITY)
    world.end(e.WithdrawPlan, "Withdrawn")
    world.send("TokenTaken", TAKEN)
    assert world.seconds_of_doubt() == 0 and world.next_step().then == "Decline"
    world = Launching()
    world.send("TokenTaken", TAKEN)
    assert world.seconds_of_doubt() >= 300 and world.next_step().then == "Decline"


@pytest.mark.parametrize(("first_answer", "then"), [("TokenTaken", "Decline"), ("Unanswered", "Fail")])
def test_a_restart_does_not_forget_that_the_token_was_taken_before_the_plan_was_sent(first_answer, then):
    world = Launching()
    world.send(first_answer, TAKEN if first_answer == "TokenTaken" else None)
    world.run()
    assert world.seconds_of_doubt("TokenTaken", TAKEN) >= 300 and world.next_step().then == then


@pytest.mark.parametrize(("host_id", "state"), [("", "Withdrawing"), ("h-1", "Resending")])
def test_a_launch_that_never_had_its_host_cannot_have_happened(host_id, state):
    world = Launching(host_zone="us-east-1a")
    world.end(e.RecordPlan, "PlanFound")
    world.machine("a", deleted="now")
    world.end(e.SearchInstance, "NotFound", host=HostAllocation("t", "us-east-1", "", host_id))
    assert world.state == state


def test_a_plan_that_is_found_takes_the_place_of_the_logs():
    world, found = Launching(), LaunchPlan("machinelog-a.7")
    world.end(e.RecordPlan, "PlanFound", plan=found)
    assert (world.state, world.next_step().plan) == ("InDoubt", found)


def test_a_new_run_doubts_a_launch_only_while_its_plan_may_be_on_the_machine():
    steps = [
        (e.RecordPlan, "Recorded"),
        (e.SendLaunch, "Refused", NO_CAPACITY),
        (e.WithdrawPlan, "Withdrawn"),
    ]
    states = []
    for count in range(4):
        world = Launching()
        for step in steps[:count]:
            world.end(*step)
        world.run()
        states.append(world.state)
    assert states == ["Recording", "InDoubt", "InDoubt", "Recording"]


@pytest.mark.parametrize(
    ("outcome", "state"), [("InDoubt", "InDoubt"), ("Searching", "InDoubt"), ("Refused", "Recording")]
)
def test_a_doubt_in_a_log_of_format_2_is_inherited_though_the_plan_is_gone(outcome, state):
    world = Launching(format=2)
    world.report(r.LaunchAttempted(entity="a", cause=world.a.requests["Launch"].seq, outcome=outcome))
    assert world.state == outcome and "LaunchStep" not in world.a.requests
    world.run()
    assert (world.state, world.next_step().plan) == (state, world.plan)


@pytest.mark.parametrize("format", [1, 2])
def test_a_launch_is_taken_over_at_any_point_of_an_earlier_releases_log(format):
    old, taken_over = Fleet(), set()
    records = records_in(RECORDED.parent / f"format-{format}" / "scale.jsonl.gz")
    for _, round in groupby(records, lambda record: record.time):
        for record in round:
            apply(old, record)
        launching = [machine for machine in old.machines.values() if "Launch" in machine.requests]
        if launching:
            world = World(None)
            apply(world.fleet, snapshot.take(old))
            world.now = old.now
            world.run()
        for machine in launching:
            requests = world.fleet.machines[machine.id].requests
            launch, step = machine.requests["Launch"], requests["LaunchStep"].effect
            assert (requests["Launch"].seq, step.plan) == (launch.seq, launch.effect.plan)
            assert type(step) is (e.SearchInstance if machine.view.launch else e.RecordPlan)
            taken_over.add(type(step))
    assert len(taken_over) == 2
