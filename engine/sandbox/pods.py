"""What becomes of a pod once it is bound to a Node. No container is ever started."""

import time

from engine.sandbox.kube import Kube, Mirror, Object, is_true, timestamp

# The real pod garbage collector takes up to a minute.
ORPHAN_SECONDS = 3


def run(kube: Kube, pod: Object, becomes_ready: bool) -> None:
    """One step of a living kubelet."""
    meta, phase = pod["metadata"], pod["status"]["phase"]
    if "deletionTimestamp" in meta:
        _remove(kube, pod)
    elif phase == "Pending" or (phase == "Running" and is_true(pod, "Ready") != becomes_ready):
        started = pod["status"].get("startTime") or timestamp()
        state = {"ready": becomes_ready, "restartCount": 0, "state": {"running": {"startedAt": started}}}
        containers = [
            {"name": container["name"], "image": container["image"], **state}
            for container in pod["spec"]["containers"]
        ]
        conditions = [_condition(type, becomes_ready) for type in ("ContainersReady", "Ready")]
        running = {"phase": "Running", "startTime": started, "containerStatuses": containers}
        _report(kube, pod, running | {"conditions": conditions})


def mark_not_ready(kube: Kube, pod: Object) -> None:
    """As the node lifecycle controller does for the pods of a silent kubelet."""
    if is_true(pod, "Ready"):
        _report(kube, pod, {"conditions": [_condition("Ready", False)]})


class PodCollector:
    """Stands in for the pod garbage collector, and removes the pods of a Node that is gone."""

    def __init__(self, kube: Kube, nodes: Mirror, pods: Mirror) -> None:
        self._kube, self._nodes, self._pods = kube, nodes, pods
        self._orphaned_at: dict[str, float] = {}  # by UID

    def tick(self) -> None:
        now = time.monotonic()
        orphans = {pod["metadata"]["uid"]: pod for pod in self._pods.values() if self._is_orphan(pod)}
        self._orphaned_at = {uid: self._orphaned_at.get(uid, now) for uid in orphans}
        for uid, pod in orphans.items():
            if now - self._orphaned_at[uid] >= ORPHAN_SECONDS:
                _remove(self._kube, pod)

    def _is_orphan(self, pod: Object) -> bool:
        return "nodeName" in pod["spec"] and pod["spec"]["nodeName"] not in self._nodes.objects


def _condition(type: str, holds: bool) -> Object:
    return {"type": type, "status": str(holds), "lastTransitionTime": timestamp()}


def _report(kube: Kube, pod: Object, status: Object) -> None:
    version = {"resourceVersion": pod["metadata"]["resourceVersion"]}
    # If the watch is behind, the other pods need not wait for it.
    kube.patch_strategically(f"{_path(pod)}/status", {"metadata": version, "status": status}, (404, 409))


def _remove(kube: Kube, pod: Object) -> None:
    meta = pod["metadata"]
    if meta.get("deletionGracePeriodSeconds") != 0:
        # A StatefulSet's next pod has the same name.
        kube.delete(_path(pod), gracePeriodSeconds=0, preconditions={"uid": meta["uid"]})


def _path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
