"""What a MachineSet's object should say: its counts, and what the autoscaler needs to scale it from zero."""

from msgspec import Struct

from projections.status.join_summary import in_short
from statecharts.model import names
from statecharts.model.views import Condition
from statecharts.policies.defaults import instance_type
from statecharts.policies.membership import available_times, members_of
from statecharts.policies.scaling import why_held
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet


class SetStatus(Struct, frozen=True):
    replicas: int
    fully_labeled: int
    ready: int
    available: int
    annotations: dict[str, str]
    diagnostics: tuple[Condition, ...]  # each is added only once it is False


def set_status(fleet: Fleet, machine_set: MachineSet) -> SetStatus:
    failure = machine_set.join_failure
    members = members_of(fleet, machine_set)
    available = members.ready
    if machine_set.view.min_ready_seconds:
        available = sum(time <= fleet.now for time in available_times(fleet, machine_set))
    return SetStatus(
        replicas=len(members.entries) - len(members.unowned),
        fully_labeled=members.fully_labeled,
        ready=members.ready,
        available=available,
        annotations=_capacity(fleet, machine_set),
        diagnostics=(
            _verdict("CreationAllowed", "BackingOff", why_held(fleet, machine_set)),
            _verdict("NodesJoin", "JoinStalled", in_short(failure) if failure else ""),
        ),
    )


def _verdict(type: str, reason: str, objection: str) -> Condition:
    return Condition(type, "False", reason, objection) if objection else Condition(type, "True")


def _capacity(fleet: Fleet, machine_set: MachineSet) -> dict[str, str]:
    view = machine_set.view
    size = fleet.instance_types.get(instance_type(fleet, view.aws)) if view.aws else None
    if size is None:
        return {}
    pairs = list(filter(None, view.annotations.get(names.CAPACITY_LABELS_ANNOTATION, "").split(",")))
    if names.ARCH_LABEL not in (pair.partition("=")[0].strip() for pair in pairs):
        pairs.append(f"{names.ARCH_LABEL}={size.architecture}")
    return {
        names.CPU_ANNOTATION: str(size.cpus),
        names.MEMORY_ANNOTATION: str(size.memory_mib),
        names.GPU_ANNOTATION: str(size.gpus),
        names.CAPACITY_LABELS_ANNOTATION: ",".join(pairs),
    }
