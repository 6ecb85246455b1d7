"""A statechart given as tables, and run by `transitions`.

States are paths, such as `Deleting.Draining`. An edge from a parent leaves every state inside it, and the
actions of a parent are those of every state inside it. Edges are tried in table order, and the chart steps
until no guard passes.

A `HierarchicalMachine` holds the nesting: it says which edges leave a state, and takes them. Each edge is an
event of its own there, since of one event's transitions the library would try a child's before its parent's.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from transitions.extensions.nesting import HierarchicalMachine, NestedState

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


def forward(sources: list[P], dest: P, guard: Guard[S]) -> Edge[P, S]:
    """A step towards the goal. Only these are shown as what comes next."""
    return Edge(sources, dest, guard, True)


def detour(sources: list[P], dest: P, guard: Guard[S]) -> Edge[P, S]:
    """A step back, or one that something from outside forces."""
    return Edge(sources, dest, guard, False)


def is_within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(ancestor + ".")


class _DottedState(NestedState):
    separator = "."


class _Machine(HierarchicalMachine):
    state_cls = _DottedState
    state: Any  # it is its own model, and serves every entity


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
        self.actions: dict[P, list[Action[S]]] = {path: [] for path in self.states}
        for path, inherited in self.actions.items():
            for ancestor, listed in actions.items():
                if is_within(path, ancestor):
                    inherited.extend(listed)
        self._machine = _Machine(states=list(self.states), initial=states[0].path, auto_transitions=False)
        events = {f"edge_{number}": edge for number, edge in enumerate(edges)}
        for event, edge in events.items():
            self._machine.add_transition(event, list(edge.sources), edge.dest)
        self._ways_out: dict[P, dict[str, Edge[P, S]]] = {}
        for path in self.states:
            possible = self._machine.get_triggers(path)
            self._ways_out[path] = {
                event: edge for event, edge in events.items() if event in possible and edge.dest != path
            }

    def settle(self, path: P, scope: S) -> list[tuple[P, Edge[P, S]]]:
        """The edges taken from `path`, each with the state that it left."""
        taken: list[tuple[P, Edge[P, S]]] = []
        while event := self._event_for(path, scope):
            taken.append((path, self._ways_out[path][event]))
            if len(taken) > len(self.states):
                raise RuntimeError(f"chart {self.name} runs in a circle: {[path for path, _ in taken]}")
            self._machine.state = path
            self._machine.trigger_event(self._machine, event)
            path = self._machine.state
        return taken

    def _event_for(self, path: P, scope: S) -> str | None:
        """Most guards fail, and asking the library costs far more than a guard does."""
        for event, edge in self._ways_out[path].items():
            if edge.guard.holds(scope):
                return event
        return None

    def effects(self, path: P, scope: S) -> list[Effect]:
        return [effect for action in self.actions[path] if (effect := action(scope))]

    def ways_out(self, path: P) -> list[Edge[P, S]]:
        return list(self._ways_out[path].values())

    def words_for(self, stored_guard: str) -> str:
        found = (edge.guard.words for edge in self.edges if edge.guard.name == stored_guard)
        return next(found, stored_guard.replace("_", " "))
