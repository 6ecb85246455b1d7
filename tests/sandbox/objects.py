"""The collections and objects that tests use, and the demo does not."""

from engine.sandbox.kube import NAMESPACE
from engine.sandbox.manifests import API_VERSION

HEALTH_CHECKS = f"/apis/machine.openshift.io/v1beta1/namespaces/{NAMESPACE}/machinehealthchecks"
EVENTS = f"/api/v1/namespaces/{NAMESPACE}/events"
LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"
MACHINE_CONFIGURATIONS = "/apis/operator.openshift.io/v1/machineconfigurations"
REPLICA_SETS, STATEFUL_SETS, DAEMON_SETS = (
    f"/apis/apps/v1/namespaces/default/{plural}" for plural in ("replicasets", "statefulsets", "daemonsets")
)
APPROVER_CONFIG_MAPS = "/api/v1/namespaces/openshift-cluster-machine-approver/configmaps"


def health_check(name, **spec):
    rules = [{"type": "Ready", "status": status, "timeout": "300s"} for status in ("False", "Unknown")]
    return {
        "apiVersion": API_VERSION,
        "kind": "MachineHealthCheck",
        "metadata": {"name": name},
        "spec": {"selector": {}, "unhealthyConditions": rules, **spec},
    }
