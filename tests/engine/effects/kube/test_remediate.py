"""A MachineHealthCheck's requests are confirmed against the Nodes as they are now."""

import pytest

from engine.sandbox.kube import MACHINES, NAMESPACE, NODES
from statecharts.model.effects import DelegateRemediation, Evacuate, Remediate
from tests.engine.effects.cluster import ACCESS, ref
from tests.sandbox.objects import HEALTH_CHECKS, health_check
from tests.simulation.checks import is_deleted

ROLE = "machine.openshift.io/cluster-api-machine-role"
REBOOT = "/apis/reboot.test/v1"
REBOOTS, TEMPLATES = (
    f"{REBOOT}/namespaces/{NAMESPACE}/{plural}" for plural in ("reboots", "reboottemplates")
)


def set_up(cluster, **spec):
    """The Machines a and b. Gives the check, and a as its victim."""
    web = cluster.add_managed_set("web", 2)
    for name in "ab":
        cluster.add_running_machine(name, web)
    check = cluster.api.create(HEALTH_CHECKS, health_check("all", **spec))
    return ref(check), (ref(cluster.machine("a")),)


def make_ready(cluster, name, status):
    since = {"type": "Ready", "status": status, "lastTransitionTime": "2020-01-01T00:00:00Z"}
    cluster.edit_status(cluster.instance_of(name).host, NODES, conditions=[since])


def deleted(cluster):
    return [name for name in cluster.names() if is_deleted(cluster.machine(name))]


async def test_only_an_unhealthy_machine_within_max_unhealthy_is_deleted(cluster):
    effect = Remediate(*set_up(cluster, maxUnhealthy=1))
    assert "nothing that may be remediated" in await cluster.handler.declined(effect)
    make_ready(cluster, "a", "False")
    make_ready(cluster, "b", "False")
    assert "nothing that may be remediated" in await cluster.handler.declined(effect)
    make_ready(cluster, "b", "True")
    await cluster.handler.done(effect)
    assert deleted(cluster) == ["a"]


@pytest.mark.parametrize(
    ("path", "name", "key"),
    [
        (MACHINES, "a", "cluster.x-k8s.io/skip-remediation"),
        (HEALTH_CHECKS, "all", "cluster.x-k8s.io/paused"),
        (HEALTH_CHECKS, "all", "machine.openshift.io/remediation-strategy"),
    ],
    ids=["skipped", "paused", "external"],
)
async def test_an_annotation_holds_the_remediation(cluster, path, name, key):
    effect = Remediate(*set_up(cluster))
    make_ready(cluster, "a", "False")
    cluster.annotate(name, key, "external-baremetal", path)
    await cluster.handler.declined(effect)
    cluster.annotate(name, key, None, path)
    await cluster.handler.done(effect)
    assert deleted(cluster) == ["a"]


async def test_a_template_gives_an_object_for_as_long_as_the_machine_is_unhealthy(cluster):
    template = {"apiVersion": "reboot.test/v1", "kind": "RebootTemplate", "name": "hard"}
    check, victims = set_up(cluster, remediationTemplate=template)
    effect = DelegateRemediation(check, victims, 1)
    cluster.api.discovery[REBOOT] = [
        {"kind": kind, "name": f"{kind.lower()}s"} for kind in ("Reboot", "RebootTemplate")
    ]
    assert "fewer Machines" in await cluster.handler.declined(effect)
    make_ready(cluster, "a", "False")
    assert "there is no RebootTemplate hard" in str(await cluster.handler.not_yet(effect))
    body = {"metadata": {"name": "hard"}, "spec": {"template": {"spec": {"force": True}}}}
    cluster.api.create(TEMPLATES, body)
    await cluster.handler.done(effect)
    assert cluster.api.get(REBOOTS, "a")["spec"] == {"force": True}

    make_ready(cluster, "a", "True")
    await cluster.handler.done(DelegateRemediation(check, (), 0))
    assert cluster.names(REBOOTS) == deleted(cluster) == []


async def test_only_a_worker_on_a_spot_instance_is_deleted(cluster):
    machine, instance, _ = cluster.add_running_machine("a")
    effect = Evacuate(ACCESS, (ref(machine),))
    assert "no living worker on a spot instance" in await cluster.handler.declined(effect)
    instance.spot = True
    cluster.edit_metadata("a", labels={ROLE: "master"})
    assert "no living worker on a spot instance" in await cluster.handler.declined(effect)
    cluster.edit_metadata("a", labels={ROLE: "worker"})
    await cluster.handler.done(effect)
    assert is_deleted(cluster.machine("a"))


async def test_a_later_node_of_the_same_name_counts_only_if_it_is_on_the_machines_host(cluster):
    effect, instance = Remediate(*set_up(cluster)), cluster.instance_of("a")
    cluster.edit_status("a", addresses=[{"type": "InternalIP", "address": instance.ip}])
    cluster.delete(instance.host, NODES)
    cluster.add_node(instance.host, instance, providerID="")
    assert "nothing that may be remediated" in await cluster.handler.declined(effect)
    cluster.edit_status(instance.host, NODES, addresses=[{"type": "InternalIP", "address": "10.9.9.9"}])
    await cluster.handler.done(effect)
    assert deleted(cluster) == ["a"]
