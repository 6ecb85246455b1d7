"""Follows a log, and keeps for each Machine and set why it came, what was done to it, and why it went.

A link is certain where machinelog's own request made it. Beside other controllers it is inferred from what
they would do, and is likely. Nothing is kept of what has gone, but by those who were handed it.
"""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, get_args

from msgspec.structs import replace

from projections.history import changes, links, removals
from projections.history.accounts import Account, Intent
from projections.history.audit import Audit
from projections.history.changes import OUR_MANAGER, Change
from projections.history.links import Link
from projections.history.removals import is_by_a_person
from projections.wording import counted, moment
from statecharts.model import effects as e
from statecharts.model import names
from statecharts.model import records as r
from statecharts.model.views import ApiObjectView, MachineView, NodeView, ObjectView, PoolView, SetView
from statecharts.policies import health
from statecharts.policies.edits import MARKS, spec_edits
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.membership import members_of
from statecharts.policies.rollouts import outdated
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply

RACE = timedelta(seconds=2)  # by which one watch may run ahead of another
AFTERMATH = timedelta(seconds=30)  # in which a request that has ended may still show its effect
REMOVALS = (e.ScaleDown, e.Remediate, e.ReplaceMachines, e.Evacuate, e.DeleteReplacements)
EXPLAINING = frozenset([*REMOVALS, e.CreateMachine, e.CreateReplacements, e.SwapMachines])
REPAIR = e.RepairBootImage.stored_name()


