"""Follows a log, and keeps for each Machine and set why it came, what was done to it, and why it went.

Each has an `Account`. Records leave clues in it: our own requests (`own_requests.py`), edits, and a health
check's verdict. A set's account also counts what its scaling has yet to bring about. Scaling up or losing a
Machine opens vacancies, each with its reason, and a new Machine takes the oldest. Scaling down leaves an
excess, which the next deletions use up (`deletion_causes.py`).

A creation or a deletion is explained at the end of its round, when all of that round's clues are in. Watches
lag one another, so the cause can come later still. The Machine then waits in its set's `unexplained`.

A link is certain where machinelog's own request made it. Beside other controllers it is inferred from what
they would do, and is likely. An account is dropped once its entity has gone, and handed to `on_gone`.
"""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, get_args

from msgspec.structs import replace

from projections.history import changes, deletion_causes, links
from projections.history.accounts import NEWEST, OLDEST, WATCH_SKEW, Account, Accounts
from projections.history.audit import Audit
from projections.history.changes import OUR_MANAGER, Change, View
from projections.history.links import Link
from projections.history.own_requests import OwnRequests, is_our_edit, is_our_node_edit
from projections.wording import counted, moment
from statecharts.model import names
from statecharts.model import records as r
from statecharts.model.views import MachineView, NodeView, PoolView, SetView
from statecharts.policies import health
from statecharts.policies.edits import spec_edits
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.membership import members_of
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply


