"""Draws a chart from the tables that run it."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from projections.wording import span
from statecharts.authority import AUTHORITY
from statecharts.chart import Chart, State
from statecharts.machine import MACHINE

CHARTS: dict[str, Chart[Any]] = {chart.name: chart for chart in (MACHINE, AUTHORITY)}


def mermaid(chart: Chart[Any]) -> str:
    lines = ["stateDiagram-v2"]
    for parent, states in _families(chart).items():
        declared = [f'state "{"<br/>".join(_caption(state))}" as {_id(state.path)}' for state in states]
        lines += [f"state {parent} {{", *(f"  {each}" for each in declared), "}"] if parent else declared
    lines.append(f"[*] --> {_id(next(iter(chart.states)))}")
    lines += [f"{_id(source)} --> {_id(dest)}: {guard}" for source, dest, guard in _arrows(chart)]
    return "\n  ".join(lines) + "\n"


def dot(chart: Chart[Any]) -> str:
    families = _families(chart)
    lines = [
        f"digraph {chart.name} {{",
        'graph [compound=true, fontname="Helvetica-Bold", labeljust=l, style=rounded, color=gray50]',
        'node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica, fontsize=11]',
        "edge [fontname=Helvetica, fontsize=9, color=gray30]",
        "start [shape=point, width=0.15, fillcolor=black]",
    ]
    for parent, states in families.items():
        captions = {_id(state.path): "\\n".join(_caption(state)) for state in states}
        declared = [f'{id} [label="{caption}"]' for id, caption in captions.items()]
        opening = f'subgraph cluster_{parent} {{ label="{parent}"'
        lines += [opening, *(f"  {each}" for each in declared), "}"] if parent else declared
    lines.append(f"start -> {_id(next(iter(chart.states)))}")
    for source, dest, guard in _arrows(chart):
        # Graphviz has no edge from a cluster: it clips one that starts inside.
        tail, clip = (
            (families[source][-1].path, f", ltail=cluster_{source}") if source in families else (source, "")
        )
        lines.append(f'{_id(tail)} -> {_id(dest)} [label=" {guard} "{clip}]')
    return "\n  ".join(lines) + "\n}\n"


def _families(chart: Chart[Any]) -> dict[str, list[State[Any]]]:
    families: dict[str, list[State[Any]]] = {}
    for state in chart.states.values():
        families.setdefault(state.path.rpartition(".")[0], []).append(state)
    return families


def _caption(state: State[Any]) -> list[str]:
    lines = [state.path.rpartition(".")[2]]
    if state.deadline:
        lines[0] += f" ({span(timedelta(seconds=state.deadline))})"
    if state.asks:
        lines.append("do " + ", ".join(_words(ask.__name__) for ask in state.asks))
    return lines


def _arrows(chart: Chart[Any]) -> Iterator[tuple[str, str, str]]:
    for edge in chart.edges:
        for source in edge.sources.split():
            yield source, edge.dest, _words(edge.guard.__name__)


def _words(name: str) -> str:
    return name.replace("_", " ")


def _id(path: str) -> str:
    return path.replace(".", "_")
