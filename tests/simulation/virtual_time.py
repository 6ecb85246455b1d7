"""An event loop whose clock jumps to the next timer.

It runs callbacks in asyncio's order. Its handles are built and compared without Python code, since a seed
makes tens of thousands of them.
"""

import asyncio
import contextlib
from contextvars import copy_context
from functools import partial
from heapq import heappop, heappush
from unittest import mock

EPOCH = 1_767_225_600  # 2026-01-01
STEP = 0.00002  # each turn of the loop takes some time, so that nothing can spin in one instant
RESOLUTION = 1e-9


class Handle(list):
    """A context, a callback and its arguments. It is empty once cancelled."""

    __slots__ = ()
    cancel = list.clear


class Timer(float):
    """The time at which a handle is due."""

    __slots__ = ("handle",)


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self.now, self._ready, self._timers = 1000.0, [], []
        self.create_future = partial(asyncio.Future, loop=self)

    get_debug = bool  # false, and every future asks

    def time(self):
        return self.now

    def call_soon(self, callback, *arguments, context=None):
        self._ready.append(
            handle := Handle((copy_context() if context is None else context, callback, arguments))
        )
        return handle

    call_soon_threadsafe = call_soon

    def call_later(self, delay, callback, *arguments, context=None):
        timer = Timer(self.now + delay)
        timer.handle = handle = Handle((copy_context() if context is None else context, callback, arguments))
        heappush(self._timers, timer)
        return handle

    def call_at(self, when, callback, *arguments, context=None):
        return self.call_later(when - self.now, callback, *arguments, context=context)

    def _run_once(self):
        ready, timers = self._ready, self._timers
        while timers and not timers[0].handle:
            heappop(timers)
        if ready or self._stopping:
            self.now += STEP
        else:
            assert timers, "nothing is left to happen"
            self.now += max(timers[0] - self.now, STEP)
        while timers and timers[0] < self.now + RESOLUTION:
            ready.append(heappop(timers).handle)
        self._ready = []
        for handle in ready:
            if handle:
                context, callback, arguments = handle
                try:
                    context.run(callback, *arguments)
                except Exception as error:
                    self.call_exception_handler({"exception": error, "handle": handle})


@contextlib.contextmanager
def virtual_time():
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        loop = runner.get_loop()
        with mock.patch("time.monotonic", loop.time), mock.patch("time.time", lambda: EPOCH + loop.now):
            yield loop
            for task in asyncio.all_tasks(loop):
                task.cancel()
            loop.run_until_complete(asyncio.sleep(1))