class Accounting:
    def __init__(
        self,
        audit: Audit,
        on_change: Callable[[Change], None] = lambda change: None,
        on_gone: Callable[[Account], None] = lambda account: None,
    ) -> None:
        """`on_change` gets the changes that were not machinelog's own."""
        self.fleet, self.audit = Fleet(), audit
        self.accounts: dict[str, Account] = {}
        self._on_change, self._on_gone = on_change, on_gone
        self._began: datetime | None = None
        self._last_seen: dict[str, datetime] = {}  # by UID
        self._intents: dict[int, list[Account]] = {}  # by the seq of an open request
        self._changes: list[Change] = []  # this and the next three are of the present round
        self._new: list[tuple[Account, Change]] = []
        self._leaving: list[Account] = []
        self._gone: list[Account] = []
        # Most records need no more than the fold, and a table finds that out sooner than a `match`.
        self._after: dict[type, Callable[[Any], None]] = {
            r.Transitioned: self._step,
            r.Requested: self._request,
            **dict.fromkeys((r.Voided, *get_args(r.Outcome)), self._settle),
            r.InstanceBound: lambda record: self._add_name(record, record.instance),
            r.NodeLinked: lambda record: self._add_name(record, record.node.name),
            r.Restored: self._restore,
        }
        self._instead: dict[type, Callable[[Any], None]] = {  # these apply the record themselves
            **dict.fromkeys(get_args(changes.Seen), self._see),
            r.ObjectGone: self._lose,
        }

    def feed(self, record: r.Record) -> None:
        if record.time != self.fleet.now:
            self.end_round()
            self._began = self._began or record.time
        if (kind := type(record)) in self._instead:
            self._instead[kind](record)
            return
        apply(self.fleet, record)
        if kind in self._after:
            self._after[kind](record)

    def end_round(self) -> None:
        """Only now is it known what else happened at the same time."""
        if not (self._changes or self._new or self._leaving or self._gone):
            return
        for account in self._leaving:
            self._explain_deletion(account)
        for account, change in self._new:
            self._explain_creation(account, change)
        for change in sorted(self._changes, key=lambda each: each.seq):
            self._on_change(replace(change, inferred=self.fleet.is_inferring))
        for account in self._gone:
            self.accounts.pop(account.entity.id, None)
            self._on_gone(account)
        self._changes, self._new, self._leaving, self._gone = [], [], [], []

    @property
    def names(self) -> set[str]:
        return {name for each in self.accounts.values() for name in each.names}

    def names_for(self, change: Change) -> set[str]:
        """All that a change of this round concerns: its object, that one's Machine, and that one's set."""
        key = ("node" if change.kind == "Node" else "name", change.name)
        machines = self.fleet.machines.find(key) if change.kind in ("Node", "Machine") else []
        accounts = [self.accounts[each.id] for each in machines if each.id in self.accounts]
        accounts += (each for each in self._gone if change.name in each.names)
        accounts += [each.of for each in accounts if each.of]
        return {change.name}.union(*(each.names for each in accounts))

    def _see(self, record: changes.Seen) -> None:
        fleet, view = self.fleet, record.view
        before = changes.view_before(fleet, view)
        last_seen, self._last_seen[view.uid] = self._last_seen.get(view.uid, view.created), record.time
        if view.deleted and isinstance(before, MachineView) and not before.deleted:
            self._assess(before, record)
        known = changes.entity_with(fleet, view.uid) if type(view) is SetView else None
        template = known.view.aws if known else None
        apply(fleet, record)
        found = [] if before is None else changes.editing(record, before, last_seen, self.audit)
        if not isinstance(view, ApiObjectView):
            self._see_other(record, before, found)
        elif entity := changes.entity_with(fleet, view.uid):
            account = self.accounts.get(entity.id) or self._meet(entity, record)
            if isinstance(entity, Machine):
                self._note_names(account, entity)
            elif view.deleted and entity.view.deleted:
                self._lose_set(account, record, view)
            for change in found:
                fields = {each.field for each in change.fields}
                if view.api == entity.view.api or "authoritativeAPI" in fields:  # else a mirror has followed
                    if "infrastructureRef" in fields:
                        change.fields += changes.fields_of(spec_edits(template, entity.view.aws))
                    self._edit(account, change)

    def _see_other(self, record: changes.Seen, before: ObjectView | None, found: list[Change]) -> None:
        view = record.view
        if isinstance(view, PoolView):
            self._changes += found
            if before is None and self._is_new(view):
                self._changes.append(changes.creation(record, view, self.audit))
            return
        machines = self.fleet.machines.find(("node", view.name)) if found else []
        selectors = " ".join(str(each.view.selector) for each in self.fleet.pools.values()) if found else ""
        for change in found:
            change.fields = [each for each in change.fields if _moves_pods_or_pools(each.field, selectors)]
            is_ours = change.manager == OUR_MANAGER or (
                not change.manager and any(self._is_at_work_on_node(each) for each in machines)
            )
            if change.fields and not is_ours:
                self._changes.append(change)
                for machine in (each for each in machines if each.id in self.accounts):
                    self.accounts[machine.id].edits.append(change)

    def _is_at_work_on_node(self, machine: Machine) -> bool:
        requests = (machine.request_for(e.Drain), machine.request_for(e.LabelNode))
        return any(each and not each.withheld for each in requests)

    def _is_new(self, view: ObjectView) -> bool:
        """Whether it was created while the log was kept."""
        later = self._began is not None and view.created > self._began
        return not self.fleet.is_dump and (later or self.fleet.sources.is_synced(changes.logged_kind(view)))

    def _meet(self, entity: Machine | MachineSet, record: r.Record) -> Account:
        view = entity.view
        account = self.accounts[entity.id] = Account(entity, {entity.name})
        change = changes.creation(record, view, self.audit)
        if isinstance(record, r.Restored) or not self._is_new(view):
            source = "a dump does not say why" if self.fleet.is_dump else "that was before the log begins"
            owner = f" for {view.owner.kind} {view.owner.name}" if view.owner else ""
            words = f"created at {moment(view.created)}{owner}{change.by}; {source}"
            account.why_created = [links.of_change("Earlier", words, replace(change, time=view.created))]
            if isinstance(record, r.SetSeen) and (manager := record.managers.get("replicas")):
                words = f"its replicas were last set, to {record.view.replicas}, by {manager}"
                account.why_created.append(Link("Scaled", words, record.seq, record.time, manager=manager))
        elif isinstance(view, SetView):
            size = f"with {counted(view.replicas, 'replica')}{change.by}"
            account.why_created = [links.of_change("Created", f"created {size}", change)]
            words = f"created because set {view.name} was created {size}"
            self._open(account, view.replicas, [links.of_change("SetCreated", words, change)])
            self._changes.append(change)
        else:
            self._new.append((account, change))
        return account

    def _add_name(self, record: r.Record, name: str) -> None:
        if account := self.accounts.get(record.entity):
            account.names.add(name)

    def _note_names(self, account: Account, machine: Machine) -> None:
        view = machine.view
        for name in (view.named_instance, machine.instance_id, view.node and view.node.name):
            if name:
                account.names.add(name)
        if machine.node:
            account.names.add(machine.node.name)
        if view.owner and not view.mirror and view.owner.uid in self.fleet.sets:  # quicker than the index
            account.of = self.accounts.get(view.owner.uid)
        elif owner := self.fleet.set_of(view):
            account.of = self.accounts.get(owner.id)
        elif not view.owner and not view.replacement_for:
            account.of = None

    def _restore(self, record: r.Restored) -> None:
        """A snapshot has new entities, and no causes."""
        fleet, earlier, self.accounts = self.fleet, self.accounts, {}
        self._intents.clear()
        entities: list[Machine | MachineSet] = [*fleet.sets.values(), *fleet.machines.values()]
        for entity in entities:
            account = self.accounts[entity.id] = (
                earlier.pop(entity.id) if entity.id in earlier else self._meet(entity, record)
            )
            account.entity = entity
            if isinstance(entity, Machine):
                self._note_names(account, entity)
            if entity.view.deleted and not account.deletion:
                account.deletion = change = changes.deletion(record, entity.view, self.audit)
                words = f"deleted at {moment(entity.view.deleted)}{change.by}; the log has no record of that"
                account.why_removed = [links.of_change("Deleted", words, change)]
        for account in earlier.values():
            lost = Link("Deleted", "went while records were lost", record.seq, record.time)
            account.why_removed = account.why_removed or [lost]
            self._on_gone(account)

    def _edit(self, account: Account, change: Change) -> None:
        if _is_ours(account, change):
            change.manager = OUR_MANAGER
        else:
            self._changes.append(change)
        account.edits.append(change)
        if change.action != "scaled":
            return
        old, new = int(change.fields[0].old or 0), int(change.fields[0].new or 0)
        if account.vacancies:
            account.keep_vacancies(old - self._size(account))
        if new > old:
            spared = min(account.excess, new - old)
            account.excess -= spared
            self._open(account, new - old - spared, [links.scaled("created", change, likely=False)])
            return
        account.shrinking, count = change, old - new
        for earlier, machine in self._unexplained(account, "deleted", count):
            machine.why_removed = removals.scaled_down(machine, account, earlier, likely=True)
        while count > 0 and account.vacancies:
            vacant, why = account.vacancies.pop()
            count -= vacant
            account.vacancies += [(-count, why)] * (count < 0)
        account.excess += max(count, 0)

    def _open(self, machine_set: Account, count: int, why: list[Link]) -> None:
        for _, machine in self._unexplained(machine_set, "created", count):
            count, machine.why_created = count - 1, [replace(why[0], likely=True), *why[1:]]
        machine_set.vacancies += [(count, why)] * (count > 0)

    def _unexplained(self, machine_set: Account, action: str, most: int) -> list[tuple[Change, Account]]:
        """Takes out those of its Machines that were seen to come or go just before their cause was."""
        recent = [each for each in machine_set.unexplained if self.fleet.now - each[0].time <= RACE]
        taken = [each for each in recent if each[0].action == action][:most]
        ids = {id(each) for each in taken}
        machine_set.unexplained = [each for each in recent if id(each) not in ids]
        return taken

    def _leave_unexplained(self, account: Account, change: Change) -> None:
        if (of := account.of) and not self.fleet.manages("machines") and not is_by_a_person(change):
            if of.unexplained and change.time - of.unexplained[-1][0].time > RACE:
                of.unexplained.clear()
            of.unexplained.append((change, account))

    def _request(self, record: r.Requested) -> None:
        if type(effect := record.effect) not in EXPLAINING:
            return
        account = self.accounts.get(record.entity)
        if isinstance(effect, REMOVALS):
            refs = effect.machines if isinstance(effect, e.DeleteReplacements) else effect.victims
            found = self.fleet.machines.find(*(("uid", each.uid) for each in refs)) if refs else []
            self._intents[record.seq] = [self.accounts[m.id] for m in found if m.id in self.accounts]
            for victim in self._intents[record.seq]:
                victim.intent = Intent(record)
        elif account and isinstance(effect, e.CreateMachine):
            account.planned[effect.name] = None
        elif account and isinstance(effect, e.CreateReplacements):
            for each in effect.replacements:
                account.planned[each.new.name] = self._replacing(account, each, record)
        elif account and isinstance(effect, e.SwapMachines):
            for each in effect.replacements:
                self._replacing(account, each, record)
        while account and len(account.planned) > 1000:  # of requests that came to nothing
            del account.planned[next(iter(account.planned))]

    def _replacing(self, machine_set: Account, pair: e.Replacement, record: r.Record) -> list[Link]:
        fleet, of = self.fleet, machine_set.entity.view
        assert isinstance(of, SetView)
        why: list[Link] = []
        for old in fleet.machines.find(("uid", pair.old.uid)):
            found = outdated.reasons(fleet, old.view, of, fleet.instances.get(old.instance_id))
            found = outdated.reasons_to_replace(found, old.view, of)
            why = links.due(old.name, found, record.seq, record.time)
            edits = [machine_set.last_edit(each.field) for each in found if each.code == "Drifted"]
            edits.append(machine_set.last_edit(names.ROLLOUT_ANNOTATION, names.ROLLOUT_START_ANNOTATION))
            why += {id(each): links.edited(each) for each in edits if each}.values()
            if old.id in self.accounts:
                self.accounts[old.id].due = why
        words = f"created by a rollout of set {of.name}, to replace {pair.old.name}"
        return [Link("Rollout", words, record.seq, record.time), *why]

    def _settle(self, record: r.Voided | r.Outcome) -> None:
        if self._intents:
            self._end_intents(record)
        if record.key == REPAIR and isinstance(record, r.EffectSucceeded) and record.entity in self.accounts:
            account = self.accounts[record.entity]
            words = f"machinelog repaired the boot image of set {account.entity.name}. {record.note}"
            account.repair = Link("BootImageRepaired", words.strip(". "), record.seq, record.time)

    def _end_intents(self, record: r.Voided | r.Outcome) -> None:
        seq = (record.request if isinstance(record, r.Voided) else record.cause) or 0
        is_open = isinstance(record, r.EffectFailed) and not record.final
        for victim in self._intents.get(seq, []) if is_open else self._intents.pop(seq, []):
            if (intent := victim.intent) and intent.record.seq == seq and not victim.deletion:
                intent.ended = None if is_open else record.time
                intent.is_in_doubt = not isinstance(record, r.EffectSucceeded)
                victim.intent = None if isinstance(record, r.EffectDeclined) else intent

    def _assess(self, view: MachineView, record: r.Record) -> None:
        """Before its deletion is applied. Another controller's clock may be ahead of our timer."""
        for machine in self.fleet.machines.find(("uid", view.uid)):
            for check in (each.view for each in self.fleet.checks.values() if not each.view.paused):
                found = health.assess_in(self.fleet, check, machine)
                is_due = found.health == "Unhealthy" or (found.due and found.due <= record.time + RACE)
                if is_due and machine.id in self.accounts:
                    words = (
                        f"removed because MachineHealthCheck {check.name} found it unhealthy: {found.reason}"
                    )
                    link = Link("Unhealthy", words, record.seq, record.time)
                    account = self.accounts[machine.id]
                    asker = account.intent.record.entity if account.intent else ""
                    account.unhealthy = link if check.uid == asker else account.unhealthy or link

    def _step(self, record: r.Transitioned) -> None:
        if record.chart != "machine" or not (account := self.accounts.get(record.entity)):
            return
        account.entered, machine = record, account.entity
        assert isinstance(machine, Machine)
        if record.dest == "Failed":
            failure = MachineScope(self.fleet, machine).failure
            words = f"{machine.name} failed: {failure.message if failure else 'no reason was given'}"
            account.failure = Link("Failed", words, record.seq, record.time)
        if not record.dest.startswith("Delet"):
            account.deletion, account.why_removed = None, []  # as after a restore of etcd
        elif not account.deletion:
            account.deletion = changes.deletion(record, machine.view, self.audit)
            self._leaving.append(account)
        if record.dest == "Deleted":
            self._gone.append(account)

    def _lose(self, record: r.ObjectGone) -> None:
        view = changes.view_before(self.fleet, record)
        if isinstance(view, MachineView) and not view.deleted:
            self._assess(view, record)
        sets = self.fleet.sets.find(("uid", view.uid)) if isinstance(view, SetView) else []
        apply(self.fleet, record)
        if view is None:
            return
        self._last_seen.pop(record.uid, None)
        for account in (
            self.accounts[each.id] for each in sets if not each.objects and each.id in self.accounts
        ):
            self._lose_set(account, record, view)
            self._gone.append(account)
        machines = self.fleet.machines.find(("node", view.name)) if isinstance(view, NodeView) else []
        if isinstance(view, PoolView | NodeView) and not any(each.view.deleted for each in machines):
            self._changes.append(change := changes.deletion(record, view, self.audit))
            for machine in (each for each in machines if each.id in self.accounts):
                self.accounts[machine.id].edits.append(change)

    def _lose_set(self, account: Account, record: r.Record, view: ObjectView) -> None:
        if not account.deletion:
            account.deletion = change = changes.deletion(record, view, self.audit)
            account.why_removed = [links.deleted(change)]
            self._changes.append(change)
            for _, machine in self._unexplained(account, "deleted", len(account.unexplained)):
                machine.why_removed = [removals.with_set(change, likely=True)]

    def _explain_creation(self, account: Account, change: Change) -> None:
        of, view = account.of, account.entity.view
        assert isinstance(view, MachineView)
        is_ours = of is not None and view.name in of.planned
        if of and (planned := of.planned.pop(view.name, None)):
            account.why_created = planned
        elif of and of.vacancies and not view.replacement_for and not is_by_a_person(change):
            count, why = of.vacancies.popleft()
            of.vacancies.extendleft([(count - 1, why)] * (count > 1))
            account.why_created = [replace(why[0], likely=not is_ours), *why[1:]]
        elif of and is_ours:
            words = f"created because set {of.entity.name} had too few Machines"
            account.why_created = [Link("TooFew", words, change.seq, change.time)]
        else:
            owner = f" for {view.owner.kind} {view.owner.name}" if view.owner else ", outside any set,"
            account.why_created = [links.of_change("Created", f"created{owner}{change.by}", change)]
            self._changes.append(change)
            self._leave_unexplained(account, change)

    def _explain_deletion(self, account: Account) -> None:
        change, intent, of = account.deletion, account.intent, account.of
        if change is None:
            return
        owner = self.fleet.sets.get(of.entity.id) if of else None
        room = owner.view.replicas - self._size(of) if of and owner and not owner.view.deleted else 0
        if intent and (
            (intent.ended and change.time - intent.ended > AFTERMATH)
            or (is_by_a_person(change) and intent.is_in_doubt)
        ):
            intent = None
        why = (
            removals.requested(account, intent, change)
            if intent
            else removals.inferred(self.fleet, account, change, room > 0)
        )
        account.why_removed = why or [links.deleted(change)]
        if why and change.user:
            account.why_removed.append(links.deleted(change))
        if not why:
            self._leave_unexplained(account, change)
        account.why_removed += [account.failure] if account.failure else []
        if not intent:
            self._changes.append(replace(change, why=why[0].words if why else None))
        if of and room > 0 and account.entity.view.owner:
            of.keep_vacancies(room - 1)
            first = account.why_removed[0]
            words = f"created to replace {account.entity.name}, which was {first.words}"
            replacing = replace(first, code="Replacement", message=words, likely=False)
            self._open(of, 1, [replacing, *account.why_removed[1:]])

    def _size(self, of: Account) -> int:
        """Without the Machines that came in this round."""
        machine_set = self.fleet.sets.get(of.entity.id)
        new = sum(each.of is of and each.entity.view.owner is not None for each, _ in self._new)
        return len(members_of(self.fleet, machine_set).entries) - new if machine_set else 0


def _is_ours(account: Account, change: Change) -> bool:
    """Where no manager is recorded, an open request of ours tells."""

    def asks(effect: type[e.BaseEffect]) -> bool:
        return (request := account.entity.request_for(effect)) is not None and not request.withheld

    fields = change.fields
    # `machinelog rollout` writes these for a person, under the same manager as the daemon.
    if all(each.field.startswith(names.OUR_PREFIX) for each in fields):
        is_asked = asks(e.CompleteRollout) or asks(e.UpdateRolloutAnnotations)
        return is_asked and not any(each.new for each in fields)
    if change.manager:
        return change.manager == OUR_MANAGER
    is_our_mark = all(f.field in MARKS and names.OUR_DELETE_MARK in (f.old, f.new) for f in fields)
    return is_our_mark or (asks(e.RepairBootImage) and any(each.field == "ami" for each in fields))


def _moves_pods_or_pools(field: str, selectors: str) -> bool:
    key = field.removeprefix("label ")
    return key == field or key.startswith(names.NODE_ROLE_PREFIX) or key in re.split(r"[\s,=!()]+", selectors)
