"""What a Machine's object should say, in terms that belong to neither API."""

from datetime import datetime

from msgspec import Struct

from projections.status.capi_conditions import capi_conditions
from projections.status.join_summary import stall_in_short
from statecharts.charts.chart import is_within
from statecharts.charts.machine import is_overdue
from statecharts.model import names
from statecharts.model.effects import Drain, Launch, Resolve
from statecharts.model.pairing import object_in
from statecharts.model.views import Address, Condition, Hook, Ref
from statecharts.policies.machine_addresses import addresses
from statecharts.policies.machine_scope import Failure, MachineScope

PAST_DRAINING = (
    "Deleting.PreTerminateHooks",
    "Deleting.Terminating",
    "Deleting.RemovingNode",
    "Deleting.Releasing",
)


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


def machine_status(s: MachineScope) -> MachineStatus:
    instance, phase = s.instance, s.machine.phase
    labels = {}
    if instance:
        labels[names.INSTANCE_TYPE_LABEL] = instance.type
        labels[names.REGION_LABEL] = s.access.region
        labels[names.ZONE_LABEL] = instance.zone
        if instance.spot:
            labels[names.INTERRUPTIBLE_LABEL] = ""
    conditions = [
        _hooks("Drainable", "Drain", s.view.pre_drain),
        _hooks("Terminable", "Termination", s.view.pre_terminate),
        _instance_exists(s),
        _drained(s),
    ]
    instance_state = "Unknown" if phase == "Failed" else instance.state if instance else s.view.instance_state
    creation, capi = _creation(s), object_in(s.view, "ClusterAPI")
    error = (
        s.failure.message
        if s.failure
        else creation.message
        if creation and creation.status == "False"
        else ""
    )
    return MachineStatus(
        phase=phase,
        failure=s.failure if phase == "Failed" else None,
        provider_id=s.view.provider_id or (instance.provider_id if instance else ""),
        instance_id=instance.id if instance else s.view.instance_id,
        instance_state=instance_state,
        dedicated_host=s.view.host.id if s.view.host and instance else "",
        labels=labels,
        addresses=addresses(s.fleet, s.machine),
        node=s.machine.node,
        conditions=tuple(each for each in conditions if each),
        creation=creation,
        capi_conditions=capi_conditions(s, instance_state, error) if capi and capi.api_version else (),
        diagnostics=tuple(filter(None, [_joined(s), _initialized(s)])),
    )


def _joined(s: MachineScope) -> Condition | None:
    if s.machine.state == "Provisioned.Stalled":
        return Condition("NodeJoined", "False", "JoinStalled", stall_in_short(s))
    return Condition("NodeJoined", "True") if s.node else None


def _initialized(s: MachineScope) -> Condition | None:
    if s.node is None:
        return None
    if not s.node.is_uninitialized:
        return Condition("NodeInitialized", "True")
    if s.node.provider_id and not is_overdue(s):
        return None
    lack = "" if s.node.provider_id else ", and has no providerID"
    message = f"Node {s.node.name} still has the taint {names.UNINITIALIZED_TAINT}{lack}"
    return Condition("NodeInitialized", "False", "NodeUninitialized", message)


def _hooks(type: str, step: str, hooks: tuple[Hook, ...]) -> Condition:
    if not hooks:
        return Condition(type, "True")
    holders = ", ".join(f"{hook.name} (owner {hook.owner})" for hook in hooks)
    return Condition(type, "False", "HookPresent", f"{step} waits for: {holders}")


def _instance_exists(s: MachineScope) -> Condition | None:
    if s.instance_id and s.instance_is_gone:
        return Condition("InstanceExists", "False", "InstanceMissing", f"Instance {s.instance_id} is gone")
    if s.instance:
        return Condition("InstanceExists", "True")
    if s.instance_id or not s.machine.phase:
        return None
    if (request := s.machine.request_for(Resolve)) and request.error:
        return Condition("InstanceExists", "Unknown", "ErrorCheckingProvider", request.error)
    return Condition("InstanceExists", "False", "InstanceNotCreated", "No instance has been launched")


def _drained(s: MachineScope) -> Condition | None:
    if any(is_within(s.machine.state, path) for path in PAST_DRAINING):
        return Condition(
            "Drained", "True", "", "Drain finished successfully" if s.is_drained else "Node drain skipped"
        )
    if s.machine.phase != "Deleting":
        return None
    request = s.machine.request_for(Drain)
    if request and request.error:
        return Condition("Drained", "False", "DrainError", request.error)
    return Condition("Drained", "False", "DrainPending", "The Node has not been drained yet")


def _creation(s: MachineScope) -> Condition | None:
    if s.instance:
        return Condition("MachineCreation", "True", "MachineCreationSucceeded", "The instance was launched")
    if s.instance_id:
        return None
    request = s.machine.request_for(Launch)
    error = s.failure.message if s.failure else request.error if request else ""
    return Condition("MachineCreation", "False", "MachineCreationFailed", error) if error else None


def in_state_since(s: MachineScope) -> datetime:
    """A dump's history takes a young Node for never Ready before, but its condition dates it."""
    ready = s.node.condition("Ready") if s.node else None
    is_dated = s.fleet.is_dump and s.machine.state == "Running.NotReady"
    return ready.since if is_dated and ready and ready.since else s.since
