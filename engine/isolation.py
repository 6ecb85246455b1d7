"""Keeps an exception that nobody expected from stopping more than the job that it happened in."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import structlog

from engine import metrics
from engine.errors import Fenced
from engine.waiting import backoff
from statecharts.model.faults import fault_in

logger = structlog.get_logger()


def report_fault(job: str, error: Exception) -> str:
    """Gives the words for it."""
    words = fault_in(error)
    metrics.FAULTS.labels(job).inc()
    logger.error(f"An error in {job}: {words}")
    return words


@contextmanager
def contained(job: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        report_fault(job, error)


async def restarting(job: str, work: Callable[[], Awaitable[None]]) -> None:
    for attempt in itertools.count(1):
        try:
            await work()
            break
        except Fenced:
            raise
        except Exception as error:
            report_fault(job, error)
        await asyncio.sleep(backoff(attempt))
