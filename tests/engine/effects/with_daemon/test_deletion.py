"""The order of a deletion: hooks, the drain, the instance, the Node and the finalizer."""

from engine.sandbox.kube import CAPI_MACHINES, CAPI_NAMESPACE, CAPI_SETS, NODES
from tests.engine.effects.cluster import FINALIZER, HOOKS
from tests.simulation.hosts import PODS

RULES = f"/apis/cluster.x-k8s.io/v1beta1/namespaces/{CAPI_NAMESPACE}/machinedrainrules"


async def running(cluster, **spec):
    """The instance of the Machine a."""
    await cluster.start_daemon()
    cluster.add_machine("a", **spec)
    await cluster.until_running(1)
    return cluster.instance_of("a")


async def test_hooks_hold_the_drain_and_then_the_termination(cluster):
    instance = await running(cluster, lifecycleHooks={"preDrain": HOOKS, "preTerminate": HOOKS})
    cluster.edit_metadata("a", finalizers=[FINALIZER, "example.com/other"])
    cluster.delete("a")
    await cluster.until_state("Deleting.PreDrainHooks")
    assert (await cluster.until_condition("a", "Drainable", "etcd-operator"))["reason"] == "HookPresent"
    await cluster.until_calls("describe_instances", 2)
    assert not cluster.is_cordoned(instance.host)

    cluster.edit("a", lifecycleHooks={"preDrain": None})
    await cluster.until_condition("a", "Drained", "finished")
    await cluster.until_state("Deleting.PreTerminateHooks")
    await cluster.until_calls("describe_instances", 2)
    assert instance.state == "running"

    cluster.edit("a", lifecycleHooks=None)
    await cluster.until(
        lambda: cluster.machine("a")["metadata"]["finalizers"] == ["example.com/other"], "our finalizer to go"
    )
    assert cluster.ec2.living() == cluster.names(NODES) == []


async def test_control_plane_machines_deleted_together_drain_one_at_a_time(cluster):
    await cluster.start_daemon()
    for name in "ab":
        cluster.add_machine(name, lifecycleHooks={"preTerminate": HOOKS})
    nodes = {name: cluster.instance_of(name).host for name in await cluster.until_running(2)}
    for name, node in nodes.items():
        cluster.edit_metadata(node, NODES, labels={"node-role.kubernetes.io/master": ""})
        cluster.delete(name)
    await cluster.until_state("Deleting.PreTerminateHooks")
    second, first = sorted(nodes, key=lambda name: cluster.is_cordoned(nodes[name]))
    await cluster.until_condition(second, "Drained", f"Control-plane Node {nodes[first]} is cordoned")
    assert not cluster.is_cordoned(nodes[second])
    for name in nodes:
        cluster.edit(name, lifecycleHooks=None)
    await cluster.until_nothing_is_left()


async def test_a_machine_that_never_joined_is_deleted_without_a_drain(cluster):
    cluster.hosts.held.add("boot")
    await cluster.start_daemon()
    cluster.add_machine("a", lifecycleHooks={"preDrain": HOOKS})
    await cluster.until_phase("a", "Provisioned")
    cluster.delete("a")
    await cluster.until_nothing_is_left()
    assert cluster.states_entered() & {"Deleting.Draining", "Deleting.Terminating"} == {
        "Deleting.Terminating"
    }


async def test_a_node_with_a_name_of_its_own_gets_its_hooks_and_its_drain(cluster):
    cluster.hosts.held.add("boot")
    await cluster.start_daemon()
    cluster.add_set("web", 1)
    await cluster.until_state("Provisioned.AwaitingCertificate")
    (name,) = cluster.names()
    cluster.edit(name, lifecycleHooks={"preDrain": HOOKS})
    cluster.api.create(
        NODES, {"metadata": {"name": "own"}, "spec": {"providerID": cluster.instance_of(name).provider_id}}
    )
    cluster.add_pod("app", "own")
    cluster.scale("web", 2)
    await cluster.until(lambda: len(cluster.ec2.living()) == 2, "a second instance")
    cluster.scale("web", 1)
    await cluster.until(lambda: cluster.names() == [name], "the one without a Node to go")

    cluster.scale("web", 0)
    await cluster.until_state("Deleting.PreDrainHooks")
    assert cluster.names(PODS) == ["app"] and cluster.instance_of(name).state == "running"
    assert "nodeRef" not in cluster.machine(name)["status"]
    cluster.edit(name, lifecycleHooks=None)
    await cluster.until_nothing_is_left()
    assert cluster.names(PODS) == []


