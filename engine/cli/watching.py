"""The loop behind `--watch`."""

import time
from collections.abc import Callable
from typing import NoReturn

from engine.cli.default_source import chosen
from engine.cli.options import Source
from engine.cli.reading import lists_the_cluster, read, read_fleet
from engine.errors import UserError
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply

POLL_SECONDS = 5  # where there is no log to follow


def watch_fleet(source: Source, at: str | None, show: Callable[[Fleet, str], None]) -> NoReturn:
    """Calls `show` with the present fleet and its origin, changed or not, until that raises."""
    if source.file or at:
        raise UserError("--watch follows a live cluster or log, so it does not go with -f or --at")
    source = chosen(source)
    if not lists_the_cluster(source):
        fleet = Fleet()
        read(source, lambda each: apply(fleet, each), at_end=lambda origin: show(fleet, origin), skips=True)
    while True:
        show(*read_fleet(source))
        time.sleep(POLL_SECONDS)
