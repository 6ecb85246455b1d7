import pytest

from tests.commands import machinelog
from tests.places import ROOT


@pytest.mark.parametrize("name", ["transitions", "inbox"])
def test_the_documented_schema_is_that_of_the_structs(name):
    """After a change, write it again with `machinelog schema`."""
    assert (ROOT / f"docs/schemas/{name}.json").read_text() == machinelog("schema", name).stdout
