"""Stand-ins for the operators that undo a take-over, and for the kubelets that run their Pods."""

import threading
from collections import Counter

from engine.sandbox.kube import CAPI_NAMESPACE, CLUSTER_VERSIONS, NAMESPACE, ApiError
from engine.sandbox.waiting import until
from tests.sandbox import admission

VERSION = f"{CLUSTER_VERSIONS}/version"
MACHINE_API = {(NAMESPACE, "machine-api-operator"): [(NAMESPACE, "machine-api-controllers")]}
PROVIDERS = [(CAPI_NAMESPACE, "capi-controller-manager"), (CAPI_NAMESPACE, "capa-controller-manager")]
# By release: the Deployments that the Cluster Version Operator keeps, each with those that it keeps in turn.
RELEASES = {
    "4.21": MACHINE_API | {(CAPI_NAMESPACE, "cluster-capi-operator"): PROVIDERS},
    "4.22": MACHINE_API
    | {(f"{CAPI_NAMESPACE}-operator", "capi-operator"): PROVIDERS, (CAPI_NAMESPACE, "capi-controllers"): []},
}
PASSES_TO_STOP = 8  # for which an operator's Pod goes on working after its deletion


def deployments(namespace):
    return f"/apis/apps/v1/namespaces/{namespace}/deployments"


class Operators:
    """A context manager, for a control plane whose controller manager makes Pods from Deployments."""

    def __init__(self, kube, release, webhooks):
        self._kube, self._kept, self._webhooks = kube, RELEASES[release], webhooks
        self.all = {*self._kept, *(controller for group in self._kept.values() for controller in group)}
        self._ending, self._stopping = Counter(), threading.Event()
        self._thread = threading.Thread(target=self._work)

    def __enter__(self):
        for namespace, name in self.all:
            labels = {"k8s-app": name}
            finalizers = ["machinelog.io/running"] if (namespace, name) in self._kept else []
            template = {
                "metadata": {"labels": labels, "finalizers": finalizers},
                "spec": {"containers": [{"name": "main", "image": "none"}]},
            }
            spec = {"selector": {"matchLabels": labels}, "template": template}
            self._kube.create(deployments(namespace), {"metadata": {"name": name}, "spec": spec})
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        for namespace, name in self.all:
            self._kube.delete(f"{deployments(namespace)}/{name}", propagationPolicy="Foreground")

        def are_gone():
            self._end_pods(after=0)
            left = any(self._kube.get(f"{deployments(namespace)}/{name}") for namespace, name in self.all)
            return not left and not self.running()

        until(are_gone, "the operators to be gone")

    def running(self):
        """The Deployments that have a Pod."""
        return {(pod["namespace"], pod["labels"]["k8s-app"]) for pod in self._pods()}

    def scaled_up(self):
        return {
            (deployment["metadata"]["namespace"], deployment["metadata"]["name"])
            for deployment in self._kube.list("/apis/apps/v1/deployments")
            if deployment["spec"]["replicas"]
        } & self.all

    def _work(self):
        while not self._stopping.wait(0.1):
            overrides = self._kube.get(VERSION)["spec"].get("overrides", [])
            left_alone = {
                (override["namespace"], override["name"]) for override in overrides if override["unmanaged"]
            }
            wanted = self._kept.keys() - left_alone
            for operator in self._kept.keys() & self.running():
                wanted.update(self._kept[operator])
                if self._kept[operator] == PROVIDERS:
                    self._restore_webhooks()
            for namespace, name in wanted - self.scaled_up():
                self._kube.patch(f"{deployments(namespace)}/{name}/scale", {"spec": {"replicas": 1}})
            self._end_pods()

    def _restore_webhooks(self):
        for configuration in self._webhooks:
            path = admission.PATHS[configuration["kind"]]
            if not self._kube.get(f"{path}/{configuration['metadata']['name']}"):
                self._kube.create(path, configuration)

    def _end_pods(self, after=PASSES_TO_STOP):
        for pod in self._pods():
            self._ending[pod["uid"]] += "deletionTimestamp" in pod
            if self._ending[pod["uid"]] > after:
                path = f"/api/v1/namespaces/{pod['namespace']}/pods/{pod['name']}"
                try:
                    self._kube.patch(path, {"metadata": {"finalizers": None}})
                except ApiError as error:
                    assert error.status == 404

    def _pods(self):
        return [pod["metadata"] for pod in self._kube.list("/api/v1/pods?labelSelector=k8s-app")]
