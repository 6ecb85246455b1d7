"""What a MachineSet's object should say: its counts, and what the autoscaler needs to scale it from zero."""

from msgspec import Struct

from projections.findings.joining import in_short
from statecharts import names
from statecharts.entities import MachineSet
from statecharts.fleet import Fleet
from statecharts.pairing import face_in
from statecharts.policies.readiness import available_from
from statecharts.policies.scaling import is_owned, members, why_held
from statecharts.views import Condition


class SetStatus(Struct, frozen=True):
    replicas: int
    fully_labeled: int
    ready: int
    available: int
    annotations: dict[str, str]
    diagnostics: tuple[Condition, ...]  # each is added only once it is False


def set_status(fleet: Fleet, machine_set: MachineSet) -> SetStatus:
    view, failure = machine_set.view, machine_set.join_failure
    owned = [each for each in members(fleet, machine_set) if is_owned(each.view)]
    ready = [time for each in owned if (time := available_from(fleet, machine_set, each))]
    return SetStatus(
        replicas=len(owned),
        fully_labeled=sum(
            view.template_labels.items() <= (face_in(each.view, view.api) or each.view).labels.items()
            for each in owned
        ),
        ready=len(ready),
        available=sum(time <= fleet.now for time in ready),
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
    size = fleet.instance_types.get(view.aws.instance_type) if view.aws else None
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