async def test_a_drain_ends_with_its_instance_though_the_node_says_ready(cluster):
    instance = await running(cluster)
    cluster.add_pod("app", instance.host, labels={"budget": ""})
    cluster.delete("a")
    await cluster.until_condition("a", "Drained", "default/app")
    cluster.ec2.end(instance)
    await cluster.until_nothing_is_left()
    assert cluster.names(PODS) == ["app"]


async def test_a_second_instance_with_a_node_of_its_own_is_not_ended_undrained(cluster):
    await running(cluster)
    double = cluster.add_instance("a")
    cluster.add_node(double.host, double)
    cluster.add_pod("app", double.host, labels={"budget": ""})
    (finding,) = await cluster.until_findings("OrphanInstance")
    assert finding.name == double.id

    cluster.delete("a")
    await cluster.until_condition("a", "Drained", "default/app")
    assert cluster.ec2.sent("terminate_instances") == []
    cluster.edit_metadata("app", PODS, labels=None)
    await cluster.until_nothing_is_left()


async def test_a_cluster_api_drain_honours_labels_rules_and_volumes(cluster):
    def until_it_waits_for(words):
        return cluster.until(lambda: words in str(cluster.api.get(CAPI_MACHINES, name)["status"]), words)

    cluster.api.create("/api/v1/namespaces", {"metadata": {"name": "default", "labels": {"team": "db"}}})
    selected = {
        "selector": {"matchLabels": {"a": "last"}},
        "namespaceSelector": {"matchLabels": {"team": "db"}},
    }
    rules = {
        "last": {"drain": {"behavior": "Drain", "order": 9}, "pods": [selected]},
        "elsewhere": {
            "drain": {"behavior": "Skip"},
            "machines": [{"selector": {"matchLabels": {"no": "x"}}}],
        },
    }
    for rule, spec in rules.items():
        cluster.api.create(RULES, {"metadata": {"name": rule}, "spec": spec})
    name = (await cluster.set_up_capi_set())["metadata"]["name"]
    instance, label = cluster.instance_of(name), "cluster.x-k8s.io/drain"
    pods = {"plain": {}, "skipped": {label: "skip"}, "job": {label: "wait-completed"}, "last": {"a": "last"}}
    for pod, labels in pods.items():  # the judge lets a pod with tolerations stay
        cluster.add_pod(pod, instance.host, {"tolerations": []}, labels=labels)
    cluster.edit_status(instance.host, NODES, volumesAttached=[{"name": "kubernetes.io/csi/ebs^vol-1"}])

    await cluster.start_daemon()
    cluster.delete("web", CAPI_SETS)
    await until_it_waits_for("Waiting for pods to complete, as they ask: default/job")
    await cluster.until_calls("describe_instances", 2)
    assert cluster.names(PODS) == ["job", "last", "skipped"]
    cluster.edit_status("job", PODS, phase="Succeeded")
    await until_it_waits_for("vol-1")
    assert cluster.names(PODS) == ["job", "skipped"] and instance.state == "running"
    await cluster.wait(900)
    (finding,) = await cluster.until_findings("DeletionStuck")
    assert "vol-1" in finding.cause and "CSI driver" in finding.advice and "budget" not in finding.advice
    cluster.edit_status(instance.host, NODES, volumesAttached=None)
    await cluster.until_nothing_is_left()


async def test_a_blocked_drain_leaves_an_operators_new_pod_alone_for_long_enough(cluster):
    await cluster.start_daemon()
    cluster.add_machine("a")
    await cluster.until_running(1)
    node, installers = cluster.instance_of("a").host, 0
    cluster.add_pod("guard", node, labels={"budget": ""})
    cluster.delete("a")
    while not cluster.api.get(PODS, "installer"):  # until one has had its 30 s
        installers += 1
        assert installers < 10
        cluster.add_pod("installer", node)
        await cluster.wait(30)
    assert installers > 1 and cluster.is_cordoned(node)
    cluster.edit_metadata("guard", PODS, labels=None)
    await cluster.until_nothing_is_left()
