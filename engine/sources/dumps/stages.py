"""Infers from an object's own timestamps what it looked like earlier."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from statecharts.model.views import MachineView, NodeView, ObjectView

FIRST_READINESS = timedelta(minutes=15)  # a later change of Ready is not the Node's first
NEVER = datetime.max.replace(tzinfo=UTC)


def stages(view: ObjectView, nodes: Mapping[str, NodeView]) -> Iterator[tuple[datetime, ObjectView]]:
    """Oldest first. The last is the object as it was dumped."""
    time = view.created
    earlier = _machine_stages(view, nodes) if isinstance(view, MachineView) else _other_stages(view)
    for began, stage in earlier:
        time = max(time, began or time)
        yield time, stage


def _machine_stages(
    view: MachineView, nodes: Mapping[str, NodeView]
) -> Iterator[tuple[datetime | None, ObjectView]]:
    node = nodes.get(view.node.name) if view.node else None
    phase = "Running" if view.node else "Provisioned" if view.addresses else "Provisioning"
    if view.set_aside or not view.phase:
        yield None, replace(view, deleted=None)
    else:
        alive = replace(view, deleted=None, drained=None)
        if view.phase in ("Deleting", "Failed"):
            alive = replace(alive, phase=phase, instance_state="", error_reason="", error_message="")
        unborn = replace(alive, provider_id="", instance_id="", instance_state="", addresses=(), node=None)
        yield None, replace(unborn, phase="Provisioning")
        if view.node:
            yield view.launched, replace(alive, phase="Provisioned", node=None)
        yield node.created if node else view.launched, alive
    if view.deleted and view.drained:
        yield view.deleted, replace(view, drained=None, instance_state="")
    # Nothing says when a Machine failed, so that is dated by the dump.
    yield view.drained or view.deleted or (NEVER if view.phase == "Failed" else None), view


def _other_stages(view: ObjectView) -> Iterator[tuple[datetime | None, ObjectView]]:
    alive = replace(view, deleted=None)
    if isinstance(alive, NodeView) and (ready := alive.condition("Ready")).since:
        is_first = ready.since - view.created < FIRST_READINESS
        was = replace(ready, status="False" if is_first else "True", since=view.created)
        yield None, replace(alive, conditions=(was,))
        yield ready.since, alive
    elif view.deleted:
        yield None, alive
    yield view.deleted, view
