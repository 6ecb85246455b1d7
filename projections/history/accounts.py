"""What is remembered of one Machine or set, to say why it came and went."""

from collections import deque
from datetime import datetime, timedelta

from msgspec import Struct, field
from msgspec.structs import replace

from projections.history.changes import Change
from projections.history.links import Link
from statecharts.model import records as r
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet
from statecharts.state.index import Key

MOST_EDITS = 20
WATCH_SKEW = timedelta(seconds=2)  # by which one watch may run ahead of another
OLDEST, NEWEST = 0, -1  # the ends of a set's vacancies


class Intent(Struct):
    """Our request to delete a Machine."""

    record: r.Requested
    ended: datetime | None = None
    is_in_doubt: bool = False


class Vacancies(Struct):
    """Machines that a set lacks for one reason."""

    count: int
    why: list[Link]


class Account(Struct):
    entity: Machine | MachineSet
    names: set[str]  # with those of its Nodes and instances
    why_created: list[Link] = []
    why_removed: list[Link] = []
    edits: deque[Change] = field(default_factory=lambda: deque(maxlen=MOST_EDITS))
    deletion: Change | None = None
    # Of a Machine:
    owner: "Account | None" = None  # its set, or the one that it is to join
    entered: r.Transitioned | None = None
    intent: Intent | None = None
    unhealthy: Link | None = None
    failure: Link | None = None
    why_outdated: list[Link] = []
    # Of a set:
    vacancies: deque[Vacancies] = field(default_factory=deque)
    scale_down: Change | None = None
    excess: int = 0  # how many removals that scaling still accounts for
    repair: Link | None = None
    planned: dict[str, list[Link] | None] = {}  # by name: what we asked to create
    unexplained: list[tuple[Change, "Account"]] = []  # of the last moments

    def last_edit(self, *fields: str) -> Change | None:
        for change in reversed(self.edits):
            if any(edited.field in fields and edited.new for edited in change.fields):
                return change
        return None

    def open_vacancies(self, count: int, why: list[Link], now: datetime) -> None:
        for _, machine in self.take_unexplained("created", count, now):
            machine.why_created = [replace(why[0], likely=True), *why[1:]]
            count -= 1
        if count > 0:
            self.vacancies.append(Vacancies(count, why))

    def close_vacancies(self, count: int, end: int) -> int:
        """Gives how many of that count were not open."""
        while count > 0 and self.vacancies:
            closed = min(count, self.vacancies[end].count)
            count -= closed
            self.vacancies[end].count -= closed
            if not self.vacancies[end].count:
                del self.vacancies[end]
        return count

    def keep_vacancies(self, most: int) -> None:
        """Drops the oldest beyond that many: Machines that the set adopted have filled them."""
        self.close_vacancies(sum(vacancies.count for vacancies in self.vacancies) - most, OLDEST)

    def take_unexplained(self, action: str, most: int, now: datetime) -> list[tuple[Change, "Account"]]:
        """Takes out those of its Machines that were seen to come or go just before their cause was."""
        earlier, self.unexplained = self.unexplained, []
        taken: list[tuple[Change, Account]] = []
        for change, machine in earlier:
            if now - change.time > WATCH_SKEW:
                continue
            if change.action == action and len(taken) < most:
                taken.append((change, machine))
            else:
                self.unexplained.append((change, machine))
        return taken


class Accounts(dict[str, Account]):
    """By the id of the entity."""

    def find(self, fleet: Fleet, *keys: Key) -> list[Account]:
        """Those of the Machines that have one of these keys."""
        return [self[machine.id] for machine in fleet.machines.find(*keys) if machine.id in self]
