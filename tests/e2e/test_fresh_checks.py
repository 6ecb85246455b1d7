"""Handlers are given requests as a stale or forged log would hold them, and do no harm.

After each refusal the cluster is changed so that the request is right, and the same request must succeed.
The handlers get a fleet that knows nothing, so only their own reads can tell the two apart.
"""

import asyncio

import pytest

from engine.apis.kind import Namespaces
from engine.clients.aws import Aws
from engine.clients.kube import ApiError, connect
from engine.cluster.ec2_lookups import Lookups
from engine.cluster.objects import Cluster
from engine.effects.context import Context, Declined, Memory
from engine.effects.registry import handlers
from engine.sandbox import manifests
from engine.sandbox.ec2 import REGION
from engine.sandbox.kube import (
    CAPI_MACHINES,
    CAPI_SETS,
    CSRS,
    HEALTH_CHECKS,
    MACHINES,
    NAMESPACE,
    NODES,
    SETS,
)
from engine.sandbox.waiting import until
from statecharts.model import effects as e
from statecharts.model import names
from statecharts.model.aws import Access
from statecharts.model.views import Ref
from statecharts.state.fleet import Fleet
from tests.e2e.driver import instance_of, name_of, node_of

ACCESS = Access(REGION, NAMESPACE, "aws-cloud-credentials")
HOOKS = [{"name": "hold", "owner": "test"}]


def ref(each):
    return Ref(name_of(each), each["metadata"]["uid"])


def attempt(cluster, effect, on_write, kubeconfig=None):
    async def run():
        kube = await connect(kubeconfig or cluster.sandbox.accounts["manage"])
        aws, facts = Aws(kube, NAMESPACE, lambda: {"ec2": cluster.ec2.url}), []
        kube.before_write = aws.before_write = on_write
        known = Cluster(kube, Namespaces(), Fleet(), facts.append)
        try:
            await handlers()[type(effect)](
                Context(known, aws, Lookups(aws, facts.append), facts.append), effect, Memory()
            )
        finally:
            await kube.close()
            aws.close()

    asyncio.run(run())


def declined(cluster, effect):
    with pytest.raises(Declined) as caught:
        attempt(cluster, effect, lambda: pytest.fail(f"{effect} wrote something"))
    return str(caught.value)


def succeeds(cluster, effect):
    writes = []
    attempt(cluster, effect, lambda: writes.append(1))
    assert writes, f"{effect} did nothing"


def is_deleted(each):
    return each is None or "deletionTimestamp" in each["metadata"]


def two_machines(cluster):
    """Of the set web. The daemon has stopped."""
    cluster.manage()
    cluster.add_set("web", 2)
    machines = cluster.until_running(2)
    cluster.daemon.stop()
    return machines


def test_each_step_of_a_deletion_is_confirmed_first(cluster):
    first, second = two_machines(cluster)
    a, name = ref(first), name_of(first)
    node, other_node = (ref(cluster.node(node_of(each))) for each in (first, second))
    drain, terminate = e.Drain(a, node), e.Terminate(a, ACCESS, (instance_of(first),))
    remove, release = e.RemoveNode(a, ACCESS, node), e.Release(a, ACCESS)
    for effect in (drain, terminate, remove, release):
        assert "is not being deleted" in declined(cluster, effect)

    cluster.edit(name, {"spec": {"lifecycleHooks": {"preDrain": HOOKS}}})
    cluster.delete(name)
    assert "preDrain hook hold" in declined(cluster, drain)
    assert "has not been drained" in declined(cluster, terminate)
    cluster.kube.patch(f"{MACHINES}/{name}/status", {"status": {"nodeRef": None}})
    assert "has not been drained" in declined(cluster, terminate)
    cluster.edit(name, {"spec": {"lifecycleHooks": {"preDrain": None, "preTerminate": HOOKS}}})
    assert "not this Machine's" in declined(cluster, e.Drain(a, other_node))
    succeeds(cluster, drain)

    assert "preTerminate hook hold" in declined(cluster, terminate)
    cluster.edit(name, {"spec": {"lifecycleHooks": None}})
    unlinked = {"metadata": {"name": "own-name"}, "spec": {"providerID": first["spec"]["providerID"]}}
    unlinked = ref(cluster.kube.create(NODES, unlinked))
    assert "Node own-name has not been drained" in declined(cluster, terminate)
    succeeds(cluster, e.Drain(a, unlinked))
    cluster.edit(name, {"metadata": {"annotations": {"machinelog.io/launch": "garbage"}}})
    assert "not ours" in declined(cluster, terminate)
    cluster.edit(name, {"metadata": {"annotations": {"machinelog.io/launch": None}}})
    assert "is gone" in declined(
        cluster, e.Terminate(Ref(name, "an-earlier-uid"), ACCESS, terminate.instances)
    )
    assert "not tagged as this Machine's" in declined(cluster, e.Terminate(a, ACCESS, (instance_of(second),)))
    assert "not this Machine's" in declined(cluster, e.RemoveNode(a, ACCESS, other_node))
    assert "is running" in declined(cluster, remove) and "is running" in declined(cluster, release)
    succeeds(cluster, terminate)

    until(lambda: [host.id for host in cluster.ec2.living()] == [instance_of(second)], "the instance to end")
    succeeds(cluster, remove)
    succeeds(cluster, release)
    assert cluster.machine(name) is None and cluster.node(node.name) is None


