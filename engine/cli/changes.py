"""`machinelog replay --changes`, as text and as JSON."""

import sys

from engine.cli.reading import heading
from engine.cli.replay import INFERRED, marked_time, unknown_name
from engine.cli.terminal import say, say_json, say_table
from engine.cli.values import Point
from engine.cli.why import who_is_missing
from projections.history.accounting import Accounting
from projections.history.accounts import Account
from projections.history.audit import Audit
from projections.history.changes import Change
from projections.history.stats import is_from
from statecharts.model.records import Record


class ChangePrinter:
    """Tells what it was fed since it last spoke, so that it can follow a live log."""

    def __init__(self, name: str | None, as_json: bool, follows: bool, since: Point, audit: Audit) -> None:
        self._name, self._as_json, self._follows, self._since = name, as_json, follows, since
        self._accounting = Accounting(audit, self._take, self._note_gone)
        self._untold: list[Change] = []
        self._is_known = self._has_begun = False

    def feed(self, record: Record) -> None:
        self._accounting.feed(record)

    def flush(self, origin: str) -> None:
        self._accounting.end_round()
        fleet = self._accounting.fleet
        changes, self._untold = self._untold, []
        if self._name and not self._is_known and not self._follows:
            known = {*self._accounting.names, *fleet.nodes, *fleet.pools_by_name}
            if self._name not in known:
                raise unknown_name(self._name, known)
        if not self._as_json:
            self._show(changes, heading(fleet, origin))
        self._has_begun = True
        sys.stdout.flush()

    def _note_gone(self, account: Account) -> None:
        self._is_known |= self._name in account.names

    def _take(self, change: Change) -> None:
        if self._name and self._name not in self._accounting.names_for(change):
            return
        self._is_known = True
        if not is_from(self._since, change.seq, change.time):
            return
        if self._as_json:
            say_json(change, indent=0)
        else:
            self._untold.append(change)

    def _show(self, changes: list[Change], title: str) -> None:
        if not self._has_begun:
            say(title)
            if self._accounting.fleet.is_dump:
                say("A dump shows only deletions that are under way, and what differs from an earlier dump")
        if not changes and not self._follows:
            fleet = self._accounting.fleet
            is_covered = is_from(self._since, fleet.seq, fleet.now)
            say("No changes by people or other controllers" if is_covered else "The log ends before --since")
            return
        rows = list(map(_row, changes))
        say_table(["SEQ", "TIME", "KIND", "NAME", "BY", "WHAT"], rows, with_header=not self._has_begun)
        if any(change.inferred for change in changes):
            say(INFERRED)
        if not self._follows and not all(change.who for change in changes):
            say(who_is_missing(self._accounting.audit))


def _row(change: Change) -> list[object]:
    time = marked_time(change.time, change.inferred)
    what = f"{change.what}; {change.why}" if change.why else change.what
    return [change.seq, time, change.kind, change.name, change.who or "unknown", what]
