"""Who changed what, by a real API server's managedFields and audit log."""

import json

from engine.sandbox.kube import NAMESPACE
from engine.sandbox.waiting import until
from tests.e2e.driver import name_of


def test_managers_and_users_are_named(cluster, tmp_path):
    rules = [{"apiGroups": ["machine.openshift.io"], "resources": ["*"], "verbs": ["*"]}]
    kubeconfig, user = cluster.account_with("sre", rules), "system:serviceaccount:default:sre"

    def oc(command):
        cluster.paste(f"oc --kubeconfig {kubeconfig} -n {NAMESPACE} {command}")

    def read(*argv):
        audit = tmp_path / "audit.log"
        audit.write_text("".join(f"{json.dumps(request)}\n" for request in cluster.requests()))
        return cluster.daemon.read(*argv, "-o", "json", "-f", str(audit))

    cluster.manage()
    cluster.add_set("web", 2)
    kept, marked = map(name_of, cluster.until_running(2))
    mark = "machine.openshift.io/delete-machine=yes"
    oc(f"annotate machines.machine.openshift.io {marked} {mark} --field-manager marker")
    scale = """--subresource scale --type merge -p '{"spec":{"replicas":1}}'"""
    oc(f"patch machinesets.machine.openshift.io web {scale} --field-manager cluster-autoscaler")
    until(lambda: not cluster.machine(marked), "the scale-down")
    patch = {"spec": {"template": {"spec": {"providerSpec": {"value": {"instanceType": "m5.large"}}}}}}
    oc(f"patch machinesets.machine.openshift.io web --type merge -p '{json.dumps(patch)}'")
    oc(f"delete machines.machine.openshift.io {kept}")

    scaled, chosen, deleted = json.loads(read("why", marked))["removed"]
    assert scaled["message"] == f"removed because set web was scaled 2 → 1 by {user} (cluster-autoscaler)"
    assert (chosen["code"], chosen["manager"], chosen["user"], chosen["likely"]) == (
        "Marked",
        "marker",
        user,
        False,
    )
    assert deleted["user"] == "system:serviceaccount:machinelog:machinelog-manage"
    changes = [json.loads(line) for line in read("replay", "--changes").splitlines()]
    assert changes[0]["action"] == "created" and changes[0]["manager"]
    assert [
        (change["name"], change["action"], change["manager"], change["user"]) for change in changes[1:]
    ] == [
        (marked, "edited", "marker", user),
        ("web", "scaled", "cluster-autoscaler", user),
        ("web", "edited", "kubectl-patch", user),
        (kept, "deleted", None, user),
    ]