def test_a_sets_requests_are_confirmed_first(cluster):
    first, second = two_machines(cluster)
    web = ref(cluster.machine_set("web"))
    create, scale_down = e.CreateMachine(web, "web-extra", 3), e.ScaleDown(web, (ref(second),))
    assert "now wants 2" in declined(cluster, create)
    assert "a fresh list" in declined(cluster, scale_down)
    cluster.scale("web", 1)
    assert "a fresh list" in declined(cluster, scale_down)  # the other one is first in line
    cluster.edit(name_of(second), {"metadata": {"annotations": {names.DELETE_ANNOTATIONS[0]: "yes"}}})
    succeeds(cluster, scale_down)
    assert [is_deleted(cluster.machine(name_of(each))) for each in (first, second)] == [False, True]
    cluster.scale("web", 3)
    succeeds(cluster, create)


def test_a_remediation_is_confirmed_first(cluster):
    def make_ready(machine, status):
        since = {"type": "Ready", "status": status, "lastTransitionTime": "2020-01-01T00:00:00Z"}
        cluster.kube.patch(f"{NODES}/{node_of(machine)}/status", {"status": {"conditions": [since]}})

    def annotate(path, key, value):
        cluster.kube.patch(path, {"metadata": {"annotations": {key: value}}})

    first, second = two_machines(cluster)
    check = ref(cluster.kube.create(HEALTH_CHECKS, manifests.health_check("all", maxUnhealthy=1)))
    remediate = e.Remediate(check, (ref(first),))
    assert "nothing that may be remediated" in declined(cluster, remediate)
    make_ready(first, "False")
    make_ready(second, "False")
    assert "nothing that may be remediated" in declined(cluster, remediate)
    make_ready(second, "True")
    for path, key in (
        (f"{MACHINES}/{name_of(first)}", "cluster.x-k8s.io/skip-remediation"),
        (f"{HEALTH_CHECKS}/all", "cluster.x-k8s.io/paused"),
        (f"{HEALTH_CHECKS}/all", "machine.openshift.io/remediation-strategy"),
    ):
        annotate(path, key, "external-baremetal")
        assert declined(cluster, remediate)
        annotate(path, key, None)
    succeeds(cluster, remediate)
    assert is_deleted(cluster.machine(name_of(first)))


def test_a_certificate_and_a_provider_id_are_confirmed_first(cluster):
    machine, _ = two_machines(cluster)
    a, name, kubelets = ref(machine), node_of(machine), cluster.sandbox.kubelets
    cluster.sandbox.cloud_controller.enabled = False

    def approval(csr):
        return e.ApproveCsr(ref(cluster.kube.get(f"{CSRS}/{csr}")), a)

    def set_addresses(addresses):
        cluster.kube.patch(f"{MACHINES}/{a.name}/status", {"status": {"addresses": addresses}})

    serving = approval(kubelets.ask_for_serving_certificate(name, "10.9.9.9"))
    assert "does not have 10.9.9.9" in declined(cluster, serving)
    set_addresses([*machine["status"]["addresses"], {"type": "InternalIP", "address": "10.9.9.9"}])
    succeeds(cluster, serving)

    client, node = approval(kubelets.ask_for_client_certificate(name)), cluster.node(name)
    assert "exists already" in declined(cluster, client)
    assert "has a providerID" in declined(cluster, e.SetProviderId(a, ACCESS, ref(node)))
    cluster.kube.delete(f"{NODES}/{name}")
    cluster.kube.patch(f"{MACHINES}/{a.name}/status", {"status": {"nodeRef": None}})
    succeeds(cluster, client)

    taints = [{"key": names.UNINITIALIZED_TAINT, "effect": "NoSchedule"}]
    again = {"metadata": {"name": name}, "spec": {"taints": taints}, "status": node["status"]}
    succeeds(cluster, e.SetProviderId(a, ACCESS, ref(cluster.kube.create(NODES, again))))


def test_a_boot_image_repair_is_confirmed_first(cluster):
    cluster.sandbox.kubelets.join = False
    cluster.sandbox.install_history("4.1.0", "4.12.0")
    cluster.manage()
    web = ref(cluster.add_set("web", 1, cluster.provider(ami={"id": cluster.account.old_image})))
    machine = cluster.until_phase(name_of(until(cluster.machines, "a Machine")[0]), "Provisioned")
    cluster.daemon.stop()
    repair, replace = (
        e.RepairBootImage(web, ACCESS, cluster.account.old_image),
        e.ReplaceMachines(web, (ref(machine),)),
    )
    assert "not opted in" in declined(cluster, repair) and "not opted in" in declined(cluster, replace)
    cluster.kube.patch(f"{SETS}/web", {"metadata": {"annotations": {names.REPAIR_IMAGE_ANNOTATION: "true"}}})
    assert "no Machine that may be replaced" in declined(cluster, replace)
    succeeds(cluster, repair)
    succeeds(cluster, replace)


def test_a_set_is_not_deleted_on_a_list_that_could_not_be_read(cluster):
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    cluster.add_set("web", 1)
    until(lambda: cluster.kube.list(CAPI_MACHINES), "the mirror")
    cluster.daemon.stop()
    follow = e.PropagateDeletion("MachineSet", ref(cluster.machine_set("web")))
    assert "no deletion to pass on" in declined(cluster, follow)
    cluster.kube.delete(f"{SETS}/web", propagationPolicy="Orphan")
    until(
        lambda: "orphan" not in cluster.machine_set("web")["metadata"]["finalizers"], "the garbage collector"
    )

    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "patch", "delete"]}]
    cluster.expects_refusals = True
    with pytest.raises(ApiError, match="cannot list"):
        attempt(cluster, follow, lambda: pytest.fail("it wrote"), cluster.account_with("no-lists", rules))
    succeeds(cluster, follow)
    until(
        lambda: "orphan" not in cluster.kube.get(f"{CAPI_SETS}/web")["metadata"]["finalizers"],
        "the collector",
    )
    (mirror,) = cluster.kube.list(CAPI_MACHINES)
    assert not is_deleted(mirror) and not mirror["metadata"].get("ownerReferences")
