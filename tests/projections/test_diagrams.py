import pytest

from projections.diagrams import CHARTS, dot, mermaid
from statecharts.machine import MACHINE
from tests.places import ROOT


def test_the_readme_shows_the_current_chart():
    """After a change to the chart, paste in the output of `machinelog diagram`."""
    assert f"```mermaid\n{mermaid(MACHINE)}```" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("draw", [mermaid, dot])
@pytest.mark.parametrize("chart", CHARTS.values(), ids=CHARTS)
def test_every_state_and_guard_is_drawn(chart, draw):
    drawn = draw(chart)
    assert all(path.replace(".", "_") in drawn for path in chart.states)
    assert all(edge.guard.__name__.replace("_", " ") in drawn for edge in chart.edges)
