"""What a handler works with, and the ways in which one attempt can end."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from engine.clients.aws import Aws
from engine.clients.kube import Raw
from engine.clients.sharing import Memo
from engine.effects.pairs import Pair
from engine.sources.cluster import Cluster
from engine.sources.lookups import Lookups
from statecharts.aws import LaunchPlan
from statecharts.records import Fact
from statecharts.views import MachineView, SetView


@dataclass
class Context:
    cluster: Cluster
    aws: Aws
    lookups: Lookups
    report: Callable[[Fact], None]
    # The Machines of one scale-up ask the same questions at the same moment.
    descriptions: Memo[list[Raw]] = field(default_factory=lambda: Memo(10))
    user_data: Memo[bytes] = field(default_factory=lambda: Memo(0))
    sets: Memo[Pair[SetView] | None] = field(default_factory=lambda: Memo(0))
    lists: Memo[list[Raw]] = field(default_factory=lambda: Memo(0))
    machines: Memo[list[Pair[MachineView]]] = field(default_factory=lambda: Memo(0))
    creating: Counter[str] = field(default_factory=Counter)  # by set: Machines on their way to the API server
    cordoning: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass
class Memory:
    """What the attempts at one request pass on to each other. It dies with the process."""

    entity: str = ""
    attempts: int = 0
    in_doubt: bool | None = None  # whether a call may have acted unseen; None until looked into
    unseen_since: float | None = None  # the start of an unbroken row of lookups that found nothing


@dataclass(frozen=True)
class Done:
    note: str = ""
    plan: LaunchPlan | None = None


class Declined(Exception):
    """A fresh read shows that the request no longer holds."""


class NotYet(Exception):
    """Try again, after at most `within` seconds."""

    def __init__(self, code: str, message: str, within: float = 30) -> None:
        super().__init__(message)
        self.code, self.within = code, within


class Refused(Exception):
    """No further attempt can succeed."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
