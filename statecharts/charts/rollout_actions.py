"""What each state of the `rollout` chart does. The table is at the end."""

from typing import Literal

from statecharts.charts.chart import Action
from statecharts.model import effects
from statecharts.model.pairing import may_act_on
from statecharts.model.states import RolloutState
from statecharts.policies.rollouts import notes
from statecharts.policies.rollouts.scope import RolloutScope

Path = RolloutState | Literal["Replacing", "Waiting"]


def create_replacements(r: RolloutScope) -> effects.CreateReplacements | None:
    return effects.CreateReplacements(r.ref, tuple(r.to_create)) if r.to_create else None


def create_infra(r: RolloutScope) -> effects.CreateReplacementInfra | None:
    """A set would do this for a Machine of its own."""
    bare = [e for e in r.replacements if e.view.api == "ClusterAPI" and not (e.view.infra or e.view.mirror)]
    refs = tuple(each.ref for each in bare if not each.view.provider_id)
    return (
        effects.CreateReplacementInfra(r.ref, refs)
        if refs and r.fleet.sources.is_synced("AWSMachine")
        else None
    )


def swap_machines(r: RolloutScope) -> effects.SwapMachines | None:
    pairs = tuple(effects.Replacement(new.ref, old.ref) for new, old in r.swaps)
    return effects.SwapMachines(r.ref, pairs) if pairs and not r.stale_marks else None


def unmark_machines(r: RolloutScope) -> effects.UnmarkMachines | None:
    refs = tuple(each.ref for each in r.stale_marks if may_act_on(each.view))
    return effects.UnmarkMachines(r.ref, refs) if refs else None


def delete_needless(r: RolloutScope) -> effects.DeleteReplacements | None:
    refs = tuple(each.ref for each in r.to_delete)
    return effects.DeleteReplacements(r.ref, refs) if refs else None


def inspect_pods(r: RolloutScope) -> effects.InspectPods | None:
    refs = tuple(each.ref for each in r.to_inspect)
    return effects.InspectPods(r.ref, refs) if refs else None


def check_workloads(r: RolloutScope) -> effects.CheckWorkloads | None:
    drain = r.settings.drain
    if drain is None or not r.machines_are_known or r.drain_never_began or not r.fleet.manages("rollouts"):
        return None
    is_long = r.long_wait_from is not None and r.long_wait_from <= r.fleet.now
    check = effects.RecheckWorkloads if is_long else effects.CheckWorkloads
    return check(r.ref, drain.machine, r.awaits_pods)


def record_failure(r: RolloutScope) -> effects.RecordFailure | None:
    machine = r.to_give_up
    return effects.RecordFailure(r.ref, machine.ref) if machine else None


def keep_machines(r: RolloutScope) -> effects.KeepMachines | None:
    refs = tuple(each.ref for each in r.let_in_by_hand)
    return effects.KeepMachines(r.ref, refs) if refs and r.fleet.manages("rollouts") else None


def update_annotations(r: RolloutScope) -> effects.UpdateRolloutAnnotations | None:
    if not r.fleet.manages("rollouts") or r.view.deleted or not may_act_on(r.view):
        return None
    changes = notes.changes(r)
    return effects.UpdateRolloutAnnotations(r.ref, changes) if changes else None


def complete_rollout(r: RolloutScope) -> effects.CompleteRollout | None:
    is_complete = r.settings.request and not (r.in_flight or r.awaits_ec2_until or notes.changes(r))
    return effects.CompleteRollout(r.ref, r.settings.request) if is_complete else None


BOOKKEEPING = (update_annotations, keep_machines)
UPKEEP = (*BOOKKEEPING, check_workloads, unmark_machines)
CLEANING = (delete_needless, inspect_pods)
ACTIONS: dict[Path, tuple[Action[RolloutScope], ...]] = {
    "Idle": BOOKKEEPING,
    "Replacing": (*UPKEEP, *CLEANING, create_infra, create_replacements),
    "Replacing.Swapping": (swap_machines,),
    "Waiting": UPKEEP,
    "Waiting.Stalled": (*CLEANING, create_infra, record_failure),
    "Waiting.Blocked": (*CLEANING, create_infra),
    "Waiting.Scheduled": CLEANING,
    "Finishing": (*UPKEEP, *CLEANING, complete_rollout),
}
