"""The daemon's own NATS syncs each write, if it is new enough to be told so."""

import asyncio
import json

import pytest

from engine.errors import UserError
from engine.log import server


@pytest.mark.parametrize(
    ("version", "interval"), [("2.9.10", None), ("2.10.0", "always"), ("3.0.1", "always")]
)
def test_it_syncs_each_write_where_it_can(tmp_path, monkeypatch, version, interval):
    program = tmp_path / "nats-server"
    program.write_text(f"#!/bin/sh\necho nats-server: v{version}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    async def serve():
        async with server.serving(tmp_path / "data"):
            pass

    with pytest.raises(UserError, match="did not start"):
        asyncio.run(serve())
    config = json.loads((tmp_path / "data" / "nats.json").read_text())
    assert config["jetstream"].get("sync_interval") == interval
