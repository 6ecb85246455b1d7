"""How a request is named for people."""

from typing import get_args

from projections.wording import some
from statecharts.model import effects as e

RENAMED: dict[str, str] = {effect.stored_name(): effect.__name__ for effect in get_args(e.Effect)}


def request(effect: e.Effect) -> str:
    match effect:
        case e.Terminate():
            return f"Terminate {', '.join(effect.instances)}"
        case e.Drain() | e.RemoveNode() | e.SetProviderId():
            return f"{effect.key} {effect.node.name}"
        case e.ScaleDown() | e.ReplaceMachines() | e.Remediate() | e.DelegateRemediation():
            return f"{effect.key} {', '.join(victim.name for victim in effect.victims)}".strip()
        case e.CreateReplacements() | e.SwapMachines():
            pairs = [f"{pair.new.name} for {pair.old.name}" for pair in effect.replacements]
            return f"{effect.key} {some(pairs)}"
        case (
            e.UnmarkMachines()
            | e.DeleteReplacements()
            | e.CreateReplacementInfra()
            | e.InspectPods()
            | e.KeepMachines()
        ):
            return f"{effect.key} {some([machine.name for machine in effect.machines])}"
        case e.RecordFailure():
            return f"RecordFailure {effect.machine.name}"
        case e.UpdateRolloutAnnotations():
            return f"{effect.key} {', '.join(effect.changes)}"
        case e.ApproveCsr():
            return f"ApproveCsr {effect.csr.name} for {effect.machine.name}"
        case e.LaunchStep():
            return effect.stored_name()
        case e.SetAuthority():
            return f"SetAuthority {effect.authority}"
        case e.Pause():
            return "Pause" if effect.paused else "Unpause"
        case e.TagInstance():
            return f"TagInstance {', '.join(effect.tags)}"
        case e.DescribeInstanceType():
            return f"DescribeInstanceType {effect.name}"
    return effect_name(effect.key)


def effect_name(key: str) -> str:
    """A few effects are stored under an older name."""
    return RENAMED.get(key, key)
