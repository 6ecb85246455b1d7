"""The links of a chain of causes, and the words for each."""

from datetime import datetime

from msgspec import Struct

from projections.history.changes import Change, Field
from projections.wording import moment
from statecharts.model.views import MachineView, SetView
from statecharts.policies.edits import MARKS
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
        return "likely " * self.likely + self.message


def of_change(code: str, message: str, change: Change, likely: bool = False) -> Link:
    return Link(code, message, change.seq, change.time, likely, change.manager, change.user, change.fields)


def scaled(verb: str, change: Change, likely: bool) -> Link:
    code = "ScaledUp" if verb == "created" else "ScaledDown"
    return of_change(code, f"{verb} because set {change.name} was {change.what}{change.by}", change, likely)


def edited(change: Change) -> Link:
    whose = f"set {change.name}" if change.kind == "MachineSet" else f"{change.kind} {change.name}"
    return of_change("Edited", f"{whose} was {change.what}{change.by}", change)


def deleted(change: Change) -> Link:
    return of_change("Deleted", f"deleted{change.by}", change)


def choice(view: MachineView, of: SetView, marking: Change | None, gone: Change, likely: bool) -> Link:
    """Why a set that had too many Machines chose this one."""
    marks = view.annotations | (view.mirror.annotations if view.mirror else {})
    if mark := next((key for key in MARKS if marks.get(key)), ""):
        if marking:
            return of_change("Marked", f"chosen because it was annotated {mark}{marking.by}", marking, likely)
        code, words = "Marked", f"chosen because it is annotated {mark}"
    elif not of.replicas:
        code, words, likely = "NoneKept", "the set keeps no Machine", False
    elif view.error_reason or view.error_message:
        code, words = "Failed", "chosen because it had failed"
    elif of.delete_policy in ("Newest", "Oldest"):
        code, words = of.delete_policy, f"chosen as the {of.delete_policy.lower()}"
    elif view.node is None:
        code, words = "NoNode", "chosen because it had no Node"
    else:
        code, words = "Random", "chosen among equals, under the deletePolicy Random"
    return Link(code, words, gone.seq, gone.time, likely)


def due(name: str, reasons: list[Reason], seq: int, time: datetime) -> list[Link]:
    fields = [Field(e.field, e.old or None, e.new or None) for e in reasons if e.code == "Drifted"]
    drift = ", ".join(f"{e.field} {e.old or 'unset'} → {e.new or 'unset'}" for e in fields)
    found = [Link("Drifted", f"{name} differed from the template: {drift}", seq, time, fields=fields)] * bool(
        fields
    )
    for each in (each for each in reasons if each.code != "Drifted"):
        when = moment(each.time) if each.time else ""
        words = {
            "Expired": f"{name} reached its maximum age at {when}",
            "ScheduledEvent": f"AWS scheduled an {each.field} of {name} for {when}",
            "Requested": "the rollout was asked to replace every Machine",
        }
        found.append(Link(each.code, words[each.code], seq, time))
    return found
