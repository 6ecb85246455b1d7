"""The sandbox's control plane, with an audit log, service accounts, and parts that a test may restart."""

import json
import os

from engine.sandbox.control_plane import DAEMON_USER, ControlPlane

LONGEST_EVENT = 2**16


class AuditedControlPlane(ControlPlane):
    def start_api_server(self):
        rule = {"level": "Metadata", "omitStages": ["RequestReceived"]}
        rules = [rule | {"users": [DAEMON_USER]}, rule | {"userGroups": ["system:serviceaccounts"]}]
        policy = self._folder / "audit-policy.json"
        policy.write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}))
        super().start_api_server(
            f"--audit-policy-file={policy}", f"--audit-log-path={self._folder}/audit.log"
        )

    def stop_api_server(self):
        self._children.pop("kube-apiserver").kill()

    def restart_controller_manager(self):
        self._children.pop("kube-controller-manager").kill()
        self.start_controller_manager()

    def kubeconfig_of(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        token = self.kube.create(path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]
        return self._write_kubeconfig(f"{account}-kubeconfig", token)

    def audit(self, since=0):
        """Every request that the daemon or a service account has made, as audit events."""
        with (self._folder / "audit.log").open("rb") as file:
            file.seek(since)
            lines = file.read().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith(b"\n")]

    def end_of_audit(self):
        """The `since` that leaves out all requests so far."""
        with (self._folder / "audit.log").open("rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - LONGEST_EVENT))
            return start + file.read().rfind(b"\n") + 1
