"""Takes from a Pod, a PodDisruptionBudget or an Event the little that a drain or a rollout asks about."""

import contextlib
from datetime import datetime

from engine.apis.core_v1.nodes import extended_resources
from engine.apis.core_v1.pod_placement import Affinity, node_selectors
from engine.apis.meta import Metadata, Raw, Unreadable, Wire, WireCondition, WireSelector, holds, read, utc
from engine.sources.quoting import quoted
from statecharts.model.blockers import BudgetView, DrainView
from statecharts.model.names import MIRROR_POD_ANNOTATION
from statecharts.model.pods import Budget, Pod, Toleration, Workloads
from statecharts.model.records import EPOCH, DrainSeen
from statecharts.model.rollouts import WorkloadRef
from statecharts.policies.evictions import drain_of
from statecharts.policies.rollouts.holds import hold_in
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet

KINDS = ("Pod", "PodDisruptionBudget", "Event")
# No others, since those about a probe or a hook quote the pod's command.
REASONS = ("FailedScheduling", "FailedKillPod", "DrainRequeued", "FailedDrainNode")
LONGEST_NAME = 253


class Resources(Wire, frozen=True):
    requests: dict[str, str | float] = {}


class Container(Wire, frozen=True):
    resources: Resources = Resources()


class ContainerStatus(Wire, frozen=True):
    restart_count: int = 0


class Volume(Wire, frozen=True):
    persistent_volume_claim: object = None


class Spec(Wire, frozen=True):
    node_name: str = ""
    restart_policy: str = "Always"
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    volumes: tuple[Volume, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    selector: WireSelector | None = None
    min_available: int | str = ""
    max_unavailable: int | str = ""
    unhealthy_pod_eviction_policy: str = ""


class Status(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[WireCondition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    disruptions_allowed: int = 0
    expected_pods: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class Involved(Wire, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""


class Event(Wire, frozen=True):
    involved_object: Involved = Involved()
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None
    event_time: datetime | None = None


def add(workloads: Workloads, kind: str, raw: Raw) -> None:
    with contextlib.suppress(Unreadable):  # it can then only be missing from the blockers
        if kind == "Event":
            _add_event(workloads, read(raw, Event))
            return
        meta, spec = read(raw.get("metadata"), Metadata, "metadata"), read(raw.get("spec"), Spec, "spec")
        status = read(raw.get("status"), Status, "status")
        if max(len(meta.name), len(meta.namespace)) > LONGEST_NAME:
            return
        if kind == "PodDisruptionBudget" and spec.selector:
            budget = _budget(meta, spec, spec.selector, status)
            workloads.budgets.setdefault(meta.namespace, {})[meta.name] = budget
        elif kind == "Pod" and status.phase not in ("Succeeded", "Failed"):
            workloads.pods.setdefault(spec.node_name, {})[meta.namespace, meta.name] = _pod(
                meta, spec, status
            )


def seen(fleet: Fleet, found: Workloads, node: str, machine: Machine | None, now: datetime) -> DrainSeen:
    event = found.event("Machine", machine.view.namespace, machine.name) if machine else ""
    view = drain_of(found, node, now, event)
    uid = fleet.nodes[node].uid if node in fleet.nodes else ""
    return DrainSeen(entity=uid, node=node, view=None if view == DrainView() else view)


def _pod(meta: Metadata, spec: Spec, status: Status) -> Pod:
    is_of_its_node = MIRROR_POD_ANNOTATION in meta.annotations or (
        meta.controller is not None and meta.controller.kind == "DaemonSet"
    )
    ready = next((each.view() for each in status.conditions if each.type == "Ready"), None)
    containers = (*spec.init_containers, *spec.containers)
    return Pod(
        namespace=meta.namespace,
        name=meta.name,
        labels=meta.labels,
        belongs_to_node=is_of_its_node,
        is_pending=status.phase == "Pending",
        is_ready=holds(status.conditions, "Ready"),
        deleted=meta.deletion_timestamp and utc(meta.deletion_timestamp),
        finalizers=tuple(each[:LONGEST_NAME] for each in meta.finalizers[:3]),
        hold="" if meta.deletion_timestamp else hold_in(meta.labels, meta.annotations),
        workload=_workload(meta) if spec.restart_policy == "Always" and not is_of_its_node else None,
        created=utc(meta.creation_timestamp),
        since=ready.since if ready else None,
        tolerations=spec.tolerations,
        node_selectors=node_selectors(spec.node_selector, spec.affinity),
        has_claims=any(each.persistent_volume_claim for each in spec.volumes),
        has_restarted=any(each.restart_count for each in status.container_statuses),
        resources=tuple(name for each in containers for name in extended_resources(each.resources.requests)),
    )


def _workload(meta: Metadata) -> WorkloadRef | None:
    """A Deployment's pods count together, whichever of its ReplicaSets has them."""
    if (owner := meta.controller) is None:
        return None
    suffix = "-" + meta.labels.get("pod-template-hash", "")
    if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        return WorkloadRef(meta.namespace, "Deployment", owner.name.removesuffix(suffix))
    return WorkloadRef(meta.namespace, owner.kind, owner.name)


def _budget(meta: Metadata, spec: Spec, selector: WireSelector, status: Status) -> Budget:
    view = BudgetView(
        name=meta.name,
        min_available=str(spec.min_available)[:20],
        max_unavailable=str(spec.max_unavailable)[:20],
        allowed=status.disruptions_allowed,
        expected=status.expected_pods,
        healthy=status.current_healthy,
        needed=status.desired_healthy,
        owner=next((f"{each.kind} {each.name}"[:LONGEST_NAME] for each in meta.owner_references), ""),
        failure=next((quoted(each.message) for each in status.conditions if each.reason == "SyncFailed"), ""),
    )
    lets_unready_go = spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or 0 < view.needed <= view.healthy
    return Budget(view, selector.view(), lets_unready_go)


def _add_event(workloads: Workloads, event: Event) -> None:
    if event.reason in REASONS:
        about, time = event.involved_object, utc(event.last_timestamp or event.event_time or EPOCH)
        key, said = (about.kind, about.namespace, about.name), f"{event.reason}: {quoted(event.message)}"
        workloads.events[key] = max(workloads.events.get(key, (time, said)), (time, said))
