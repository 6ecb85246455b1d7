"""The steps of one swap, in which a replacement takes the place of an old Machine.

A swap that goes well passes through Wanted, Launching, Swapping, Marked, Joined and Draining. Its step is not
stored, but read from the objects at each decision: it is the first row of its table whose guard holds. So a
swap carries on wherever it was cut short, and a handler finds the step again on fresh reads before it acts.

Each step names the effects that it asks for. The state of the set's `rollout` chart says which of them may be
requested just now (see `rollout_actions.py`), and that chart also waits for the pods after the drain.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from statecharts.model import effects
from statecharts.model.pairing import may_act_on
from statecharts.policies.cached import cached_property
from statecharts.policies.rollouts.groups import Pair
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.policies.rollouts.scope import RolloutScope

StepName = Literal[
    "Wanted", "Held", "Spare", "Reserved", "Failed", "Stalled", "Late", "Launching", "Available", "Queued",
    "Swapping", "Marked", "Joining", "Joined", "Draining", "DueAgain", "Abandoned",
]  # fmt: skip


class Step(NamedTuple):
    name: StepName
    holds: Callable[[RolloutScope, "Swap"], bool]
    asks_for: tuple[type[effects.Effect], ...] = ()


@dataclass
class Swap:
    """It has both Machines only from when the new one can take the old one's pods until it is let in."""

    new: RolloutMachine | None = None
    old: RolloutMachine | None = None
    ahead: "Swap | None" = None  # the one whose old Machine goes just before
    step: StepName = "Wanted"
    asks_for: tuple[type[effects.Effect], ...] = ()


def is_needless_but_held(rollout: RolloutScope, swap: Swap) -> bool:
    return swap.new in rollout.needless and bool(swap.new.hold)


def has_failed_for_good(rollout: RolloutScope, swap: Swap) -> bool:
    return swap.new in rollout.stalled and swap.new.is_dead


def has_missed_its_window(rollout: RolloutScope, swap: Swap) -> bool:
    """A swap is finished after its window too, unless it has had to wait."""
    return swap.new is not None and not rollout.window_is_open and rollout.fleet.now >= swap.new.late_from


def set_is_not_ready_for_it(rollout: RolloutScope, swap: Swap) -> bool:
    """Only a set that has its size removes exactly the marked Machines. No swap overtakes a late one."""
    is_behind_a_late_one = swap.ahead is not None and swap.ahead.step in ("Late", "Available")
    return rollout.size != rollout.view.replicas or is_behind_a_late_one


def it_is_not_its_turn(rollout: RolloutScope, swap: Swap) -> bool:
    """A Machine with workloads goes alone, whatever the surge. Those without go together."""
    assert swap.old
    if swap.ahead is None or swap.ahead.old is None:
        return not (rollout.may_proceed and rollout.may_drain(swap.old))
    if rollout.settings.drain or swap.ahead.old.drains_alone or swap.old.drains_alone:
        return True
    return swap.ahead.step not in ("Swapping", "Marked")


OUTSIDE_THE_SET = [
    Step("Wanted", lambda _, swap: swap.new is None, (effects.CreateReplacements,)),
    # A replacement leaves the usual way at one of these.
    Step("Held", is_needless_but_held, (effects.InspectPods,)),
    Step("Spare", lambda rollout, swap: swap.new in rollout.needless, (effects.DeleteReplacements,)),
    Step("Reserved", lambda rollout, swap: swap.new not in rollout.replacements),
    Step("Failed", has_failed_for_good, (effects.CreateReplacementInfra, effects.RecordFailure)),
    Step("Stalled", lambda rollout, swap: swap.new in rollout.stalled, (effects.CreateReplacementInfra,)),
    Step("Late", has_missed_its_window),
    # The usual way.
    Step("Launching", lambda _, swap: swap.old is None, (effects.CreateReplacementInfra,)),
    Step("Available", set_is_not_ready_for_it),
    Step("Queued", it_is_not_its_turn),
    Step("Swapping", lambda rollout, swap: swap.old not in rollout.members.marked, (effects.SwapMachines,)),
    Step("Marked", lambda *_: True, (effects.SwapMachines,)),
]
AFTER_THE_MARK = [
    Step("Joining", lambda rollout, swap: swap.new in rollout.joining),
    # The set has one too many, so its controller now deletes the marked Machine.
    Step("Joined", lambda rollout, swap: swap.old in rollout.swapped_out),
    Step("Draining", lambda rollout, swap: swap.old in rollout.leaving),
    Step("DueAgain", lambda rollout, swap: swap.new in rollout.due_again, (effects.RecordFailure,)),
    # The swap was cut short, or the set grew meanwhile. It would remove this Machine in place of another.
    Step("Abandoned", lambda *_: True, (effects.UnmarkMachines,)),
]


class Rollout(RolloutScope):
    """A set with each of its swaps at its step. The `rollout` chart and the handlers read this."""

    @cached_property
    def swaps(self) -> list[Swap]:
        old_of, swaps = dict(self.matches), list[Swap]()
        for new in dict.fromkeys([*old_of, *self.replacements, *self.outside]):
            ahead = swaps[-1] if swaps else None
            swaps.append(self._placed(OUTSIDE_THE_SET, Swap(new, old_of.get(new), ahead)))
        swapping = [swap.old for swap in swaps if swap.step == "Marked"]
        swaps += (self._placed(OUTSIDE_THE_SET, Swap(old=old)) for old in self.to_replace)
        for new in (*self.joining, *self.due_again):
            swaps.append(self._placed(AFTER_THE_MARK, Swap(new=new)))
        for old in (*self.members.marked, *self.leaving):
            if old not in swapping:
                swaps.append(self._placed(AFTER_THE_MARK, Swap(old=old)))
        return swaps

    def _placed(self, table: list[Step], swap: Swap) -> Swap:
        swap.step, _, swap.asks_for = next(step for step in table if step.holds(self, swap))
        return swap

    def count_at(self, *steps: StepName) -> int:
        return len([swap for swap in self.swaps if swap.step in steps])

    def new_asking_for(self, effect: type[effects.Effect]) -> list[RolloutMachine]:
        return [swap.new for swap in self.swaps if swap.new and effect in swap.asks_for]

    def old_asking_for(self, effect: type[effects.Effect]) -> list[RolloutMachine]:
        return [swap.old for swap in self.swaps if swap.old and effect in swap.asks_for]

    @property
    def to_swap(self) -> list[Pair]:
        asking = (swap for swap in self.swaps if effects.SwapMachines in swap.asks_for)
        return [(swap.new, swap.old) for swap in asking if swap.new and swap.old]

    @cached_property
    def to_delete(self) -> list[RolloutMachine]:
        """Pods may have landed on a spare replacement, which then waits its turn as an old Machine does."""
        is_known = self.machines_are_known if self.settings.is_aborted else not self.missing_source
        spares = self.new_asking_for(effects.DeleteReplacements) if is_known else []
        empty = [new for new in spares if not new.drains_alone]
        return empty or [new for new in spares if self.may_drain(new)][:1]

    @property
    def to_give_up(self) -> RolloutMachine | None:
        """The new Machine whose failure is to be noted. A member is annotated too, unless it is paused."""
        if self.missing_source:
            return None
        failed = self.new_asking_for(effects.RecordFailure)
        return next((new for new in failed if new in self.outside or may_act_on(new.view)), None)
