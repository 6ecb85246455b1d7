"""AutoscalerTargetMissing, and the sets that their MachineAutoscaler lets grow no further."""

from collections.abc import Iterator

from projections.findings import commands
from projections.findings.finding import Finding, Keyed, Waiting
from projections.wording import counted, did_you_mean, some
from statecharts.model.configs import AutoscalerView
from statecharts.model.views import Api, SetView
from statecharts.state.fleet import Fleet

RESOURCE = "machineautoscalers.autoscaling.openshift.io"
TARGETS: dict[str, tuple[Api, str]] = {
    "machine.openshift.io": ("MachineAPI", "MachineSet"),
    "cluster.x-k8s.io": ("ClusterAPI", "CapiMachineSet"),
}


def of_fleet(fleet: Fleet) -> Iterator[Keyed]:
    for view, api, kind in _scalers(fleet):
        if _target(fleet, view, api) is None and _sees_all_sets(fleet, kind):
            sets = sorted(each.name for each in fleet.sets.values() if api in each.objects)
            finding = Finding(
                code="AutoscalerTargetMissing",
                severity="warning",
                kind=view.kind,
                name=view.name,
                related=[view.target],
                headline=f"MachineAutoscaler {view.name} scales nothing",
                cause=f"Its MachineSet {view.target} does not exist.{did_you_mean(view.target, sets)}",
                evidence=[f"MachineSets: {some(sets)}"],
                confirm=[commands.in_namespace(view.namespace, "get", f"machinesets.{view.target_group}")],
                fix=[
                    "Name an existing set in spec.scaleTargetRef, or create that set:",
                    commands.in_namespace(view.namespace, "edit", RESOURCE, commands.value(view.name)),
                ],
            )
            yield None, finding


def waiting(fleet: Fleet) -> Iterator[Waiting]:
    """A set at its maximum is no fault. One whose minimum is its maximum was never meant to grow."""
    for view, api, _ in _scalers(fleet):
        target = _target(fleet, view, api)
        if target and not target.deleted and view.min_replicas < view.max_replicas <= target.replicas:
            yield Waiting(
                kind=view.kind,
                name=view.name,
                message=f"MachineSet {target.name} is at its maximum, so the autoscaler cannot add a Node",
                evidence=[
                    f"It has {counted(target.replicas, 'replica')}, and the maxReplicas of "
                    f"MachineAutoscaler {view.name} is {view.max_replicas}"
                ],
                related=[target.name],
            )


def _sees_all_sets(fleet: Fleet, kind: str) -> bool:
    """A Machine whose set we lack shows that some were left out."""
    owned = (m.view for m in fleet.machines.values() if m.view.owner and m.view.owner.kind == "MachineSet")
    return fleet.sources.is_synced(kind) and all(each.deleted or fleet.set_of(each) for each in owned)


def _scalers(fleet: Fleet) -> Iterator[tuple[AutoscalerView, Api, str]]:
    for view in sorted(fleet.configs.all(AutoscalerView), key=lambda each: each.name):
        if view.target_kind == "MachineSet" and view.target_group in TARGETS and not view.deleted:
            yield view, *TARGETS[view.target_group]


def _target(fleet: Fleet, view: AutoscalerView, api: Api) -> SetView | None:
    return next((each.view for each in fleet.sets.find(("name", view.target)) if api in each.objects), None)
