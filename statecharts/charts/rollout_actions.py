"""What each state of the `rollout` chart does, for the swaps whose steps ask for it. The table is last."""

from typing import Literal

from statecharts.charts.chart import Action
from statecharts.charts.rollout_notes import note_changes
from statecharts.charts.rollout_steps import Rollout
from statecharts.model import effects
from statecharts.model.pairing import may_act_on
from statecharts.model.states import RolloutState
from statecharts.model.views import Ref

Path = RolloutState | Literal["Replacing", "Waiting"]


def create_replacements(rollout: Rollout) -> effects.CreateReplacements | None:
    due = rollout.old_asking_for(effects.CreateReplacements)
    wanted = tuple(effects.Replacement(Ref(rollout.name_to_replace(old)), old.ref) for old in due)
    return effects.CreateReplacements(rollout.ref, wanted) if wanted else None


def create_infra(rollout: Rollout) -> effects.CreateReplacementInfra | None:
    """A set would do this for a Machine of its own."""
    asking = rollout.new_asking_for(effects.CreateReplacementInfra)
    capi = (new for new in asking if new.view.api == "ClusterAPI")
    refs = tuple(new.ref for new in capi if not (new.view.infra or new.view.mirror or new.view.provider_id))
    is_missing = refs and rollout.fleet.sources.is_synced("AWSMachine")
    return effects.CreateReplacementInfra(rollout.ref, refs) if is_missing else None


def swap_machines(rollout: Rollout) -> effects.SwapMachines | None:
    pairs = tuple(effects.Replacement(new.ref, old.ref) for new, old in rollout.to_swap)
    return effects.SwapMachines(rollout.ref, pairs) if pairs and not rollout.count_at("Abandoned") else None


def unmark_machines(rollout: Rollout) -> effects.UnmarkMachines | None:
    refs = tuple(old.ref for old in rollout.old_asking_for(effects.UnmarkMachines) if may_act_on(old.view))
    return effects.UnmarkMachines(rollout.ref, refs) if refs else None


def delete_needless(rollout: Rollout) -> effects.DeleteReplacements | None:
    refs = tuple(new.ref for new in rollout.to_delete)
    return effects.DeleteReplacements(rollout.ref, refs) if refs else None


def inspect_pods(rollout: Rollout) -> effects.InspectPods | None:
    """Of the Machines whose pods, as they were last seen, keep the rollout from going on."""
    refs = [old.ref for old in rollout.staying(rollout.members.inspected)]
    refs += (new.ref for new in rollout.new_asking_for(effects.InspectPods) if new.holding_pods)
    if rollout.unfit and (old := rollout.candidates[len(rollout.matches)]).pods.resources:
        refs.append(old.ref)
    return effects.InspectPods(rollout.ref, tuple(refs)) if refs else None


def check_workloads(rollout: Rollout) -> effects.CheckWorkloads | None:
    drain = rollout.settings.drain
    if drain is None or not rollout.fleet.manages("rollouts"):
        return None
    if not rollout.machines_are_known or rollout.drain_never_began:
        return None
    is_long = rollout.long_wait_from is not None and rollout.long_wait_from <= rollout.fleet.now
    check = effects.RecheckWorkloads if is_long else effects.CheckWorkloads
    return check(rollout.ref, drain.machine, rollout.awaits_pods)


def record_failure(rollout: Rollout) -> effects.RecordFailure | None:
    machine = rollout.to_give_up
    return effects.RecordFailure(rollout.ref, machine.ref) if machine else None


def keep_machines(rollout: Rollout) -> effects.KeepMachines | None:
    refs = tuple(new.ref for new in rollout.let_in_by_hand)
    return effects.KeepMachines(rollout.ref, refs) if refs and rollout.fleet.manages("rollouts") else None


def update_annotations(rollout: Rollout) -> effects.UpdateRolloutAnnotations | None:
    if not rollout.fleet.manages("rollouts") or rollout.view.deleted or not may_act_on(rollout.view):
        return None
    changes = note_changes(rollout)
    return effects.UpdateRolloutAnnotations(rollout.ref, changes) if changes else None


def complete_rollout(rollout: Rollout) -> effects.CompleteRollout | None:
    request = rollout.settings.request
    is_complete = request and not (rollout.in_flight or rollout.awaits_ec2_until or note_changes(rollout))
    return effects.CompleteRollout(rollout.ref, request) if is_complete else None


BOOKKEEPING = (update_annotations, keep_machines)
UPKEEP = (*BOOKKEEPING, check_workloads, unmark_machines)
CLEANING = (delete_needless, inspect_pods)
ACTIONS: dict[Path, tuple[Action[Rollout], ...]] = {
    "Idle": BOOKKEEPING,
    "Replacing": (*UPKEEP, *CLEANING, create_infra, create_replacements),
    "Replacing.Swapping": (swap_machines,),
    "Waiting": UPKEEP,
    "Waiting.Stalled": (*CLEANING, create_infra, record_failure),
    "Waiting.Blocked": (*CLEANING, create_infra),
    "Waiting.Scheduled": CLEANING,
    "Finishing": (*UPKEEP, *CLEANING, complete_rollout),
}
