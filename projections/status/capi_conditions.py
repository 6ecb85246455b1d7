"""The conditions of a Cluster API Machine, as v1beta2 defines them."""

from statecharts.model.effects import Drain
from statecharts.model.names import PRESSURE_CONDITIONS
from statecharts.model.views import Condition, NodeView
from statecharts.policies.machine_scope import MachineScope

DELETION_STEPS = {
    "Deleting.PreDrainHooks": "WaitingForPreDrainHook",
    "Deleting.Draining": "DrainingNode",
    "Deleting.PreTerminateHooks": "WaitingForPreTerminateHook",
    "Deleting.Terminating": "WaitingForInfrastructureDeletion",
    "Deleting.RemovingNode": "DeletingNode",
    "Deleting.Releasing": "DeletionCompleted",
}
INSTANCE_REASONS = {
    "pending": "InstanceNotReady",
    "stopping": "InstanceStopped",
    "stopped": "InstanceStopped",
    "shutting-down": "InstanceTerminated",
    "terminated": "InstanceTerminated",
    "Unknown": "InstanceTerminated",
}


def capi_conditions(s: MachineScope, instance_state: str, error: str) -> tuple[Condition, ...]:
    infrastructure, deleting = infrastructure_ready(instance_state, error), _deleting(s)
    found = [Condition("BootstrapConfigReady", "True", "DataSecretProvided"), infrastructure, deleting]
    if s.node is None and s.machine.node and not s.fleet.sources.can_trust_absence("Node"):
        return tuple(found)  # the others stay as they are until Nodes can be seen
    node_ready, node_healthy = _of_node(s.node) if s.node else _without_node(s)
    parts = [infrastructure, node_healthy, *filter(None, [s.view.unmet_gate])]
    bad = [deleting] * (deleting.status == "True") + [each for each in parts if each.status == "False"]
    unknown = [each for each in parts if each.status == "Unknown"]
    ready, available = Condition("Ready", "True", "Ready"), Condition("Available", "True", "Available")
    if bad or unknown:
        why = "\n".join(f"* {each.type}: {each.message or each.reason}" for each in bad + unknown)
        ready = Condition("Ready", *(("False", "NotReady") if bad else ("Unknown", "ReadyUnknown")), why)
        available = Condition("Available", "False", "NotReady")
    elif (since := s.available_at) and s.fleet.now < since:
        available = Condition("Available", "False", "WaitingForMinReadySeconds")
    return *found, node_ready, node_healthy, ready, available


def infrastructure_ready(instance_state: str, error: str) -> Condition:
    if instance_state == "running":
        return Condition("InfrastructureReady", "True", "Ready")
    reason = "InstanceProvisionFailed" if error else "InstanceProvisionStarted"
    return Condition("InfrastructureReady", "False", INSTANCE_REASONS.get(instance_state, reason), error)


def _deleting(s: MachineScope) -> Condition:
    if (reason := DELETION_STEPS.get(s.machine.state)) is None:
        return Condition("Deleting", "False", "NotDeleting")
    hooks = {"WaitingForPreDrainHook": s.view.pre_drain, "WaitingForPreTerminateHook": s.view.pre_terminate}
    if held := hooks.get(reason):
        return Condition("Deleting", "True", reason, f"Waiting for {', '.join(each.name for each in held)}")
    request = s.machine.request_for(Drain)
    if request and request.error_code == "VolumesAttached":
        reason = "WaitingForVolumeDetach"
    return Condition("Deleting", "True", reason, request.error if request else "")


def _of_node(node: NodeView) -> tuple[Condition, Condition]:
    status = node.condition("Ready").status
    ready = _by_status("NodeReady", "NodeNotReady", status)
    pressures = [each for each in PRESSURE_CONDITIONS if node.condition(each).status == "True"]
    if pressures:
        return ready, Condition("NodeHealthy", "False", "NodeNotHealthy", f"It has {', '.join(pressures)}")
    return ready, _by_status("NodeHealthy", "NodeNotHealthy", status)


def _by_status(type: str, negated: str, status: str) -> Condition:
    reason = {"True": type, "False": negated}.get(status)
    return Condition(type, status, reason) if reason else Condition(type, "Unknown", f"{type}Unknown")


def _without_node(s: MachineScope) -> tuple[Condition, Condition]:
    said = ("Unknown", "NodeDoesNotExist" if s.view.deleted else "InspectionFailed", "It has no Node yet")
    if s.machine.node:
        said = ("False", "NodeDeleted", f"Node {s.machine.node.name} is gone")
    return Condition("NodeReady", *said), Condition("NodeHealthy", *said)
