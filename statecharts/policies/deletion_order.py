"""The order in which a MachineSet that scales down removes its Machines.

It is that of the stock controller of the set's API. Where that controller leaves a tie, the Machine that is
likelier to run pods stays.
"""

from collections.abc import Iterable
from enum import IntEnum

from statecharts.model import names
from statecharts.model.ec2 import instance_in
from statecharts.model.pairing import goes_with_mirror_set, is_deleted_on_any_side, object_in
from statecharts.model.views import MachineView, NodeView, SetView

AGE_ORDER = {"Oldest": 1, "Newest": -1}  # by deletePolicy; under any other, age does not count


class Soundness(IntEnum):
    """The lowest goes first."""

    FAILED = 0
    NO_NODE = 1
    UNHEALTHY = 2
    UNREACHABLE = 3
    HEALTHY = 4


def in_deletion_order(
    views: Iterable[MachineView], machine_set: SetView, nodes: Iterable[NodeView]
) -> list[MachineView]:
    """A Node counts even if it could not be linked."""
    by_name = {node.name: node for node in nodes}
    by_host = {key: node for node in by_name.values() for key in _host_keys(node)}

    def node_of(view: MachineView) -> NodeView | None:
        if view.node and view.node.name in by_name:
            return by_name[view.node.name]
        keys = [view.named_instance, *view.addresses_of("InternalIP")]
        return next((by_host[key] for key in keys if key in by_host), None)

    def rank(view: MachineView) -> tuple[bool, bool, Soundness, float, str]:
        soundness = _soundness(view, machine_set, node_of(view))
        age = view.created.timestamp() * AGE_ORDER.get(machine_set.delete_policy, 0)
        is_going, is_annotated = _is_going(view, machine_set), _is_annotated(view, machine_set)
        return not is_going, not is_annotated, soundness, age, view.name

    return sorted(views, key=rank)


def may_go_before_annotated(view: MachineView, machine_set: SetView) -> bool:
    """Whether the set might remove it in place of another Machine that has the delete-machine annotation.

    The answer holds whichever controller scales the set, so a tie under the stock one counts. The state of
    its Node never does.
    """
    objects = (view, object_in(view, machine_set.api) or view)
    is_annotated = any(obj.annotations.get(key) for obj in objects for key in names.DELETE_ANNOTATIONS)
    ties_by_failing = machine_set.api == "MachineAPI" and any(map(_has_failed, objects))
    return is_annotated or ties_by_failing or _is_going(view, machine_set)


def _is_going(view: MachineView, machine_set: SetView) -> bool:
    return is_deleted_on_any_side(view) and not goes_with_mirror_set(view, machine_set)


def _is_annotated(view: MachineView, machine_set: SetView) -> bool:
    # The cluster autoscaler marks the object under the set's API. A rollout marks the authoritative
    # one, so its mark on a mirror alone is one that it has taken back.
    seen = (object_in(view, machine_set.api) or view).annotations
    marks = {key: value for key, value in seen.items() if value != names.OUR_DELETE_MARK} | view.annotations
    return any(marks.get(key) for key in names.DELETE_ANNOTATIONS)


def _has_failed(view: MachineView) -> bool:
    return bool(view.error_reason or view.error_message)


def _soundness(view: MachineView, machine_set: SetView, node: NodeView | None) -> Soundness:
    if _has_failed(view):
        return Soundness.FAILED
    if machine_set.api == "MachineAPI":  # which looks at no Node, and under a policy of age not even for one
        goes_by_age = machine_set.delete_policy in AGE_ORDER
        return Soundness.HEALTHY if goes_by_age or view.node or node else Soundness.NO_NODE
    if node is None:
        return Soundness.NO_NODE
    ready, gate = node.condition("Ready").status, (object_in(view, "ClusterAPI") or view).unmet_gate
    fails_check = gate is not None and (gate.type, gate.status) == ("HealthCheckSucceeded", "False")
    is_under_pressure = any(node.condition(type).status == "True" for type in names.PRESSURE_CONDITIONS)
    if fails_check or ready == "False" or is_under_pressure:
        return Soundness.UNHEALTHY
    return Soundness.UNREACHABLE if ready == "Unknown" else Soundness.HEALTHY


def _host_keys(node: NodeView) -> tuple[str, ...]:
    instance = instance_in(node.provider_id)
    return (instance,) if instance else node.ips
