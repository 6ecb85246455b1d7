"""The changes that a record shows: what was created, edited or deleted, and by whom."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct, field

from projections.history.audit import Audit, User
from statecharts.model import records as r
from statecharts.model.views import ApiObjectView, MachineView, NodeView, PoolView, SetView
from statecharts.policies.edits import CREATION, Edit, edits
from statecharts.policies.rollouts.outdated import Reason
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet

OUR_MANAGER = "machinelog"
UNKNOWN = "(by whom is not recorded)"
CONTROLLER_USERS = ("system:serviceaccount:", "system:kube-controller-manager")  # how their names begin
KINDS = {MachineView: "Machine", SetView: "MachineSet", NodeView: "Node", PoolView: "MachineConfigPool"}
View = MachineView | SetView | NodeView | PoolView
Seen = r.MachineSeen | r.SetSeen | r.NodeSeen | r.PoolSeen


class Field(Struct):
    field: str
    old: str | None
    new: str | None


class Change(Struct, rename="camel"):
    seq: int
    time: datetime
    kind: str
    name: str
    action: str  # created, scaled, edited or deleted
    fields: list[Field] = []
    manager: str | None = None
    user: str | None = None
    user_is_likely: bool = False
    inferred: bool = False
    why: str | None = field(default=None, name="cause")

    @property
    def what(self) -> str:
        if self.action == "scaled":
            return f"scaled {self.fields[0].old} → {self.fields[0].new}"
        return f"{self.action}: {fields_in_words(self.fields)}" if self.fields else self.action

    @property
    def who(self) -> str:
        if self.user:
            user = f"likely {self.user}" if self.user_is_likely else self.user
            return f"{user} ({self.manager})" if self.manager else user
        return self.manager or ""

    @property
    def by(self) -> str:
        return f" by {self.who}" if self.who else f" {UNKNOWN}"

    @property
    def is_by_a_person(self) -> bool:
        return not (self.user is None or self.user_is_likely or self.user.startswith(CONTROLLER_USERS))


def fields_of(found: Iterable[Edit | Reason]) -> list[Field]:
    return [Field(edit.field, edit.old or None, edit.new or None) for edit in found]


def fields_in_words(fields: Iterable[Field | Edit], arrow: str = "→") -> str:
    return ", ".join(f"{edit.field} {edit.old or 'unset'} {arrow} {edit.new or 'unset'}" for edit in fields)


def view_before(fleet: Fleet, subject: View | r.ObjectGone) -> View | None:
    uid = subject.uid
    if type(subject) is not NodeView and (entity := entity_with(fleet, uid)):
        for view in entity.objects.values():
            if view.uid == uid:
                return view
    if uid in fleet.pools:
        return fleet.pools[uid].view
    node = fleet.nodes.get(subject.name)
    return node if node and node.uid == uid else None


def entity_with(fleet: Fleet, uid: str) -> Machine | MachineSet | None:
    """The Machine or set of that object. Most are Machines, whose id is their object's UID."""
    if uid in fleet.machines:
        return fleet.machines[uid]
    found = fleet.machines.find(("uid", uid)) or fleet.sets.find(("uid", uid))
    return found[0] if found else None


def logged_kind(view: View) -> str:
    """As the log names it, such as CapiMachine."""
    kind = KINDS[type(view)]
    return f"Capi{kind}" if isinstance(view, ApiObjectView) and view.api == "ClusterAPI" else kind


def _change(record: r.Record, view: View, action: str, user: User, manager: str = "") -> Change:
    kind = KINDS[type(view)]
    change = Change(record.seq, record.time, kind, view.name, action, manager=manager or None)
    change.user, change.user_is_likely = user.name or None, user.is_likely
    return change


def creation(record: r.Record, view: View, audit: Audit) -> Change:
    user = audit.at(logged_kind(view), view.name, "create", view.created)
    manager = record.managers.get(CREATION, "") if isinstance(record, Seen) else ""
    return _change(record, view, "created", user, manager)


def deletion(record: r.Record, view: View, audit: Audit) -> Change:
    """managedFields do not say who deleted an object."""
    kind = logged_kind(view)
    if view.deleted:
        return _change(record, view, "deleted", audit.at(kind, view.name, "delete", view.deleted))
    return _change(record, view, "deleted", audit.deleter(kind, view.name, view.created, record.time))


def editing(record: Seen, before: View, last_seen: datetime, audit: Audit) -> list[Change]:
    """One change for each manager, with scaling apart from the rest."""
    view = record.view
    groups: dict[tuple[bool, str], list[Edit]] = {}
    for edit in edits(before, view):
        groups.setdefault((edit.field == "replicas", record.managers.get(edit.field, "")), []).append(edit)
    changes = []
    for (scales, manager), found in groups.items():
        user = audit.editor(logged_kind(view), view.name, last_seen, record.time, manager, scales)
        changes.append(_change(record, view, "scaled" if scales else "edited", user, manager))
        changes[-1].fields = fields_of(found)
    return changes
