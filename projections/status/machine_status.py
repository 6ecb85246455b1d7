"""What a Machine's object should say, in terms that belong to neither API."""

from datetime import datetime

from msgspec import Struct

from projections.status.capi_conditions import capi_conditions
from projections.status.join_summary import stall_in_short
from statecharts.charts.machine import is_overdue
from statecharts.model import names
from statecharts.model.effects import Drain, Launch, Resolve
from statecharts.model.pairing import object_in
from statecharts.model.views import Address, Condition, Hook, Ref
from statecharts.policies.machine_addresses import addresses
from statecharts.policies.machine_scope import Failure, MachineScope


class MachineStatus(Struct, frozen=True):
    """An empty value means that we do not know, and the object keeps what it has."""

    phase: str
    failure: Failure | None
    provider_id: str
    instance_id: str
    instance_state: str
    dedicated_host: str  # if it was allocated for this Machine
    labels: dict[str, str]
    addresses: tuple[Address, ...]
    node: Ref | None
    conditions: tuple[Condition, ...]
    creation: Condition | None
    diagnostics: tuple[Condition, ...]  # each is added only once it is False
    capi_conditions: tuple[Condition, ...] = ()  # only where it has a v1beta2 object


def machine_status(scope: MachineScope) -> MachineStatus:
    instance = scope.instance
    phase = scope.machine.phase
    labels = {}
    if instance:
        labels[names.INSTANCE_TYPE_LABEL] = instance.type
        labels[names.REGION_LABEL] = scope.access.region
        labels[names.ZONE_LABEL] = instance.zone
        if instance.spot:
            labels[names.INTERRUPTIBLE_LABEL] = ""
    conditions = [
        _hooks("Drainable", "Drain", scope.view.pre_drain),
        _hooks("Terminable", "Termination", scope.view.pre_terminate),
        _instance_exists(scope),
        _drained(scope),
    ]
    instance_state = instance.state if instance else scope.view.instance_state
    if phase == "Failed":
        instance_state = "Unknown"
    creation = _creation(scope)
    error = creation.message if creation and creation.status == "False" else ""
    if scope.failure:
        error = scope.failure.message
    capi = object_in(scope.view, "ClusterAPI")
    return MachineStatus(
        phase=phase,
        failure=scope.failure if phase == "Failed" else None,
        provider_id=scope.view.provider_id or (instance.provider_id if instance else ""),
        instance_id=instance.id if instance else scope.view.instance_id,
        instance_state=instance_state,
        dedicated_host=scope.view.host.id if scope.view.host and instance else "",
        labels=labels,
        addresses=addresses(scope.fleet, scope.machine),
        node=scope.machine.node,
        conditions=tuple(filter(None, conditions)),
        creation=creation,
        capi_conditions=capi_conditions(scope, instance_state, error) if capi and capi.api_version else (),
        diagnostics=tuple(filter(None, [_joined(scope), _initialized(scope)])),
    )


def _joined(scope: MachineScope) -> Condition | None:
    if scope.machine.state == "Provisioned.Stalled":
        return Condition("NodeJoined", "False", "JoinStalled", stall_in_short(scope))
    return Condition("NodeJoined", "True") if scope.node else None


def _initialized(scope: MachineScope) -> Condition | None:
    if scope.node is None:
        return None
    if not scope.node.is_uninitialized:
        return Condition("NodeInitialized", "True")
    if scope.node.provider_id and not is_overdue(scope):
        return None
    lack = "" if scope.node.provider_id else ", and has no providerID"
    message = f"Node {scope.node.name} still has the taint {names.UNINITIALIZED_TAINT}{lack}"
    return Condition("NodeInitialized", "False", "NodeUninitialized", message)


def _hooks(type: str, step: str, hooks: tuple[Hook, ...]) -> Condition:
    if not hooks:
        return Condition(type, "True")
    holders = ", ".join(f"{hook.name} (owner {hook.owner})" for hook in hooks)
    return Condition(type, "False", "HookPresent", f"{step} waits for: {holders}")


def _instance_exists(scope: MachineScope) -> Condition | None:
    if scope.instance_id and scope.instance_is_gone:
        message = f"Instance {scope.instance_id} is gone"
        return Condition("InstanceExists", "False", "InstanceMissing", message)
    if scope.instance:
        return Condition("InstanceExists", "True")
    if scope.instance_id or not scope.machine.phase:
        return None
    if (request := scope.machine.request_for(Resolve)) and request.error:
        return Condition("InstanceExists", "Unknown", "ErrorCheckingProvider", request.error)
    return Condition("InstanceExists", "False", "InstanceNotCreated", "No instance has been launched")


def _drained(scope: MachineScope) -> Condition | None:
    if scope.machine.phase != "Deleting":
        return None
    if scope.machine.state not in ("Deleting.PreDrainHooks", "Deleting.Draining"):
        message = "Drain finished successfully" if scope.is_drained else "Node drain skipped"
        return Condition("Drained", "True", message=message)
    request = scope.machine.request_for(Drain)
    if request and request.error:
        return Condition("Drained", "False", "DrainError", request.error)
    return Condition("Drained", "False", "DrainPending", "The Node has not been drained yet")


def _creation(scope: MachineScope) -> Condition | None:
    if scope.instance:
        return Condition("MachineCreation", "True", "MachineCreationSucceeded", "The instance was launched")
    if scope.instance_id:
        return None
    request = scope.machine.request_for(Launch)
    error = request.error if request else ""
    if scope.failure:
        error = scope.failure.message
    return Condition("MachineCreation", "False", "MachineCreationFailed", error) if error else None


def in_state_since(scope: MachineScope) -> datetime:
    """A dump's history takes a young Node for never Ready before, but its condition dates it."""
    ready = scope.node.condition("Ready") if scope.node else None
    is_dated = scope.fleet.is_dump and scope.machine.state == "Running.NotReady"
    return ready.since if is_dated and ready and ready.since else scope.since
