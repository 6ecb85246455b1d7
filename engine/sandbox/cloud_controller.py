"""The simulated cloud controller: finds a new Node's instance, labels the Node and lifts its taint."""

from engine.sandbox.instances import Host, Instances
from engine.sandbox.kube import NODES, Kube, Mirror, Object
from engine.sandbox.kubelets import UNINITIALIZED
from engine.sandbox.manifests import REGION


class CloudController:
    def __init__(self, kube: Kube, instances: Instances, nodes: Mirror) -> None:
        self._kube, self._instances, self._nodes = kube, instances, nodes

    def tick(self) -> None:
        for node in self._nodes.values():
            if UNINITIALIZED in node["spec"].get("taints", []) and (host := self._find(node)):
                self._initialize(node, host)

    def _find(self, node: Object) -> Host | None:
        """Like the real one: by providerID, else by EC2's own DNS name, which ignores DHCP domains."""
        hosts = self._instances.living()
        if instance_id := node["spec"].get("providerID", "").rpartition("/")[2]:
            return next((host for host in hosts if host.id == instance_id), None)
        return next((host for host in hosts if host.model.private_dns_name == node["metadata"]["name"]), None)

    def _initialize(self, node: Object, host: Host) -> None:
        labels = {
            "node.kubernetes.io/instance-type": host.model.instance_type,
            "topology.kubernetes.io/region": REGION,
            "topology.kubernetes.io/zone": host.zone,
        }
        taints = [taint for taint in node["spec"]["taints"] if taint != UNINITIALIZED]
        spec = {"providerID": host.provider_id, "taints": taints}
        meta = {"labels": labels, "resourceVersion": node["metadata"]["resourceVersion"]}
        self._kube.patch(f"{NODES}/{node['metadata']['name']}", {"metadata": meta, "spec": spec})
