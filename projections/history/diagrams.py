"""Draws a chart from the tables that run it, as Mermaid or as DOT."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from projections.wording import in_words, span
from statecharts.charts.authority import AUTHORITY
from statecharts.charts.chart import Chart, is_within
from statecharts.charts.launch import LAUNCH
from statecharts.charts.machine import MACHINE
from statecharts.charts.rollout import ROLLOUT
from statecharts.model.records import Transitioned

AnyChart = Chart[Any, Any]
CHARTS: dict[str, AnyChart] = {
    "machine": MACHINE,
    "launch": LAUNCH,
    "authority": AUTHORITY,
    "rollout": ROLLOUT,
}
REGIONS: dict[str, list[AnyChart]] = {"machine": [LAUNCH]}  # each is drawn beside its chart
TINTS = {
    "Provisioning": "#fdf3d0",
    "Provisioned": "#dcecfb",
    "Running": "#dcf3df",
    "Deleting": "#eee2f6",
    "Launch": "#fdf3d0",
    "Migrating": "#fdf3d0",
    "Replacing": "#dcf3df",
    "Waiting": "#fdf3d0",
    "Failed": "#fbdcdc",
}
LIT, VISITED, CURRENT = "#c2410c", "#fed7aa", "#fb923c"


@dataclass(frozen=True)
class Marks:
    """What a log adds to a picture."""

    title: str = ""
    path: Sequence[Transitioned] = ()
    current: str = ""
    counts: Mapping[str, int] = field(default_factory=dict)

    @property
    def visited(self) -> set[str]:
        return {state for each in self.path for state in (each.source, each.dest)}


class Box(NamedTuple):
    path: str
    deadline: float | None
    actions: list[str]


class Arrow(NamedTuple):
    source: str  # a state, a parent, or several parents with spaces between them
    dest: str
    words: str
    is_lit: bool
    is_boxed: bool  # it starts at a box that names its sources

    @property
    def tail(self) -> str:
        return "from " + self.source if self.is_boxed else self.source

    @property
    def label(self) -> str:
        return "\n".join(textwrap.wrap(self.words, 18))


def mermaid(chart: AnyChart, marks: Marks = Marks()) -> str:
    lines, arrows = (
        ["stateDiagram-v2"],
        [one for each in _with_regions(chart) for one in _arrows(each, marks)],
    )
    for parent, states in _families(chart).items():
        declared = [
            f'state "{"<br/>".join(_caption(each, states, marks))}" as {_id(each.path)}' for each in states
        ]
        if parent:
            lines.append(f'state "{": ".join(_heading(parent, states, marks, 200))}" as {parent} {{')
        lines += [*(f"  {each}" for each in declared), "}"] if parent else declared
    for group in dict.fromkeys(each.tail for each in arrows if each.is_boxed):
        lines.append(f'state "{"<br/>".join(_any_of(group))}" as {_id(group)}')
    lines += (f"[*] --> {_id(next(iter(each.states)))}" for each in _with_regions(chart))
    # Mermaid cannot colour an arrow of a state diagram.
    lines += [f"{_id(a.tail)} --> {_id(a.dest)}: {'TAKEN ' * a.is_lit}{a.words}" for a in arrows]
    for name, colour, paths in (
        ("visited", VISITED, marks.visited - {marks.current}),
        ("current", CURRENT, {marks.current}),
    ):
        if ids := ",".join(_id(each) for each in _states(chart) if each in paths):
            lines += [f"classDef {name} fill:{colour},stroke:{LIT},color:#000", f"class {ids} {name}"]
    title = re.sub(r"[^A-Za-z0-9 .,:()-]", "?", marks.title)
    return (title and f'---\ntitle: "{title}"\n---\n') + "\n  ".join(lines) + "\n"


def dot(chart: AnyChart, marks: Marks = Marks()) -> str:
    families, arrows = (
        _families(chart),
        [one for each in _with_regions(chart) for one in _arrows(each, marks)],
    )
    title = [
        *filter(None, [marks.title]),
        "An arrow shows its condition. A state that outlasts the time in brackets becomes a finding.",
    ]
    lines = [
        f"digraph {chart.name} {{",
        "graph [compound=true, newrank=true, fontname=Helvetica, labelloc=t, labeljust=l, "
        f"label={_quoted(title, 'l')}]",
        "graph [nodesep=0.4, ranksep=0.35]",
        'node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica, fontsize=12]',
        "edge [fontname=Helvetica, fontsize=10, color=gray35]",
        "start [shape=point, width=0.15, fillcolor=black]",
    ]
    for parent, states in families.items():
        declared = [
            f"{_id(each.path)} [label={_quoted(_caption(each, states, marks))}{_paint(each.path, marks)}]"
            for each in states
        ]
        if parent:
            style = f'style="rounded,filled"; color=gray60; fillcolor="{TINTS[parent]}"; fontsize=13'
            lines.append(
                f"subgraph cluster_{parent} "
                f"{{ label={_quoted(_heading(parent, states, marks, 20), 'l')}; {style}"
            )
        lines += [*(f"  {each}" for each in declared), "}"] if parent else declared
    for group in dict.fromkeys(each.tail for each in arrows if each.is_boxed):
        lines.append(f'{_id(group)} [label={_quoted(_any_of(group))}, style="rounded,dashed", fontsize=10]')
    order = list(_states(chart))
    lines += (f"start -> {_id(next(iter(each.states)))}" for each in _with_regions(chart))
    for arrow in arrows:
        style = f', color="{LIT}", fontcolor="{LIT}", penwidth=2.5' if arrow.is_lit else ""
        tail, head = arrow.tail, arrow.dest
        if tail in families:  # Graphviz has no edge from a cluster: it clips one that starts inside
            tail, style = families[tail][-1].path, f"{style}, ltail=cluster_{arrow.source}"
        if tail in order and order.index(tail) > order.index(
            head
        ):  # drawn upside down, so that time runs down
            tail, head, style = head, tail, style.replace("ltail", "lhead") + ", dir=back, style=dashed"
        lines.append(
            f"{_id(tail)} -> {_id(head)} "
            f"[label={_quoted([' ' + e for e in arrow.label.splitlines()], 'l')}{style}]"
        )
    return "\n  ".join(lines) + "\n}\n"


def _with_regions(chart: AnyChart) -> list[AnyChart]:
    return [chart, *REGIONS.get(chart.name, ())]


def _states(chart: AnyChart) -> dict[str, Box]:
    return {
        path: Box(path, state.deadline, [in_words(action.__name__) for action in each.actions[path]])
        for each in _with_regions(chart)
        for path, state in each.states.items()
    }


def _families(chart: AnyChart) -> dict[str, list[Box]]:
    families: dict[str, list[Box]] = {}
    for state in _states(chart).values():
        families.setdefault(state.path.rpartition(".")[0], []).append(state)
    return families


def _shared_actions(states: list[Box]) -> list[str]:
    is_nested = "." in states[0].path
    return [one for one in states[0].actions if is_nested and all(one in each.actions for each in states)]


def _heading(parent: str, states: list[Box], marks: Marks, width: int) -> list[str]:
    count = f" [{sum(marks.counts.get(each.path, 0) for each in states)}]" if marks.counts else ""
    return [parent + count, *_doing(_shared_actions(states), width)]


def _caption(state: Box, family: list[Box], marks: Marks) -> list[str]:
    name = state.path.rpartition(".")[2]
    if state.deadline:
        name += f" ({span(timedelta(seconds=state.deadline))})"
    count = [f"now: {marks.counts[state.path]}"] if marks.counts.get(state.path) else []
    return [
        name,
        *_doing([each for each in state.actions if each not in _shared_actions(family)], 28),
        *count,
    ]


def _doing(actions: list[str], width: int) -> list[str]:
    return textwrap.wrap("do / " + ", ".join(actions), width) if actions else []


def _any_of(group: str) -> list[str]:
    _, *most, last = group.split()
    return textwrap.wrap(f"from {', '.join(most)} or {last}" if most else f"from any of {last}", 26)


def _arrows(chart: AnyChart, marks: Marks) -> Iterator[Arrow]:
    """An edge from many sources is one arrow, where that spares the reader a tangle."""
    for edge in chart.edges:
        sources, guard = edge.sources, edge.guard.name
        is_exception = len(chart.states) > 10 or edge.dest == next(iter(chart.states))
        is_boxed = (len(sources) > 2 and is_exception) or is_within(edge.dest, " ".join(sources))
        for source in [" ".join(sources)] if is_boxed else sources:
            taken = [each.source for each in marks.path if (each.dest, each.guard) == (edge.dest, guard)]
            yield Arrow(
                source,
                edge.dest,
                edge.guard.words,
                any(is_within(t, one) for t in taken for one in source.split()),
                is_boxed,
            )


def _paint(path: str, marks: Marks) -> str:
    if path == marks.current or path in marks.visited or marks.counts.get(path):
        return f', fillcolor="{CURRENT if path == marks.current else VISITED}", color="{LIT}"'
    return f', fillcolor="{TINTS[path]}"' if path in TINTS else ""


def _quoted(lines: Sequence[str], justify: str = "n") -> str:
    """Graphviz reads backslashes, quotes and HTML entities in a label."""
    printable = ("".join(each if each.isprintable() else "?" for each in line) for line in lines)
    escaped = (each.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for each in printable)
    return '"' + "".join(f"{each}\\{justify}" for each in escaped) + '"'


def _id(path: str) -> str:
    return re.sub("[ .]", "_", path)
