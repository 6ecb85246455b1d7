"""Where to look when a pool's update goes wrong."""

from projections.findings import commands
from projections.findings.rule import Run

OPERATOR = ("-n", "openshift-machine-config-operator")
CONTROLLER_LOGS = commands.oc(*OPERATOR, "logs", "deployment/machine-config-controller", "--tail=50")


def get_daemon(node: str) -> Run:
    where = f"--field-selector=spec.nodeName={node}"
    return commands.oc(*OPERATOR, "get", "pods", "-l", "k8s-app=machine-config-daemon", where)
