"""An event loop whose clock jumps to the next timer."""

import asyncio
import contextlib
from unittest import mock

EPOCH = 1_767_225_600  # 2026-01-01
STEP = 0.00002  # each turn of the loop takes some time, so that nothing can spin in one instant


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self._now, self._selector = 1000.0, self

    def time(self):
        return self._now

    def select(self, timeout):
        assert timeout is not None, "nothing is left to happen"
        self._now += max(timeout, STEP)
        return []

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


@contextlib.contextmanager
def virtual_time():
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        loop = runner.get_loop()
        with mock.patch("time.monotonic", loop.time), mock.patch("time.time", lambda: EPOCH + loop.time()):
            yield loop
            for task in asyncio.all_tasks(loop):
                task.cancel()
            loop.run_until_complete(asyncio.sleep(1))
