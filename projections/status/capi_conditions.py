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


def capi_conditions(scope: MachineScope, instance_state: str, error: str) -> tuple[Condition, ...]:
    infrastructure = infrastructure_ready(instance_state, error)
    deleting = _deleting(scope)
    found = [Condition("BootstrapConfigReady", "True", "DataSecretProvided"), infrastructure, deleting]
    if scope.node is None and scope.machine.node and not scope.fleet.sources.can_trust_absence("Node"):
        return tuple(found)  # the others stay as they are until Nodes can be seen
    node_ready, node_healthy = _node_conditions(scope.node) if scope.node else _without_node(scope)
    parts = [infrastructure, node_healthy, *filter(None, [scope.view.unmet_gate])]
    ready = _ready(deleting, parts)
    return *found, node_ready, node_healthy, ready, _available(scope, ready)


def _ready(deleting: Condition, parts: list[Condition]) -> Condition:
    bad = [part for part in parts if part.status == "False"]
    if deleting.status == "True":
        bad.insert(0, deleting)
    unknown = [part for part in parts if part.status == "Unknown"]
    why = "\n".join(f"* {part.type}: {part.message or part.reason}" for part in bad + unknown)
    if bad:
        return Condition("Ready", "False", "NotReady", why)
    if unknown:
        return Condition("Ready", "Unknown", "ReadyUnknown", why)
    return Condition("Ready", "True", "Ready")


def _available(scope: MachineScope, ready: Condition) -> Condition:
    if ready.status != "True":
        return Condition("Available", "False", "NotReady")
    if scope.available_at and scope.fleet.now < scope.available_at:
        return Condition("Available", "False", "WaitingForMinReadySeconds")
    return Condition("Available", "True", "Available")


def infrastructure_ready(instance_state: str, error: str) -> Condition:
    if instance_state == "running":
        return Condition("InfrastructureReady", "True", "Ready")
    reason = "InstanceProvisionFailed" if error else "InstanceProvisionStarted"
    return Condition("InfrastructureReady", "False", INSTANCE_REASONS.get(instance_state, reason), error)


def _deleting(scope: MachineScope) -> Condition:
    if (reason := DELETION_STEPS.get(scope.machine.state)) is None:
        return Condition("Deleting", "False", "NotDeleting")
    view = scope.view
    hooks = {"WaitingForPreDrainHook": view.pre_drain, "WaitingForPreTerminateHook": view.pre_terminate}
    if held := hooks.get(reason):
        return Condition("Deleting", "True", reason, f"Waiting for {', '.join(hook.name for hook in held)}")
    request = scope.machine.request_for(Drain)
    if request and request.error_code == "VolumesAttached":
        reason = "WaitingForVolumeDetach"
    return Condition("Deleting", "True", reason, request.error if request else "")


def _node_conditions(node: NodeView) -> tuple[Condition, Condition]:
    status = node.condition("Ready").status
    ready = _by_status("NodeReady", "NodeNotReady", status)
    pressures = [type for type in PRESSURE_CONDITIONS if node.condition(type).status == "True"]
    if pressures:
        return ready, Condition("NodeHealthy", "False", "NodeNotHealthy", f"It has {', '.join(pressures)}")
    return ready, _by_status("NodeHealthy", "NodeNotHealthy", status)


def _by_status(type: str, negated: str, status: str) -> Condition:
    reason = {"True": type, "False": negated}.get(status)
    return Condition(type, status, reason) if reason else Condition(type, "Unknown", f"{type}Unknown")


def _without_node(scope: MachineScope) -> tuple[Condition, Condition]:
    said = ("Unknown", "NodeDoesNotExist" if scope.view.deleted else "InspectionFailed", "It has no Node yet")
    if scope.machine.node:
        said = ("False", "NodeDeleted", f"Node {scope.machine.node.name} is gone")
    return Condition("NodeReady", *said), Condition("NodeHealthy", *said)
