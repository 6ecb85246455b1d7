"""A statechart given as two tables, and run by `transitions`.

States are paths, such as `Deleting.Draining`. An edge from a parent leaves every state inside it. Edges
are tried in table order, and the chart steps until no guard passes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from transitions import Machine

from statecharts.effects import Effect

S = TypeVar("S")  # what the guards look at


@dataclass(frozen=True)
class State(Generic[S]):
    path: str
    waits_for: str = ""
    deadline: float | None = None  # seconds here after which waiting is a finding
    asks: tuple[Callable[[S], Effect | None], ...] = ()


@dataclass(frozen=True)
class Edge(Generic[S]):
    sources: str  # separated by spaces
    dest: str
    guard: Callable[[S], bool]

    def leaves(self, path: str) -> bool:
        return path != self.dest and any(is_within(path, source) for source in self.sources.split())


def is_within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(ancestor + ".")


class Chart(Generic[S]):
    def __init__(self, name: str, states: Sequence[State[S]], edges: Sequence[Edge[S]]) -> None:
        self.name = name
        self.states = {state.path: state for state in states}
        self.edges = edges
        self._taken: list[tuple[str, Edge[S]]] = []
        # One model serves every entity. Nesting is unrolled here: a flat machine steps seven times faster.
        self._machine = Machine(
            states=list(self.states),
            initial=states[0].path,
            auto_transitions=False,
            ignore_invalid_triggers=True,
        )
        self._has_ways_out = {path for path in self.states if self.ways_out(path)}
        for edge in edges:
            for path in filter(edge.leaves, self.states):
                note = partial(self._note, path, edge)
                self._machine.add_transition("step", path, edge.dest, conditions=edge.guard, after=note)

    def settle(self, path: str, subject: S) -> list[tuple[str, Edge[S]]]:
        """The edges taken from `path`, each with the state that it left."""
        self._taken = []
        self._machine.set_state(path)
        while self._machine.state in self._has_ways_out and self._machine.dispatch("step", subject):
            if len(self._taken) > len(self.states):
                raise RuntimeError(f"chart {self.name} runs in a circle: {[path for path, _ in self._taken]}")
        return self._taken

    def ways_out(self, path: str) -> list[Edge[S]]:
        return [edge for edge in self.edges if edge.leaves(path)]

    def _note(self, path: str, edge: Edge[S], _subject: S) -> None:
        self._taken.append((path, edge))
