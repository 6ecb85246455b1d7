"""The links of a chain of causes, and the words for each."""

from datetime import datetime

from msgspec import Struct

from projections.history.changes import Change, Field, fields_in_words, fields_of
from projections.wording import moment
from statecharts.model.records import Record
from statecharts.model.views import MachineView, SetView
from statecharts.policies.edits import DELETE_MARKS
from statecharts.policies.rollouts.outdated import Reason


class Link(Struct, rename="camel"):
    code: str
    message: str
    seq: int
    time: datetime
    likely: bool = False
    manager: str | None = None
    user: str | None = None
    fields: list[Field] = []

    @property
    def words(self) -> str:
        return f"likely {self.message}" if self.likely else self.message


def at(source: Record | Change, code: str, message: str, likely: bool = False) -> Link:
    return Link(code, message, source.seq, source.time, likely)


def from_change(code: str, message: str, change: Change, likely: bool = False) -> Link:
    return Link(code, message, change.seq, change.time, likely, change.manager, change.user, change.fields)


def scaled(verb: str, change: Change, likely: bool) -> Link:
    code = "ScaledUp" if verb == "created" else "ScaledDown"
    return from_change(code, f"{verb} because set {change.name} was {change.what}{change.by}", change, likely)


def edited(change: Change) -> Link:
    whose = f"set {change.name}" if change.kind == "MachineSet" else f"{change.kind} {change.name}"
    return from_change("Edited", f"{whose} was {change.what}{change.by}", change)


def deleted(change: Change) -> Link:
    return from_change("Deleted", f"deleted{change.by}", change)


def choice(view: MachineView, owner: SetView, marking: Change | None, gone: Change, likely: bool) -> Link:
    """Why a set that had too many Machines chose this one."""
    marks = view.annotations | (view.mirror.annotations if view.mirror else {})
    if mark := next((key for key in DELETE_MARKS if marks.get(key)), ""):
        if marking:
            words = f"chosen because it was annotated {mark}{marking.by}"
            return from_change("Marked", words, marking, likely)
        code, words = "Marked", f"chosen because it is annotated {mark}"
    elif not owner.replicas:
        code, words, likely = "NoneKept", "the set keeps no Machine", False
    elif view.error_reason or view.error_message:
        code, words = "Failed", "chosen because it had failed"
    elif owner.delete_policy in ("Newest", "Oldest"):
        code, words = owner.delete_policy, f"chosen as the {owner.delete_policy.lower()}"
    elif view.node is None:
        code, words = "NoNode", "chosen because it had no Node"
    else:
        code, words = "Random", "chosen among equals, under the deletePolicy Random"
    return at(gone, code, words, likely)


def outdated(name: str, reasons: list[Reason], seq: int, time: datetime) -> list[Link]:
    found = []
    if drift := fields_of(reason for reason in reasons if reason.code == "Drifted"):
        message = f"{name} differed from the template: {fields_in_words(drift)}"
        found.append(Link("Drifted", message, seq, time, fields=drift))
    for reason in reasons:
        when = moment(reason.time) if reason.time else ""
        messages = {
            "Expired": f"{name} reached its maximum age at {when}",
            "ScheduledEvent": f"AWS scheduled an {reason.field} of {name} for {when}",
            "Requested": "the rollout was asked to replace every Machine",
        }
        if reason.code != "Drifted":
            found.append(Link(reason.code, messages[reason.code], seq, time))
    return found
