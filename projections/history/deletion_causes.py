"""Why a Machine was deleted: by our own request, or by what other controllers would do."""

from datetime import timedelta

from msgspec.structs import replace

from projections.history import links
from projections.history.accounts import Account, Intent
from projections.history.changes import Change
from projections.history.links import Link
from projections.wording import counted
from statecharts.model import effects as e
from statecharts.model import names
from statecharts.model.views import MachineView, SetView
from statecharts.policies.edits import DELETE_MARKS
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet

AFTERMATH = timedelta(seconds=30)  # in which a request that has ended may still show its effect
UNHEALTHY = "removed because MachineHealthCheck {} found it unhealthy"
RECLAIMED = "removed because AWS was taking its spot instance back"


def intent_behind(account: Account, deletion: Change) -> Intent | None:
    """Our request to delete the Machine, unless this deletion is likelier to be somebody else's."""
    intent = account.intent
    if intent is None or (intent.ended and deletion.time - intent.ended > AFTERMATH):
        return None
    return None if deletion.is_by_a_person and intent.is_in_doubt else intent


def requested(account: Account, intent: Intent, deletion: Change) -> list[Link]:
    owner = account.owner

    def link(code: str, words: str) -> Link:
        return links.at(intent.record, code, words, intent.is_in_doubt)

    match intent.record.effect:
        case e.ScaleDown() if owner:
            return scaled_down(account, owner, deletion, intent.is_in_doubt, uses_excess=True)
        case e.Remediate(check=check):
            words = account.unhealthy.message if account.unhealthy else UNHEALTHY.format(check.name)
            return [link("Unhealthy", words)]
        case e.Evacuate():
            return [link("SpotReclaimed", RECLAIMED)]
        case e.ReplaceMachines():
            first = link("OldBootImage", "removed because it never joined, on the set's former boot image")
            return [first, owner.repair] if owner and owner.repair else [first]
        case e.DeleteReplacements(machine_set=ref):
            return [link("NotNeeded", f"removed because the rollout of set {ref.name} no longer needed it")]
    return [link("Surplus", "removed because its set had too many Machines")]


def inferred(fleet: Fleet, account: Account, deletion: Change, set_is_short: bool) -> list[Link]:
    owner, machine = account.owner, account.entity
    assert isinstance(machine, Machine)
    if deletion.is_by_a_person:
        return []
    if owner and owner.deletion:
        return [with_set(owner.deletion, likely=False)]
    is_replaced = names.REPLACED_BY_ANNOTATION in machine.view.annotations
    if owner and not set_is_short and (owner.excess or is_replaced or owner.entity.request_for(e.ScaleDown)):
        return scaled_down(account, owner, deletion, likely=True, uses_excess=True)
    node = fleet.nodes.get(machine.node.name) if machine.node else None
    if machine.interrupted or (node and node.condition(names.TERMINATING_CONDITION).status == "True"):
        return [links.at(deletion, "SpotReclaimed", RECLAIMED, likely=True)]
    if account.unhealthy and not fleet.manages("health") and not fleet.is_dump:
        return [replace(account.unhealthy, likely=True)]
    return []


def scaled_down(
    account: Account, owner: Account, deletion: Change, likely: bool, uses_excess: bool = False
) -> list[Link]:
    view, machine_set = account.entity.view, owner.entity.view
    assert isinstance(view, MachineView) and isinstance(machine_set, SetView)
    if new := view.annotations.get(names.REPLACED_BY_ANNOTATION):
        words = f"removed because a rollout of set {machine_set.name} replaced it with {new}"
        return [links.at(deletion, "Rollout", words, likely), *account.why_outdated]
    if owner.scale_down and (owner.excess or not uses_excess):
        if uses_excess:
            owner.excess -= 1
        first = links.scaled("removed", owner.scale_down, likely)
    else:
        wanted = counted(machine_set.replicas, "replica")
        words = f"removed because set {machine_set.name} had more Machines than its {wanted}"
        first = links.at(deletion, "Surplus", words, likely)
    return [first, links.choice(view, machine_set, account.last_edit(*DELETE_MARKS), deletion, likely)]


def with_set(deletion: Change, likely: bool) -> Link:
    words = f"removed because set {deletion.name} was deleted{deletion.by}"
    return links.from_change("SetDeleted", words, deletion, likely)
