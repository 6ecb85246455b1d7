"""What is remembered of one Machine or set, to say why it came and went."""

from collections import deque
from dataclasses import dataclass, field
from datetime import datetime

from projections.history.changes import Change
from projections.history.links import Link
from statecharts.model import records as r
from statecharts.state.entities import Machine, MachineSet

MOST_EDITS = 20


@dataclass
class Intent:
    """Our request to delete a Machine."""

    record: r.Requested
    ended: datetime | None = None
    is_in_doubt: bool = False


@dataclass
class Account:
    entity: Machine | MachineSet
    names: set[str]  # with those of its Nodes and instances
    why_created: list[Link] = field(default_factory=list)
    why_removed: list[Link] = field(default_factory=list)
    edits: deque[Change] = field(default_factory=lambda: deque(maxlen=MOST_EDITS))
    deletion: Change | None = None
    # Of a Machine:
    of: "Account | None" = None
    entered: r.Transitioned | None = None
    intent: Intent | None = None
    unhealthy: Link | None = None
    failure: Link | None = None
    due: list[Link] = field(default_factory=list)  # why a rollout replaces it
    # Of a set:
    vacancies: deque[tuple[int, list[Link]]] = field(default_factory=deque)  # how many, and why; oldest first
    shrinking: Change | None = None
    excess: int = 0  # how many removals that scaling still accounts for
    repair: Link | None = None
    planned: dict[str, list[Link] | None] = field(default_factory=dict)  # by name: what we asked to create
    unexplained: list[tuple[Change, "Account"]] = field(default_factory=list)  # of the last moments

    def last_edit(self, *fields: str) -> Change | None:
        return next(
            (c for c in reversed(self.edits) if any(f.field in fields and f.new for f in c.fields)), None
        )

    def keep_vacancies(self, most: int) -> None:
        """Drops the oldest beyond that many: Machines that the set adopted have filled them."""
        over = sum(count for count, _ in self.vacancies) - max(most, 0)
        while over > 0:
            count, why = self.vacancies.popleft()
            over -= count
            self.vacancies.extendleft([(-over, why)] * (over < 0))
