"""The simulated cloud controller: finds a new Node's instance, labels the Node and lifts its taint."""

from engine.sandbox.ec2 import Ec2, Host
from engine.sandbox.kube import NODES, Kube, Mirror, Object
from engine.sandbox.kubelets import UNINITIALIZED
from engine.sandbox.manifests import REGION


class CloudController:
    def __init__(self, kube: Kube, ec2: Ec2, nodes: Mirror) -> None:
        self._kube, self._ec2, self._nodes = kube, ec2, nodes
        self.reset()

    def reset(self) -> None:
        self.enabled = True

    def tick(self) -> None:
        for node in self._nodes.values() if self.enabled else []:
            if UNINITIALIZED in node["spec"].get("taints", []) and (host := self._find(node)):
                self._initialize(node, host)

    def _find(self, node: Object) -> Host | None:
        """Like the real one: by providerID, else by EC2's own DNS name, which ignores DHCP domains."""
        instance_id = node["spec"].get("providerID", "").rpartition("/")[2]
        for host in self._ec2.living():
            if host.id == instance_id or (
                not instance_id and host.model.private_dns_name == node["metadata"]["name"]
            ):
                return host
        return None

    def _initialize(self, node: Object, host: Host) -> None:
        labels = {
            "node.kubernetes.io/instance-type": host.model.instance_type,
            "topology.kubernetes.io/region": REGION,
            "topology.kubernetes.io/zone": host.zone,
        }
        spec = {
            "providerID": f"aws:///{host.zone}/{host.id}",
            "taints": [taint for taint in node["spec"]["taints"] if taint != UNINITIALIZED],
        }
        meta = {"labels": labels, "resourceVersion": node["metadata"]["resourceVersion"]}
        self._kube.patch(f"{NODES}/{node['metadata']['name']}", {"metadata": meta, "spec": spec})
