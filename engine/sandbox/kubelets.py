"""Simulated kubelets. Each running instance asks for a certificate, registers its Node and runs its Pods."""

import base64
from dataclasses import dataclass
from datetime import UTC, datetime

from engine.sandbox.account import Account
from engine.sandbox.booting import boot_failure
from engine.sandbox.certificates import node_request
from engine.sandbox.ec2 import Ec2, Host
from engine.sandbox.kube import CSRS, NODES, ApiError, Kube, Mirror, Object
from statecharts.model.names import BOOTSTRAPPER, BOOTSTRAPPER_GROUPS

UNINITIALIZED = {
    "key": "node.cloudprovider.kubernetes.io/uninitialized",
    "value": "true",
    "effect": "NoSchedule",
}


@dataclass
class Kubelet:
    host: Host
    name: str
    csr: str
    node_uid: str = ""
    ready: str = "True"


class Kubelets:
    def __init__(
        self, kube: Kube, ec2: Ec2, account: Account, nodes: Mirror, csrs: Mirror, pods: Mirror
    ) -> None:
        self._kube, self._ec2, self._account = kube, ec2, account
        self._nodes, self._csrs, self._pods = nodes, csrs, pods
        self.reset()

    def reset(self) -> None:
        self._kubelets: dict[str, Kubelet] = {}
        self.join = True
        self.start_seconds = 0.0  # from a running instance to its first CSR
        self.set_provider_id = True
        self.node_labels = {"node-role.kubernetes.io/worker": ""}
        self.frozen: set[str] = set()  # Nodes whose kubelet has stopped answering

    def tick(self) -> None:
        for host in self._ec2.hosts():
            kubelet = self._kubelets.get(host.id)
            if kubelet is None:
                is_up = host.state == "running" and host.age >= self._ec2.boot_seconds + self.start_seconds
                if self.join and is_up and host.id not in self._ec2.consoles:
                    self._boot(host)
            elif kubelet.node_uid:
                self._report(kubelet)
            elif host.state == "running" and self._is_issued(kubelet.csr):
                self._register(kubelet)
        working = {each.name for each in self._kubelets.values() if each.node_uid and each.ready == "True"}
        for pod in self._pods.values():
            if pod["spec"].get("nodeName") in working:
                self._run(pod)

    def ask_for_serving_certificate(self, node: str, ip: str) -> str:
        request = node_request(node, [node], [ip])
        return self._ask(request, "kubelet-serving", "server auth", f"system:node:{node}", ("system:nodes",))

    def ask_for_client_certificate(self, node: str) -> str:
        signer = "kube-apiserver-client-kubelet"
        return self._ask(node_request(node), signer, "client auth", BOOTSTRAPPER, BOOTSTRAPPER_GROUPS)

    def _boot(self, host: Host) -> None:
        if console := boot_failure(self._ec2.backend.amis[host.model.image_id].name, host.user_data):
            self._ec2.consoles[host.id] = console
            return
        label = "ip-" + host.ip.replace(".", "-")
        domain = (self._account.dhcp_domain or "").split(" ")[0].rstrip(".").lower()
        name = f"{label}.{domain}" if domain else label
        self._kubelets[host.id] = Kubelet(host, name, self.ask_for_client_certificate(name))

    def _is_issued(self, csr: str) -> bool:
        return "certificate" in self._csrs.objects.get(csr, {}).get("status", {})

    def _register(self, kubelet: Kubelet) -> None:
        if kubelet.name in self._nodes.objects:
            return  # a dead instance's Node has the name; wait for someone to remove it
        host = kubelet.host
        labels = {
            "kubernetes.io/hostname": kubelet.name[:63],
            "kubernetes.io/os": "linux",
            **self.node_labels,
        }
        spec: Object = {"taints": [UNINITIALIZED]}
        if self.set_provider_id:
            spec["providerID"] = f"aws:///{host.zone}/{host.id}"
        addresses = [
            {"type": "InternalIP", "address": host.ip},
            {"type": "Hostname", "address": kubelet.name},
        ]
        status = {"addresses": addresses, "conditions": [_ready("True")]}
        node = {"metadata": {"name": kubelet.name, "labels": labels}, "spec": spec, "status": status}
        kubelet.node_uid = self._kube.create(NODES, node)["metadata"]["uid"]
        self.ask_for_serving_certificate(kubelet.name, host.ip)

    def _report(self, kubelet: Kubelet) -> None:
        ready = "True" if kubelet.host.state == "running" and kubelet.name not in self.frozen else "Unknown"
        node = self._nodes.objects.get(kubelet.name)
        if ready != kubelet.ready and node and node["metadata"]["uid"] == kubelet.node_uid:
            self._kube.patch(f"{NODES}/{kubelet.name}/status", {"status": {"conditions": [_ready(ready)]}})
            kubelet.ready = ready

    def _run(self, pod: Object) -> None:
        meta = pod["metadata"]
        path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}"
        if "deletionTimestamp" in meta:
            if meta.get("deletionGracePeriodSeconds") != 0:
                self._kube.delete(path, gracePeriodSeconds=0)
        elif pod["status"].get("phase") == "Pending":
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            self._kube.patch(f"{path}/status", {"status": status})

    def _ask(self, request: bytes, signer: str, usage: str, user: str, groups: tuple[str, ...]) -> str:
        spec = {
            "request": base64.b64encode(request).decode(),
            "signerName": f"kubernetes.io/{signer}",
            "usages": ["digital signature", usage],
        }
        created = self._kube.create(CSRS, {"metadata": {"generateName": "csr-"}, "spec": spec}, user, groups)
        return str(created["metadata"]["name"])


class Approver:
    """Once enabled, stands in for the stock CSR approver, and approves everything."""

    def __init__(self, kube: Kube, csrs: Mirror) -> None:
        self._kube, self._csrs = kube, csrs
        self.reset()

    def reset(self) -> None:
        self.enabled = False

    def tick(self) -> None:
        for csr in self._csrs.values() if self.enabled else []:
            if not csr["status"].get("conditions"):
                approved = {"conditions": [{"type": "Approved", "status": "True", "reason": "Sandbox"}]}
                try:
                    self._kube.call(
                        "PUT", f"{CSRS}/{csr['metadata']['name']}/approval", csr | {"status": approved}
                    )
                except ApiError as error:
                    if error.status not in (404, 409):
                        raise


def _ready(status: str) -> Object:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    reason = "KubeletReady" if status == "True" else "NodeStatusUnknown"
    times = {"lastHeartbeatTime": now, "lastTransitionTime": now}
    return {"type": "Ready", "status": status, "reason": reason, **times}
