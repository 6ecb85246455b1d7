"""Pods and PodDisruptionBudgets, which only `rollout plan` reads. They are in no log."""

import contextlib

from engine.apis.meta import Metadata, Raw, Unreadable, Wire, WireSelector, read
from projections.status.rollout_plan import Budget, Pod, Workloads
from statecharts.model.names import MIRROR_POD_ANNOTATION
from statecharts.policies.rollout_machines import asks_not_to_be_disrupted

KINDS = ("Pod", "PodDisruptionBudget")


class Spec(Wire, frozen=True):
    node_name: str = ""
    selector: WireSelector | None = None


class Status(Wire, frozen=True):
    phase: str = ""
    disruptions_allowed: int = 0


def add(workloads: Workloads, kind: str, raw: Raw) -> None:
    with contextlib.suppress(Unreadable):  # it can then only be missing from the blockers
        meta, spec = read(raw.get("metadata"), Metadata, "metadata"), read(raw.get("spec"), Spec, "spec")
        status = read(raw.get("status"), Status, "status")
        if kind == "PodDisruptionBudget" and spec.selector:
            budget = Budget(meta.name, spec.selector.view(), status.disruptions_allowed)
            workloads.budgets.setdefault(meta.namespace, {})[meta.name] = budget
        elif kind == "Pod" and status.phase not in ("Succeeded", "Failed") and not meta.deletion_timestamp:
            is_of_its_node = MIRROR_POD_ANNOTATION in meta.annotations or (
                meta.controller is not None and meta.controller.kind == "DaemonSet"
            )
            is_evicted = not is_of_its_node and status.phase != "Pending"  # no budget holds a pending pod
            stays = asks_not_to_be_disrupted(meta.annotations)
            pod = Pod(meta.namespace, meta.name, meta.labels, is_evicted, stays)
            workloads.pods.setdefault(spec.node_name, {})[pod[:2]] = pod
