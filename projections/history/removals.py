"""Why a Machine was deleted: by our own request, or by what other controllers would do."""

from msgspec.structs import replace

from projections.history import links
from projections.history.accounts import Account, Intent
from projections.history.changes import Change
from projections.history.links import Link
from projections.wording import counted
from statecharts.model import effects as e
from statecharts.model import names
from statecharts.model.views import MachineView, SetView
from statecharts.policies.edits import MARKS
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet

CONTROLLERS = ("system:serviceaccount:", "system:kube-controller-manager")  # how their users' names begin


def requested(account: Account, intent: Intent, change: Change) -> list[Link]:
    record, of, likely = intent.record, account.of, intent.is_in_doubt

    def link(code: str, words: str) -> Link:
        return Link(code, words, record.seq, record.time, likely)

    match record.effect:
        case e.ScaleDown() if of:
            return scaled_down(account, of, change, likely, counts=True)
        case e.Remediate(check=check):
            plain = link("Unhealthy", f"removed because MachineHealthCheck {check.name} found it unhealthy")
            return [link("Unhealthy", account.unhealthy.message) if account.unhealthy else plain]
        case e.Evacuate():
            return [link("SpotReclaimed", "removed because AWS was taking its spot instance back")]
        case e.ReplaceMachines():
            first = link("OldBootImage", "removed because it never joined, on the set's former boot image")
            return [first, of.repair] if of and of.repair else [first]
        case e.DeleteReplacements(machine_set=ref):
            return [link("NotNeeded", f"removed because the rollout of set {ref.name} no longer needed it")]
    return [link("Surplus", "removed because its set had too many Machines")]


def inferred(fleet: Fleet, account: Account, change: Change, is_missed: bool) -> list[Link]:
    """`is_missed` says that its set now has too few Machines."""
    of, machine = account.of, account.entity
    assert isinstance(machine, Machine)
    if is_by_a_person(change):
        return []
    if of and of.deletion:
        return [with_set(of.deletion, likely=False)]
    is_marked = names.REPLACED_BY_ANNOTATION in machine.view.annotations
    may_be_surplus = of and (of.excess or is_marked or of.entity.request_for(e.ScaleDown))
    if of and may_be_surplus and not is_missed:
        return scaled_down(account, of, change, likely=True, counts=True)
    node = fleet.nodes.get(machine.node.name) if machine.node else None
    if machine.interrupted or (node and node.condition(names.TERMINATING_CONDITION).status == "True"):
        words = "removed because AWS was taking its spot instance back"
        return [Link("SpotReclaimed", words, change.seq, change.time, likely=True)]
    if account.unhealthy and not fleet.manages("health") and not fleet.is_dump:
        return [replace(account.unhealthy, likely=True)]
    return []


def scaled_down(
    account: Account, of: Account, change: Change, likely: bool, counts: bool = False
) -> list[Link]:
    view, machine_set = account.entity.view, of.entity.view
    assert isinstance(view, MachineView) and isinstance(machine_set, SetView)
    if new := view.annotations.get(names.REPLACED_BY_ANNOTATION):
        words = f"removed because a rollout of set {machine_set.name} replaced it with {new}"
        return [Link("Rollout", words, change.seq, change.time, likely), *account.due]
    if of.shrinking and (of.excess or not counts):
        of.excess -= counts
        first = links.scaled("removed", of.shrinking, likely)
    else:
        wanted = counted(machine_set.replicas, "replica")
        words = f"removed because set {machine_set.name} had more Machines than its {wanted}"
        first = Link("Surplus", words, change.seq, change.time, likely)
    return [first, links.choice(view, machine_set, account.last_edit(*MARKS), change, likely)]


def with_set(deletion: Change, likely: bool) -> Link:
    words = f"removed because set {deletion.name} was deleted{deletion.by}"
    return links.of_change("SetDeleted", words, deletion, likely)


def is_by_a_person(change: Change) -> bool:
    return bool(change.user) and not change.user_is_likely and not str(change.user).startswith(CONTROLLERS)
