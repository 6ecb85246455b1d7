"""What a handler works with, the ways in which one attempt can end, and how a handler is marked."""

import asyncio
import importlib
import pkgutil
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from engine.clients.aws import Aws
from engine.clients.batching import Batcher, Memo
from engine.clients.kube import Raw
from engine.cluster.ec2_lookups import Lookups
from engine.cluster.machine_list import MachineList
from engine.cluster.objects import Cluster
from engine.cluster.pairs import Pair
from statecharts.model.aws import HostAllocation, LaunchError, LaunchPlan
from statecharts.model.drain_surveys import DrainProgress
from statecharts.model.effects import BaseEffect
from statecharts.model.records import Fact
from statecharts.model.states import LaunchOutcome
from statecharts.model.views import NodeView, SetView


@dataclass
class DrainMemory:
    progress: DrainProgress = field(default_factory=DrainProgress)
    logged: tuple[str, tuple[str, ...]] | None = None  # the last step's name, and whom it evicts
    started: dict[str, datetime] = field(default_factory=dict)  # by field of status.deletion


@dataclass
class Memory:
    """What the attempts at one request pass on to each other. It dies with the process."""

    entity: str = ""
    request: int = 0  # its seq
    attempts: int = 0
    refusals: int = 0
    refused_since: float | None = None  # by an answer that AWS's eventual consistency may explain
    drain: DrainMemory = field(default_factory=DrainMemory)
    may_have_written: bool = False  # a launch plan
    host: HostAllocation | None = None  # as a launch last wrote it, or found it in EC2

    def is_refusal_new(self, seconds: float) -> bool:
        """Whether it has lasted for less than that. The first call starts the count."""
        self.refused_since = self.refused_since or time.monotonic()
        return time.monotonic() < self.refused_since + seconds


@dataclass
class Context:
    """Each attempt gets a copy with its request's memory. All else is shared."""

    cluster: Cluster
    aws: Aws
    lookups: Lookups
    report: Callable[[Fact], None]
    memory: Memory = field(default_factory=Memory)
    # The Machines of one scale-up ask the same questions at the same moment.
    descriptions: Memo[list[Raw]] = field(default_factory=lambda: Memo(10))
    user_data: Memo[bytes] = field(default_factory=lambda: Memo(0))
    sets: Memo[Pair[SetView] | None] = field(default_factory=lambda: Memo(0))
    lists: Memo[list[Raw]] = field(default_factory=lambda: Memo(0))
    machines: Memo[MachineList] = field(default_factory=lambda: Memo(0))
    nodes: Batcher[list[NodeView]] = field(default_factory=lambda: Batcher(10_000, 0.01))
    creating: Counter[str] = field(default_factory=Counter)  # by set: Machines on their way to the API server
    cordoning: asyncio.Lock = field(default_factory=asyncio.Lock)
    # So that two sets cannot both find it their turn.
    rolling: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass(frozen=True)
class Done:
    note: str = ""
    plan: LaunchPlan | None = None


class Declined(Exception):
    """A fresh read shows that the request no longer holds."""


class NotYet(Exception):
    """Try again, after at most `within` seconds. A routine wait is reported only if it lasts."""

    def __init__(self, code: str, message: str, within: float = 30, is_routine: bool = False) -> None:
        super().__init__(message)
        self.code, self.within, self.is_routine = code, within, is_routine


class Refused(Exception):
    """No further attempt can succeed."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class StepEnded(Exception):
    """A step of a launch is over, and the `launch` chart decides what follows."""

    outcome: LaunchOutcome
    error: LaunchError | None = None  # for the chart
    shown: Exception | None = None  # for people, as the error of the launch
    plan: LaunchPlan | None = None  # if it is not the step's


E = TypeVar("E", bound=BaseEffect)
Handler = Callable[[Context, E], Awaitable[Done | None]]  # None: done, with nothing to note
_marked: dict[type[BaseEffect], Handler[Any]] = {}


def handles(*types: type[E]) -> Callable[[Handler[E]], Handler[E]]:
    def mark(handler: Handler[E]) -> Handler[E]:
        _marked.update(dict.fromkeys(types, handler))
        return handler

    return mark


@cache
def handlers() -> dict[type[BaseEffect], Handler[Any]]:
    """The functions anywhere in this package that are marked with `handles`."""
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        importlib.import_module(module.name)
    return _marked
