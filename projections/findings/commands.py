"""Commands that can be pasted. Every value is quoted, since names and labels come from the cluster."""

import json
import shlex

from statecharts.model.names import PAUSED_ANNOTATION
from statecharts.model.views import ApiObjectView, HealthCheckView, ObjectView, PoolView, SetView

AWS_MACHINES = "awsmachines.infrastructure.cluster.x-k8s.io"


def oc(*words: str) -> str:
    return shlex.join(["oc", *words])


def word(value: str) -> str:
    return shlex.quote(value)


def on(verb: str, view: ObjectView, *more: str) -> str:
    """With the API group, since `machine` alone means another type where Cluster API is installed."""
    if isinstance(view, PoolView):
        return oc(verb, "machineconfigpools.machineconfiguration.openshift.io", view.name, *more)
    plural = "machinesets" if isinstance(view, SetView) else "machines"
    if isinstance(view, HealthCheckView):
        plural = "machinehealthchecks"
    is_capi = isinstance(view, ApiObjectView) and view.api == "ClusterAPI"
    group = "cluster.x-k8s.io" if is_capi else "machine.openshift.io"
    return oc("-n", view.namespace, verb, f"{plural}.{group}", view.name, *more)


def patch(changes: object, type: str = "merge") -> tuple[str, ...]:
    return "--type", type, "-p", json.dumps(changes, separators=(",", ":"))


def drain(node: str) -> str:
    return oc("adm", "drain", node, "--ignore-daemonsets")


def unpause(view: ApiObjectView) -> list[str]:
    """With its AWSMachine, whose own annotation pauses it too."""
    if view.cluster_paused:
        cluster = ("clusters.cluster.x-k8s.io", view.cluster_name)
        return [oc("-n", view.namespace, "patch", *cluster, *patch({"spec": {"paused": False}}))]
    removal = f"{PAUSED_ANNOTATION}-"
    lines = [on("annotate", view, removal)]
    if view.infra and not view.infra.is_template:
        lines.append(oc("-n", view.namespace, "annotate", AWS_MACHINES, view.infra_name, removal))
    return lines


def aws(operation: str, region: str, *more: str) -> str:
    return shlex.join(["aws", "ec2", operation, *(("--region", region) if region else ()), *more])


def describe_instance(region: str, id: str) -> str:
    return aws("describe-instances", region, "--instance-ids", id, *_summary())


def search_instances(region: str, name: str) -> str:
    return aws("describe-instances", region, "--filters", f"Name=tag:Name,Values={name}", *_summary())


def console(region: str, id: str) -> str:
    return aws("get-console-output", region, "--instance-id", id, "--output", "text")


def controller_logs(view: ApiObjectView) -> str:
    if view.api == "ClusterAPI":
        return oc("-n", view.namespace, "logs", "deployment/capa-controller-manager", "--tail=50")
    container = ("deployment/machine-api-controllers", "-c", "machine-controller")
    return oc("-n", view.namespace, "logs", *container, "--tail=50")


def _summary() -> tuple[str, ...]:
    return (
        "--query",
        "Reservations[].Instances[].[InstanceId,State.Name,PrivateIpAddress]",
        "--output",
        "text",
    )
