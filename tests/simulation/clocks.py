"""The clocks of a seed: the cluster's, which is right, and that of each daemon's host, which may not be.

A daemon's tasks have its host in their context. Everything else sees the cluster's clock.
"""

import asyncio
import random
import re
import time
from contextvars import Context, ContextVar
from datetime import UTC, datetime
from unittest import mock

from engine.clock import Clock
from tests.simulation.virtual_time import EPOCH

HOUR, DAY = 3600, 86400
ERRORS = [sign * seconds for seconds in (3 * HOUR, 14 * HOUR, 9 * DAY, 40 * DAY) for sign in (1, -1)]
MOST_AHEAD = 2  # seconds
MOST_BEHIND = HOUR  # a record may wait for NATS, or for a frozen process
TIME = re.compile(rb'"time":"([^"]+)"')
HOST = ContextVar("host")


class HostClock:
    def __init__(self, error=0):
        self.error = error  # in seconds
        self.engine_clock = Clock()


class Clocks:
    def __init__(self, seed):
        self.random = random.Random(f"clocks {seed}")
        self.cluster = HostClock()  # only a test makes this one wrong
        self.wild_dates = []  # the errors of the API server's next answers
        self.are_faulty = seed % 5 in (2, 3)  # from the start
        self.wrong_time = ""  # the first in the log

    def patches(self, loop):
        def host():
            return HOST.get(self.cluster)

        yield mock.patch("time.time", lambda: EPOCH + loop.now + host().error)
        yield mock.patch("engine.clock.current", lambda: host().engine_clock)

    def any_error(self):
        return self.random.choice(ERRORS) + self.random.random()

    def new_host(self):
        """Its clock, and the context in which its tasks run."""
        is_wrong = self.are_faulty and self.random.random() < 0.7
        if self.are_faulty and self.random.random() < 0.3 and not self.wild_dates:
            self.wild_dates.append(self.any_error())
        host, context = HostClock(self.any_error() if is_wrong else 0), Context()
        context.run(HOST.set, host)
        return host, context

    def date(self):
        """The Date header of the API server's next answer."""
        error = self.wild_dates.pop() if self.wild_dates else 0
        return datetime.fromtimestamp(int(time.time() + error), UTC)

    def logged(self, data):
        if found := TIME.search(data):
            true = EPOCH + asyncio.get_running_loop().time() + self.cluster.error
            error = datetime.fromisoformat(found[1].decode()).timestamp() - true
            if not -MOST_BEHIND < error < MOST_AHEAD:
                self.wrong_time = self.wrong_time or f"the log's time was off by {error:.0f}s"
