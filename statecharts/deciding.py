"""`decide`: from a round of stored facts to the decisions that follow from them."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from statecharts import records as r
from statecharts.authority import AUTHORITY
from statecharts.effects import Effect, Launch
from statecharts.entities import Entity, Machine, MachineSet, Settled
from statecharts.fleet import Fleet
from statecharts.fold import apply
from statecharts.machine import MACHINE
from statecharts.policies import linking, ownership, scaling
from statecharts.policies.readiness import available_from
from statecharts.situation import Situation
from statecharts.waking import affected, sets_of

LONGEST_REST = 600


class Round:
    def __init__(self, fleet: Fleet, facts: Sequence[r.Fact]) -> None:
        self.fleet = fleet
        self.facts = facts
        self.decisions: list[r.Decision] = []
        self.woken: dict[str, int] = {}  # entity id: the last fact that concerned it

    @property
    def records(self) -> list[r.Record]:
        return [*self.facts, *self.decisions]

    def wake(self, entities: Iterable[Entity], cause: int) -> None:
        for entity in entities:
            self.woken[entity.id] = max(cause, self.woken.get(entity.id, 0))

    def record(self, entity: Entity, decision: r.Decision) -> None:
        """Applies a decision at once, so that the next one sees it."""
        fleet = self.fleet
        decision = replace(
            decision, seq=fleet.seq + 1, time=fleet.now, entity=entity.id, cause=self.woken[entity.id]
        )
        apply(fleet, decision)
        self.decisions.append(decision)


def decide(fleet: Fleet, facts: Sequence[r.Fact]) -> Round:
    """Applies the facts, and then the decisions. If those cannot be stored, the fleet must be rebuilt."""
    this = Round(fleet, facts)
    for fact in facts:
        this.wake(affected(fleet, fact), fact.seq)
        apply(fleet, fact)
        this.wake(affected(fleet, fact), fact.seq)
    if not fleet.can_decide:
        return this
    for machine in [fleet.machines[id] for id in this.woken if id in fleet.machines]:
        _decide_machine(this, machine)
        this.wake(sets_of(fleet, machine), this.woken[machine.id])
    for machine_set in [fleet.sets[id] for id in this.woken if id in fleet.sets]:
        _decide_set(this, machine_set)
    return this


def _decide_machine(this: Round, machine: Machine) -> None:
    fleet = this.fleet
    _decide_authority(this, machine)
    if not machine.instance_id and (instance := ownership.instance_to_bind(fleet, machine)):
        this.record(machine, r.InstanceBound(instance=instance))
    for _ in range(2):  # a link inherited from the status may at once give way to a better one
        if machine.faces and (node := linking.link_to_make(fleet, machine)):
            this.record(machine, r.NodeLinked(node=node))
    situation = Situation(fleet, machine)
    for source, edge in MACHINE.settle(machine.state, situation):
        this.record(machine, _transition("machine", machine, source, edge.dest, edge.guard.__name__))
    if machine.id not in fleet.machines:
        return
    state = MACHINE.states[machine.state]
    asked = [ask(situation) for ask in state.asks] if situation.is_ours else []
    wanted: list[Effect] = [effect for effect in asked if effect]
    # A launch that may have been sent is never voided or changed, only resolved.
    if (request := machine.requests.get("Launch")) and not request.withheld and not situation.instance_id:
        wanted.append(request.effect)
    times = _request(this, machine, wanted)
    if state.deadline:
        times.append(machine.since + timedelta(seconds=state.deadline))
    if machine.phase == "Provisioned":
        times.append(situation.join_due)
    _warn(this, machine)
    _set_timer(this, machine, times)


def _decide_set(this: Round, machine_set: MachineSet) -> None:
    fleet = this.fleet
    _decide_authority(this, machine_set)
    times = _request(this, machine_set, scaling.wanted_effects(fleet, machine_set))
    if machine_set.view.min_ready_seconds:
        members = scaling.members(fleet, machine_set)
        times += filter(None, (available_from(fleet, machine_set, each) for each in members))
    _warn(this, machine_set)
    _set_timer(this, machine_set, times)


def _decide_authority(this: Round, entity: Machine | MachineSet) -> None:
    for source, edge in AUTHORITY.settle(entity.authority, entity.view):
        this.record(entity, _transition("authority", entity, source, edge.dest, edge.guard.__name__))


def _transition(chart: str, entity: Entity, source: str, dest: str, guard: str) -> r.Transitioned:
    return r.Transitioned(chart=chart, name=entity.name, source=source, dest=dest, guard=guard)


def _request(this: Round, entity: Entity, wanted: list[Effect]) -> list[datetime]:
    """Makes the open requests equal the wanted effects. Gives the times when resting effects are due."""
    fleet = this.fleet
    by_key = {effect.key: effect for effect in wanted}
    for key, request in list(entity.requests.items()):
        survives_restart = isinstance(request.effect, Launch) and not request.withheld
        if by_key.get(key) != request.effect or (request.seq < fleet.run.seq and not survives_restart):
            this.record(entity, r.Voided(key=key, request=request.seq))
    times = []
    for key, effect in by_key.items():
        if key in entity.requests:
            continue
        rests_until = _rests_until(effect, entity.settled.get(type(effect).__name__))
        if rests_until and rests_until > fleet.now:
            times.append(rests_until)
        elif fleet.manages(effect.duty):
            this.record(entity, r.Requested(effect=effect))
        else:
            this.record(entity, r.Withheld(effect=effect))
    return times


def _rests_until(effect: Effect, last: Settled | None) -> datetime | None:
    """An effect that ended and is still wanted waits ever longer, so that nothing can spin."""
    if last is None or last.effect != effect:
        return None
    if last.result == "succeeded" and effect.repeats_after:
        return last.time + timedelta(seconds=effect.repeats_after)
    first = 60 if last.result == "failed" else 1
    return last.time + timedelta(seconds=min(first * 2 ** min(last.streak - 1, 10), LONGEST_REST))


def _warn(this: Round, entity: Machine | MachineSet) -> None:
    view = entity.view
    refused = view.aws.refused if view.aws and isinstance(entity, MachineSet) else ""
    current = {
        "InvalidSpec": view.set_aside or view.invalid or refused,
        "IgnoredFields": "; ".join(view.warnings),
    }
    for reason, message in current.items():
        if message and entity.warnings.get(reason) != message:
            this.record(entity, r.Warned(reason=reason, message=message))


def _set_timer(this: Round, entity: Entity, times: list[datetime]) -> None:
    """An earlier timer is left to fire: that costs one record, and moving it would cost one each time."""
    due = min((time for time in times if time > this.fleet.now), default=None)
    if due and (entity.timer is None or due < entity.timer):
        this.record(entity, r.TimerSet(due=due))
