import pytest

from tests.commands import save
from tests.projections.history.asking import run


@pytest.fixture
def ask(tmp_path):
    return lambda world, *argv: run(*argv, "-f", save(world, tmp_path / "log.jsonl"))
