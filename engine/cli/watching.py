"""The loop behind `--watch`."""

import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from engine.cli.reading import read, read_fleet
from engine.cli.source import Source
from engine.errors import UserError
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply

POLL_SECONDS = 5  # where there is no log to follow


def watch_fleet(source: Source, at: str | None, show: Callable[[Fleet, str], None]) -> NoReturn:
    """Calls `show` with the present fleet and its origin, changed or not, until that raises."""
    if source.file or at:
        raise UserError("--watch follows a live cluster or log, so it does not go with -f or --at")
    from engine.cli import live

    source = live.chosen(source)
    if not live.lists_the_cluster(source):
        fleet = Fleet()
        read(source, partial(apply, fleet), at_end=lambda origin: show(fleet, origin), skips=True)
    while True:
        show(*read_fleet(source))
        time.sleep(POLL_SECONDS)
