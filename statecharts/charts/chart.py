"""A statechart given as tables, and run by `transitions`.

States are paths, such as `Deleting.Draining`. An edge from a parent leaves every state inside it, and the
actions of a parent are those of every state inside it. Edges are tried in table order, and the chart steps
until no guard passes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from transitions import EventData, Machine, Transition

from statecharts.model.effects import Effect

P = TypeVar("P", bound=str)  # the chart's paths
S = TypeVar("S")  # what its guards and actions read
Action = Callable[[S], Effect | None]  # gives None once the effect is not needed


@dataclass(frozen=True)
class State(Generic[P]):
    path: P
    waits_for: str = ""
    deadline: float | None = None  # seconds here after which waiting is a finding


@dataclass(frozen=True)
class Guard(Generic[S]):
    name: str  # as the log stores it, so it never changes
    words: str  # they follow "once"
    holds: Callable[[S], bool]

    def __call__(self, scope: S) -> bool:
        return self.holds(scope)


def when(words: str, stored_as: str = "") -> Callable[[Callable[[S], bool]], Guard[S]]:
    return lambda holds: Guard(stored_as or holds.__name__, words, holds)


@dataclass(frozen=True)
class Edge(Generic[P, S]):
    sources: Sequence[P]
    dest: P
    guard: Guard[S]
    is_forward: bool

    def leaves(self, path: str) -> bool:
        return path != self.dest and any(is_within(path, source) for source in self.sources)


def forward(sources: list[P], dest: P, guard: Guard[S]) -> Edge[P, S]:
    """A step towards the goal. Only these are shown as what comes next."""
    return Edge(sources, dest, guard, True)


def detour(sources: list[P], dest: P, guard: Guard[S]) -> Edge[P, S]:
    """A step back, or one that something from outside forces."""
    return Edge(sources, dest, guard, False)


def is_within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(ancestor + ".")


class _Transition(Transition):
    def __init__(self, *arguments: Any, holds: Callable[..., bool]) -> None:
        super().__init__(*arguments)
        self.holds = holds

    def execute(self, event_data: EventData) -> bool:
        """Most guards fail, and the library would log three times and run callbacks before it found that."""
        return self.holds(*event_data.args) and super().execute(event_data)


class _Machine(Machine):
    transition_cls = _Transition
    state: str  # it is its own model


class Chart(Generic[P, S]):
    def __init__(
        self,
        name: str,
        states: Sequence[State[P]],
        edges: Sequence[Edge[P, S]],
        actions: Mapping[P, Sequence[Action[S]]] = {},
    ) -> None:
        self.name = name
        self.states = {state.path: state for state in states}
        self.edges = edges
        self.actions = {
            path: [one for within, listed in actions.items() if is_within(path, within) for one in listed]
            for path in self.states
        }
        self._taken: list[tuple[P, Edge[P, S]]] = []
        # One model serves every entity. The nesting is unrolled, for speed: see docs/architecture.md.
        self._machine = _Machine(
            states=list(self.states),
            initial=states[0].path,
            auto_transitions=False,
            ignore_invalid_triggers=True,
        )
        self._has_ways_out = {path for path in self.states if self.ways_out(path)}
        for edge in edges:
            for path in filter(edge.leaves, self.states):
                note, holds = partial(self._note, path, edge), edge.guard.holds
                self._machine.add_transition("step", path, edge.dest, holds=holds, after=note)
        self._step = partial(self._machine.events["step"].trigger, self._machine)

    def settle(self, path: P, scope: S) -> list[tuple[P, Edge[P, S]]]:
        """The edges taken from `path`, each with the state that it left."""
        self._taken = []
        self._machine.state = path
        while self._machine.state in self._has_ways_out and self._step(scope):
            if len(self._taken) > len(self.states):
                raise RuntimeError(f"chart {self.name} runs in a circle: {[path for path, _ in self._taken]}")
        return self._taken

    def effects(self, path: P, scope: S) -> list[Effect]:
        return [effect for action in self.actions[path] if (effect := action(scope))]

    def ways_out(self, path: P) -> list[Edge[P, S]]:
        return [edge for edge in self.edges if edge.leaves(path)]

    def words_for(self, stored_guard: str) -> str:
        found = (each.guard.words for each in self.edges if each.guard.name == stored_guard)
        return next(found, stored_guard.replace("_", " "))

    def _note(self, path: P, edge: Edge[P, S], _scope: S) -> None:
        self._taken.append((path, edge))
