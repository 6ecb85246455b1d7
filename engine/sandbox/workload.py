"""A workload with a PodDisruptionBudget, and a record of how many of its pods were Ready."""

import threading
from typing import Literal, Self

from engine.sandbox.kube import BUDGETS, DEPLOYMENTS, STATEFUL_SETS, Kube, Mirror, Object
from engine.sandbox.pods import is_ready
from engine.sandbox.waiting import until


class Workload:
    """A context manager, which creates it in the namespace `default` and waits until its pods are Ready.

    From then until the exit, `least_ready` follows every change of a pod. The exit deletes nothing.
    """

    def __init__(
        self,
        kube: Kube,
        name: str,
        replicas: int,
        kind: Literal["Deployment", "StatefulSet"] = "Deployment",
        max_unavailable: int | None = 1,
        **pod_spec: object,
    ) -> None:
        """With `max_unavailable=None`, it has no budget."""
        self._kube, self._kind = kube, kind
        self._max_unavailable, self._pod_spec = max_unavailable, pod_spec
        self._stopping = threading.Event()
        self._is_recording = False
        self.name, self.replicas = name, replicas
        self.least_ready = replicas

    def __enter__(self) -> Self:
        meta, selector = {"name": self.name}, {"matchLabels": {"app": self.name}}
        if self._max_unavailable is not None:
            budget = {"selector": selector, "maxUnavailable": self._max_unavailable}
            self._kube.create(BUDGETS, {"metadata": meta, "spec": budget})
        spec = {"replicas": self.replicas, "selector": selector, "template": self._template(selector)}
        path = DEPLOYMENTS if self._kind == "Deployment" else STATEFUL_SETS
        self._kube.create(path, {"metadata": meta, "spec": spec})
        pods = f"/api/v1/namespaces/default/pods?labelSelector=app%3D{self.name}"
        self._pods = Mirror(self._kube, pods, self._stopping, self._record)
        self.until_ready()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()

    def ready_pods(self) -> dict[str, str]:
        """The Node of each pod that is Ready and is not being deleted."""
        return _ready(self._pods.values())

    def until_ready(self) -> None:
        until(lambda: len(self.ready_pods()) == self.replicas, f"{self.replicas} Ready pods of {self.name}")

    def _record(self, pods: list[Object]) -> None:
        count = len(_ready(pods))
        self._is_recording |= count == self.replicas
        if self._is_recording and not self._stopping.is_set():
            self.least_ready = min(self.least_ready, count)

    def _template(self, selector: Object) -> Object:
        apart = {"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}
        preferred = [{"weight": 100, "podAffinityTerm": apart}]
        requests = {"cpu": "100m", "memory": "128Mi"}
        spec = {
            "containers": [{"name": "main", "image": "none", "resources": {"requests": requests}}],
            "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
        }
        return {"metadata": {"labels": selector["matchLabels"]}, "spec": spec | self._pod_spec}


def _ready(pods: list[Object]) -> dict[str, str]:
    return {
        pod["metadata"]["name"]: pod["spec"]["nodeName"]
        for pod in pods
        if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
    }
