"""Each rule of the catalog has its cases in rules/<area>/<code>.txt. cases.py has their form.

A scene is set as in tests/statecharts/scenarios/, by the methods of World and the two below.
"""

from pathlib import Path

import msgspec
import pytest

from projections.findings import catalog
from projections.findings.diagnosis import diagnosis
from statecharts.model import records
from tests.projections.findings.cases import play
from tests.statecharts.test_scenarios import perform
from tests.world import World

CASES = Path(__file__).parent / "rules"


class Scene(World):
    def record(self, type, /, **fields):
        """Any fact, by its class and its JSON keys."""
        self.report(msgspec.convert(self._dated(fields), getattr(records, type)))

    def dump(self):
        """What follows was read from a file."""
        self.run((), taken=self.now)

    def perform(self, command):
        perform(self, command)

    def ask(self, command):
        """`diagnose`, or `diagnose NAME`."""
        self.vpc(str(self.now))  # a fact that nothing depends on, which brings the log's time up to date
        answer = diagnosis(self.fleet, command.partition(" ")[2] or None)
        return answer.findings, answer.waiting, self.now


@pytest.mark.parametrize(("file", "code"), list(zip(catalog.FILES, catalog.CODES, strict=True)))
def test_cases(file, code):
    play(CASES / f"{file.replace('.', '/')}.txt", code, Scene)


def test_the_catalog_has_each_rule_once_in_the_file_of_its_code():
    def names(folder, suffix):
        return sorted(f"{path.parent.name}.{path.stem}" for path in folder.glob(f"*/[!_]*{suffix}"))

    files = names(Path(catalog.__file__).parent / "rules", ".py")
    assert sorted(catalog.FILES) == files, (
        "list each rule's file in FILES, in projections/findings/catalog.py"
    )
    assert names(CASES, ".txt") == files, f"each rule needs a file of cases in {CASES}"
    assert [file.partition(".")[2].replace("_", "") for file in catalog.FILES] == list(
        map(str.lower, catalog.CODES)
    )
