"""A stalled Machine is compared with those that joined by the rule that compares it with its template."""

import msgspec
import pytest

from statecharts.model.aws import AwsSpec
from statecharts.policies.join_failures import Peers
from tests.world import CAPI_OBJECT, World


def subnet(*values):
    return {"subnet": {"filters": [{"name": "tag:Name", "values": list(values)}]}}


@pytest.mark.parametrize(
    ("changes", "fields"),
    [
        ({"httpTokens": "optional"}, []),
        ({"httpTokens": "required"}, ["metadataServiceOptions"]),
        (subnet("b", "a"), []),
        (subnet("a", "c"), ["subnet"]),
    ],
)
def test_another_way_to_say_the_same_is_no_difference(changes, fields):
    joined, world = CAPI_OBJECT["aws"] | subnet("a", "b"), World()
    world.machine("a", aws=joined, node={"name": "n"})
    differences = Peers(world.fleet).differences(msgspec.convert(joined | changes, AwsSpec))
    assert [difference.field for difference in differences] == fields
