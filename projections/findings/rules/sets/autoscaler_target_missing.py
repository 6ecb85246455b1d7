"""A MachineAutoscaler names a MachineSet that does not exist, so it scales nothing.

It is a warning, and lists the sets that do exist.

Confirm: List the MachineSets of the API group that `spec.scaleTargetRef` names.

Fix: Name an existing set there, or create that set.
"""

from projections.findings import commands, subjects
from projections.findings.rule import Problem, Problems, Rule, Waiting
from projections.wording import counted, did_you_mean, some
from statecharts.model.configs import AutoscalerView
from statecharts.model.views import Api
from statecharts.state.fleet import Fleet

RULE = Rule("AutoscalerTargetMissing", __doc__, quotes_logs=False)
RESOURCE = "machineautoscalers.autoscaling.openshift.io"
TARGETS: dict[str, tuple[Api, str]] = {
    "machine.openshift.io": ("MachineAPI", "MachineSet"),
    "cluster.x-k8s.io": ("ClusterAPI", "CapiMachineSet"),
}


@RULE.check(subjects.configs(AutoscalerView))
def autoscaler_cannot_scale(view: AutoscalerView, context: subjects.Context) -> Problems:
    if view.target_kind != "MachineSet" or view.target_group not in TARGETS or view.deleted:
        return
    fleet, (api, kind) = context.fleet, TARGETS[view.target_group]
    target = next((s.view for s in fleet.sets.find(("name", view.target)) if api in s.objects), None)
    if target is None and fleet.sources.is_synced(kind) and context.once(_has_set_of_each_machine):
        sets = sorted(machine_set.name for machine_set in fleet.sets.values() if api in machine_set.objects)
        yield Problem(
            severity="warning",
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
    # A set at its maximum is no fault. One whose minimum is its maximum was never meant to grow.
    elif target and not target.deleted and view.min_replicas < view.max_replicas <= target.replicas:
        limit = f"the maxReplicas of MachineAutoscaler {view.name} is {view.max_replicas}"
        yield Waiting(
            message=f"MachineSet {target.name} is at its maximum, so the autoscaler cannot add a Node",
            evidence=[f"It has {counted(target.replicas, 'replica')}, and {limit}"],
            related=[target.name],
        )


def _has_set_of_each_machine(fleet: Fleet) -> bool:
    """A Machine whose set we lack shows that some were left out."""
    owned = (m.view for m in fleet.machines.values() if m.view.owner and m.view.owner.kind == "MachineSet")
    return all(view.deleted or fleet.set_of(view) for view in owned)
