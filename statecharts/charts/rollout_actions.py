"""What each state of the `rollout` chart does. The table is at the end."""

from typing import Literal

from statecharts.charts.chart import Action
from statecharts.model import effects
from statecharts.model.pairing import may_act_on
from statecharts.model.states import RolloutState
from statecharts.policies.rollout_scope import RolloutScope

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
    pairs = tuple(effects.Replacement(new.ref, old.ref) for new, old in r.pairs)
    return effects.SwapMachines(r.ref, pairs) if pairs and not r.stale_marks else None


def unmark_machines(r: RolloutScope) -> effects.UnmarkMachines | None:
    refs = tuple(each.ref for each in r.stale_marks if may_act_on(each.view))
    return effects.UnmarkMachines(r.ref, refs) if refs else None


def delete_needless(r: RolloutScope) -> effects.DeleteReplacements | None:
    refs = tuple(each.ref for each in r.needless if may_act_on(each.view))
    return effects.DeleteReplacements(r.ref, refs) if refs and not r.is_unknown else None


def inspect_pods(r: RolloutScope) -> effects.InspectPods | None:
    refs = tuple(each.ref for each in r.due if each.holding_pods)
    return effects.InspectPods(r.ref, refs) if refs else None


def complete_rollout(r: RolloutScope) -> effects.CompleteRollout | None:
    is_complete = r.settings.request and not r.in_flight and not r.awaits_ec2_until
    return effects.CompleteRollout(r.ref, r.settings.request) if is_complete else None


UPKEEP = (unmark_machines, delete_needless)
ACTIONS: dict[Path, tuple[Action[RolloutScope], ...]] = {
    "Replacing": (*UPKEEP, create_infra, inspect_pods),
    "Replacing.Launching": (create_replacements,),
    "Replacing.Swapping": (swap_machines, create_replacements),
    "Waiting.Paused": (unmark_machines,),
    "Waiting.Stalled": (*UPKEEP, create_infra),
    "Waiting.Blocked": (*UPKEEP, create_infra, inspect_pods),
    "Waiting.Scheduled": UPKEEP,
    "Finishing": (*UPKEEP, complete_rollout),
}
