"""Notes in the accounts what machinelog itself asked for, so that what follows has a sure cause."""

from projections.history import links
from projections.history.accounts import Account, Accounts, Intent
from projections.history.changes import OUR_MANAGER, Change
from projections.history.links import Link
from statecharts.model import effects as e
from statecharts.model import names
from statecharts.model import records as r
from statecharts.model.views import SetView
from statecharts.policies.edits import DELETE_MARKS
from statecharts.policies.rollouts import outdated
from statecharts.state.fleet import Fleet

REMOVALS = (e.ScaleDown, e.Remediate, e.ReplaceMachines, e.Evacuate, e.DeleteReplacements)
CREATIONS = (e.CreateMachine, e.CreateReplacements, e.SwapMachines)
REPAIR = e.RepairBootImage.stored_name()
MOST_PLANNED = 1000  # for one set; the oldest are of requests that came to nothing


class OwnRequests:
    def __init__(self, fleet: Fleet, accounts: Accounts) -> None:
        self._fleet, self._accounts = fleet, accounts
        self.victims: dict[int, list[Account]] = {}  # by the seq of an open request

    def note_request(self, record: r.Requested) -> None:
        effect = record.effect
        if isinstance(effect, REMOVALS):
            refs = effect.machines if isinstance(effect, e.DeleteReplacements) else effect.victims
            self.victims[record.seq] = self._accounts.find(self._fleet, *(("uid", ref.uid) for ref in refs))
            for victim in self.victims[record.seq]:
                victim.intent = Intent(record)
        elif isinstance(effect, CREATIONS) and (machine_set := self._accounts.get(record.entity)):
            planned = machine_set.planned
            if isinstance(effect, e.CreateMachine):
                planned[effect.name] = None
            else:
                for pair in effect.replacements:
                    why = self._note_replacement(machine_set, pair, record)
                    if isinstance(effect, e.CreateReplacements):
                        planned[pair.new.name] = why
            while len(planned) > MOST_PLANNED:
                del planned[next(iter(planned))]

    def note_outcome(self, record: r.Voided | r.Outcome) -> None:
        if self.victims:
            self._end_intents(record)
        if record.key == REPAIR and isinstance(record, r.EffectSucceeded) and record.entity in self._accounts:
            account = self._accounts[record.entity]
            words = f"machinelog repaired the boot image of set {account.entity.name}. {record.note}"
            account.repair = links.at(record, "BootImageRepaired", words.strip(". "))

    def _note_replacement(self, machine_set: Account, pair: e.Replacement, record: r.Record) -> list[Link]:
        """Notes why the old Machine goes, and gives why the new one comes."""
        fleet, set_view = self._fleet, machine_set.entity.view
        assert isinstance(set_view, SetView)
        why: list[Link] = []
        for old in fleet.machines.find(("uid", pair.old.uid)):
            reasons = outdated.reasons(fleet, old.view, set_view, fleet.instances.get(old.instance_id))
            reasons = outdated.reasons_to_replace(reasons, old.view, set_view)
            why = links.outdated(old.name, reasons, record.seq, record.time)
            edits = [machine_set.last_edit(reason.field) for reason in reasons if reason.code == "Drifted"]
            edits.append(machine_set.last_edit(names.ROLLOUT_ANNOTATION, names.ROLLOUT_START_ANNOTATION))
            why += {id(edit): links.edited(edit) for edit in edits if edit}.values()  # each edit once
            if old.id in self._accounts:
                self._accounts[old.id].why_outdated = why
        words = f"created by a rollout of set {set_view.name}, to replace {pair.old.name}"
        return [links.at(record, "Rollout", words), *why]

    def _end_intents(self, record: r.Voided | r.Outcome) -> None:
        seq = (record.request if isinstance(record, r.Voided) else record.cause) or 0
        is_open = isinstance(record, r.EffectFailed) and not record.final
        victims = self.victims.get(seq, []) if is_open else self.victims.pop(seq, [])
        for victim in victims:
            if (intent := victim.intent) and intent.record.seq == seq and not victim.deletion:
                intent.ended = None if is_open else record.time
                intent.is_in_doubt = not isinstance(record, r.EffectSucceeded)
                if isinstance(record, r.EffectDeclined):
                    victim.intent = None


def is_our_edit(account: Account, change: Change) -> bool:
    """Of a Machine or a set. Where no manager is recorded, an open request of ours tells."""
    fields = change.fields
    # `machinelog rollout` writes these for a person, under the same manager as the daemon.
    if all(edit.field.startswith(names.OUR_PREFIX) for edit in fields):
        is_asked = _is_doing(account, e.CompleteRollout, e.UpdateRolloutAnnotations)
        return is_asked and not any(edit.new for edit in fields)
    if change.manager:
        return change.manager == OUR_MANAGER
    if all(edit.field in DELETE_MARKS and names.OUR_DELETE_MARK in (edit.old, edit.new) for edit in fields):
        return True
    return _is_doing(account, e.RepairBootImage) and any(edit.field == "ami" for edit in fields)


def is_our_node_edit(machines: list[Account], change: Change) -> bool:
    if change.manager:
        return change.manager == OUR_MANAGER
    return any(_is_doing(machine, e.Drain, e.LabelNode) for machine in machines)


def _is_doing(account: Account, *effects: type[e.BaseEffect]) -> bool:
    return any(map(account.entity.request_under_way, effects))