class Accounting:
    def __init__(
        self,
        audit: Audit,
        on_change: Callable[[Change], None] = lambda change: None,
        on_gone: Callable[[Account], None] = lambda account: None,
    ) -> None:
        """`on_change` gets the changes that were not machinelog's own."""
        self.fleet = Fleet()
        self.audit = audit
        self.accounts = Accounts()
        self._on_change, self._on_gone = on_change, on_gone
        self._requests = OwnRequests(self.fleet, self.accounts)
        self._began: datetime | None = None
        self._last_seen: dict[str, datetime] = {}  # by UID
        self._changes: list[Change] = []  # this and the next three are of the present round
        self._new: list[tuple[Account, Change]] = []
        self._leaving: list[Account] = []
        self._gone: list[Account] = []
        # Most records need no more than the fold, and a table finds that out sooner than a `match`.
        self._after_the_fold: dict[type, Callable[[Any], None]] = {
            r.Transitioned: self._note_transition,
            r.Requested: self._requests.note_request,
            **dict.fromkeys((r.Voided, *get_args(r.Outcome)), self._requests.note_outcome),
            r.InstanceBound: lambda record: self._add_name(record, record.instance),
            r.NodeLinked: lambda record: self._add_name(record, record.node.name),
            r.Restored: self._restore,
        }
        self._around_the_fold: dict[type, Callable[[Any], None]] = {  # these apply the record themselves
            **dict.fromkeys(get_args(changes.Seen), self._see),
            r.ObjectGone: self._lose,
        }

    def feed(self, record: r.Record) -> None:
        if record.time != self.fleet.now:
            self.end_round()
            self._began = self._began or record.time
        if (kind := type(record)) in self._around_the_fold:
            self._around_the_fold[kind](record)
            return
        apply(self.fleet, record)
        if kind in self._after_the_fold:
            self._after_the_fold[kind](record)

    def end_round(self) -> None:
        if not (self._changes or self._new or self._leaving or self._gone):
            return
        for account in self._leaving:
            self._explain_deletion(account)
        for account, change in self._new:
            self._explain_creation(account, change)
        for change in sorted(self._changes, key=lambda change: change.seq):
            self._on_change(replace(change, inferred=self.fleet.is_inferring))
        for account in self._gone:
            self.accounts.pop(account.entity.id, None)
            self._on_gone(account)
        self._changes, self._new, self._leaving, self._gone = [], [], [], []

    @property
    def names(self) -> set[str]:
        return {name for account in self.accounts.values() for name in account.names}

    def names_for(self, change: Change) -> set[str]:
        """All that a change of this round concerns: its object, that one's Machine, and that one's set."""
        accounts = [account for account in self._gone if change.name in account.names]
        if change.kind in ("Node", "Machine"):
            key = "node" if change.kind == "Node" else "name"
            accounts += self.accounts.find(self.fleet, (key, change.name))
        accounts += [account.owner for account in accounts if account.owner]
        return {change.name}.union(*(account.names for account in accounts))

    def _see(self, record: changes.Seen) -> None:
        fleet, view = self.fleet, record.view
        before = changes.view_before(fleet, view)
        last_seen = self._last_seen.get(view.uid, view.created)
        self._last_seen[view.uid] = record.time
        if view.deleted and isinstance(before, MachineView) and not before.deleted:
            self._note_health(before, record)
        known_set = changes.entity_with(fleet, view.uid) if type(view) is SetView else None
        old_template = known_set.view.aws if known_set else None
        apply(fleet, record)
        edits = changes.editing(record, before, last_seen, self.audit) if before else []
        if isinstance(view, NodeView):
            for change in edits:
                self._note_node_edit(change)
        elif isinstance(view, PoolView):
            self._changes += edits
            if before is None and self._is_new(view):
                self._changes.append(changes.creation(record, view, self.audit))
        elif entity := changes.entity_with(fleet, view.uid):
            account = self.accounts.get(entity.id) or self._open_account(entity, record)
            if isinstance(entity, Machine):
                self._note_names_and_owner(account, entity)
            elif view.deleted and entity.view.deleted:
                self._lose_set(account, record, view)
            for change in edits:
                fields = {edit.field for edit in change.fields}
                if view.api == entity.view.api or "authoritativeAPI" in fields:  # else a mirror has followed
                    if "infrastructureRef" in fields:
                        change.fields += changes.fields_of(spec_edits(old_template, entity.view.aws))
                    self._note_edit(account, change)

    def _note_node_edit(self, change: Change) -> None:
        selectors = " ".join(str(pool.view.selector) for pool in self.fleet.pools.values())
        change.fields = [edit for edit in change.fields if _moves_pods_or_pools(edit.field, selectors)]
        machines = self.accounts.find(self.fleet, ("node", change.name))
        if change.fields and not is_our_node_edit(machines, change):
            self._note_change(change, machines)

    def _note_change(self, change: Change, machines: list[Account]) -> None:
        self._changes.append(change)
        for machine in machines:
            machine.edits.append(change)

    def _is_new(self, view: View) -> bool:
        """Whether it was created while the log was kept."""
        if self.fleet.is_dump:
            return False
        is_later = self._began is not None and view.created > self._began
        return is_later or self.fleet.sources.is_synced(changes.logged_kind(view))

    def _open_account(self, entity: Machine | MachineSet, record: r.Record) -> Account:
        view = entity.view
        account = self.accounts[entity.id] = Account(entity, {entity.name})
        change = changes.creation(record, view, self.audit)
        if isinstance(record, r.Restored) or not self._is_new(view):
            source = "a dump does not say why" if self.fleet.is_dump else "that was before the log begins"
            owner = f" for {view.owner.kind} {view.owner.name}" if view.owner else ""
            words = f"created at {moment(view.created)}{owner}{change.by}; {source}"
            account.why_created = [links.from_change("Earlier", words, replace(change, time=view.created))]
            if isinstance(record, r.SetSeen) and (manager := record.managers.get("replicas")):
                words = f"its replicas were last set, to {record.view.replicas}, by {manager}"
                account.why_created.append(Link("Scaled", words, record.seq, record.time, manager=manager))
        elif isinstance(view, SetView):
            size = f"with {counted(view.replicas, 'replica')}{change.by}"
            account.why_created = [links.from_change("Created", f"created {size}", change)]
            words = f"created because set {view.name} was created {size}"
            why = links.from_change("SetCreated", words, change)
            account.open_vacancies(view.replicas, [why], record.time)
            self._changes.append(change)
        else:
            self._new.append((account, change))
        return account

    def _add_name(self, record: r.Record, name: str) -> None:
        if account := self.accounts.get(record.entity):
            account.names.add(name)

    def _note_names_and_owner(self, account: Account, machine: Machine) -> None:
        view = machine.view
        nodes = [node.name for node in (view.node, machine.node) if node]
        account.names.update(filter(None, (view.named_instance, machine.instance_id, *nodes)))
        if view.owner and not view.mirror and view.owner.uid in self.fleet.sets:  # quicker than the index
            account.owner = self.accounts.get(view.owner.uid)
        elif machine_set := self.fleet.set_of(view):
            account.owner = self.accounts.get(machine_set.id)
        elif not view.owner and not view.replacement_for:
            account.owner = None

    def _restore(self, record: r.Restored) -> None:
        """A snapshot has new entities, and no causes."""
        earlier = dict(self.accounts)
        self.accounts.clear()
        self._requests.victims.clear()
        entities: list[Machine | MachineSet] = [*self.fleet.sets.values(), *self.fleet.machines.values()]
        for entity in entities:
            account = earlier.pop(entity.id, None) or self._open_account(entity, record)
            account.entity = entity
            self.accounts[entity.id] = account
            if isinstance(entity, Machine):
                self._note_names_and_owner(account, entity)
            if entity.view.deleted and not account.deletion:
                account.deletion = change = changes.deletion(record, entity.view, self.audit)
                words = f"deleted at {moment(entity.view.deleted)}{change.by}; the log has no record of that"
                account.why_removed = [links.from_change("Deleted", words, change)]
        for account in earlier.values():
            if not account.why_removed:
                account.why_removed = [links.at(record, "Deleted", "went while records were lost")]
            self._on_gone(account)

    def _note_edit(self, account: Account, change: Change) -> None:
        if is_our_edit(account, change):
            change.manager = OUR_MANAGER
        else:
            self._changes.append(change)
        account.edits.append(change)
        if change.action == "scaled":
            self._note_scaling(account, change)

    def _note_scaling(self, machine_set: Account, change: Change) -> None:
        old, new = int(change.fields[0].old or 0), int(change.fields[0].new or 0)
        if machine_set.vacancies:
            machine_set.keep_vacancies(old - self._size(machine_set))
        if new > old:
            spared = min(machine_set.excess, new - old)
            machine_set.excess -= spared
            why = links.scaled("created", change, likely=False)
            machine_set.open_vacancies(new - old - spared, [why], change.time)
            return
        machine_set.scale_down = change
        for deletion, machine in machine_set.take_unexplained("deleted", old - new, change.time):
            machine.why_removed = deletion_causes.scaled_down(machine, machine_set, deletion, likely=True)
        machine_set.excess += machine_set.close_vacancies(old - new, NEWEST)

    def _leave_unexplained(self, account: Account, change: Change) -> None:
        if account.owner and not self.fleet.manages("machines") and not change.is_by_a_person:
            unexplained = account.owner.unexplained
            if unexplained and change.time - unexplained[-1][0].time > WATCH_SKEW:
                unexplained.clear()
            unexplained.append((change, account))

    def _note_health(self, view: MachineView, record: r.Record) -> None:
        """Call it before the deletion is applied. Another controller's clock may be ahead of our timer."""
        checks = [check.view for check in self.fleet.checks.values() if not check.view.paused]
        for account in self.accounts.find(self.fleet, ("uid", view.uid)):
            requester = account.intent.record.entity if account.intent else ""
            for check in checks:
                found = health.assess_in(self.fleet, check, self.fleet.machines[account.entity.id])
                is_due = found.health == "Unhealthy" or (found.due and found.due <= record.time + WATCH_SKEW)
                if is_due and (check.uid == requester or not account.unhealthy):
                    words = f"{deletion_causes.UNHEALTHY.format(check.name)}: {found.reason}"
                    account.unhealthy = links.at(record, "Unhealthy", words)

    def _note_transition(self, record: r.Transitioned) -> None:
        if record.chart != "machine" or not (account := self.accounts.get(record.entity)):
            return
        account.entered = record
        machine = account.entity
        assert isinstance(machine, Machine)
        if record.dest == "Failed":
            failure = MachineScope(self.fleet, machine).failure
            words = f"{machine.name} failed: {failure.message if failure else 'no reason was given'}"
            account.failure = links.at(record, "Failed", words)
        if not record.dest.startswith(("Deleting", "Deleted")):
            account.deletion, account.why_removed = None, []  # as after a restore of etcd
        elif not account.deletion:
            account.deletion = changes.deletion(record, machine.view, self.audit)
            self._leaving.append(account)
        if record.dest == "Deleted":
            self._gone.append(account)

    def _lose(self, record: r.ObjectGone) -> None:
        fleet = self.fleet
        view = changes.view_before(fleet, record)
        if isinstance(view, MachineView) and not view.deleted:
            self._note_health(view, record)
        machine_set = changes.entity_with(fleet, view.uid) if isinstance(view, SetView) else None
        apply(fleet, record)
        if view is None:
            return
        self._last_seen.pop(record.uid, None)
        if machine_set and not machine_set.objects and (account := self.accounts.get(machine_set.id)):
            self._lose_set(account, record, view)
            self._gone.append(account)
        machines = self.accounts.find(fleet, ("node", view.name)) if isinstance(view, NodeView) else []
        goes_with_machine = any(machine.entity.view.deleted for machine in machines)
        if isinstance(view, PoolView | NodeView) and not goes_with_machine:
            self._note_change(changes.deletion(record, view, self.audit), machines)

    def _lose_set(self, account: Account, record: r.Record, view: View) -> None:
        if not account.deletion:
            account.deletion = change = changes.deletion(record, view, self.audit)
            account.why_removed = [links.deleted(change)]
            self._changes.append(change)
            for _, machine in account.take_unexplained("deleted", len(account.unexplained), record.time):
                machine.why_removed = [deletion_causes.with_set(change, likely=True)]

    def _explain_creation(self, account: Account, change: Change) -> None:
        owner, view = account.owner, account.entity.view
        assert isinstance(view, MachineView)
        is_ours = owner is not None and view.name in owner.planned
        if owner and (planned := owner.planned.pop(view.name, None)):
            account.why_created = planned
        elif owner and owner.vacancies and not view.replacement_for and not change.is_by_a_person:
            why = owner.vacancies[OLDEST].why
            owner.close_vacancies(1, OLDEST)
            account.why_created = [replace(why[0], likely=not is_ours), *why[1:]]
        elif owner and is_ours:
            words = f"created because set {owner.entity.name} had too few Machines"
            account.why_created = [links.at(change, "TooFew", words)]
        else:
            whose = f" for {view.owner.kind} {view.owner.name}" if view.owner else ", outside any set,"
            account.why_created = [links.from_change("Created", f"created{whose}{change.by}", change)]
            self._changes.append(change)
            self._leave_unexplained(account, change)

    def _explain_deletion(self, account: Account) -> None:
        change, owner = account.deletion, account.owner
        if change is None:
            return
        machine_set = self.fleet.sets.get(owner.entity.id) if owner else None
        lacking = 0  # how many more Machines the set wants
        if owner and machine_set and not machine_set.view.deleted:
            lacking = machine_set.view.replicas - self._size(owner)
        if intent := deletion_causes.intent_behind(account, change):
            why = deletion_causes.requested(account, intent, change)
        else:
            why = deletion_causes.inferred(self.fleet, account, change, set_is_short=lacking > 0)
            self._changes.append(replace(change, why=why[0].words if why else None))
        if not why:
            self._leave_unexplained(account, change)
        if not why or change.user:
            why.append(links.deleted(change))
        if account.failure:
            why.append(account.failure)
        account.why_removed = why
        if owner and lacking > 0 and account.entity.view.owner:
            owner.keep_vacancies(lacking - 1)
            words = f"created to replace {account.entity.name}, which was {why[0].words}"
            first = replace(why[0], code="Replacement", message=words, likely=False)
            owner.open_vacancies(1, [first, *why[1:]], self.fleet.now)

    def _size(self, account: Account) -> int:
        """Of a set, without the Machines that came in this round."""
        machine_set = self.fleet.sets.get(account.entity.id)
        new = sum(1 for machine, _ in self._new if machine.owner is account and machine.entity.view.owner)
        return len(members_of(self.fleet, machine_set).entries) - new if machine_set else 0


def _moves_pods_or_pools(field: str, selectors: str) -> bool:
    key = field.removeprefix("label ")
    return key == field or key.startswith(names.NODE_ROLE_PREFIX) or key in re.split(r"[\s,=!()]+", selectors)
