import json

import pytest

from engine.effects.user_data import as_spec_3, version_of

SOURCE = {"source": "https://api-int.test:22623/config/worker"}
TLS = {"tls": {"certificateAuthorities": [{"source": "data:,ca"}]}}


def test_a_spec_2_stub_keeps_its_source_and_authority():
    ignition = {"version": "2.2.0", "config": {"append": [SOURCE | {"verification": {}}]}, "security": TLS}
    converted = as_spec_3(json.dumps({"ignition": ignition, "storage": {}, "passwd": {}}).encode())
    assert json.loads(converted) == {
        "ignition": {"version": "3.1.0", "config": {"merge": [SOURCE]}, "security": TLS}
    }
    assert as_spec_3(converted) == converted and version_of(converted) == "3.1.0"


@pytest.mark.parametrize(
    "user_data",
    [b"#!/bin/sh\nhunter2", b'{"ignition": {"version": "2.2.0"}, "passwd": {"users": ["hunter2"]}}'],
)
def test_anything_more_is_refused_without_being_quoted(user_data):
    with pytest.raises(ValueError, match="holds") as caught:
        as_spec_3(user_data)
    assert "hunter2" not in str(caught.value)
