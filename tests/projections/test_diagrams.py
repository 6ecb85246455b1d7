from projections.history.diagrams import mermaid
from statecharts.charts.machine import MACHINE
from tests.places import ROOT


def test_the_readme_shows_the_current_chart():
    """After a change to the chart, paste in the output of `machinelog diagram`."""
    assert f"```mermaid\n{mermaid(MACHINE)}```" in (ROOT / "README.md").read_text()
