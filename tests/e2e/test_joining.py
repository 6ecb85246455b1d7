"""Certificates, DHCP domains, providerIDs and boot images."""

import base64
import json

from engine.demo.custom_dhcp import custom_dhcp
from engine.demo.old_boot_image import old_boot_image
from engine.sandbox.kube import CSRS, NODES, SECRETS
from engine.sandbox.manifests import OLD_STUB
from engine.sandbox.waiting import until
from tests.e2e.driver import commands, condition, name_of


def is_issued(cluster, name):
    return "certificate" in cluster.kube.get(f"{CSRS}/{name}")["status"]


def test_the_custom_dhcp_story(cluster):
    custom_dhcp(cluster.stage)
    assert "ERROR NodeUninitialized" in cluster.stage.console.file.getvalue()
    for node in cluster.kube.list(NODES):
        assert node["spec"]["providerID"].startswith("aws:///") and not node["spec"].get("taints")
    until(lambda: sum(is_issued(cluster, name_of(csr)) for csr in cluster.kube.list(CSRS)) == 4, "four")


def test_the_advice_for_an_uninitialized_node_can_be_pasted(cluster):
    cluster.account.set_dhcp_domain("example.com")
    cluster.sandbox.kubelets.set_provider_id = False
    cluster.daemon.start("--manage", "machines,csrs")
    cluster.add_machine("a")
    (finding,) = cluster.until_findings("NodeUninitialized")
    cluster.until_condition("a", "NodeInitialized", "has no providerID")
    (command,) = commands(finding["fix"])
    cluster.paste(command)
    cluster.until_state("Running.Ready")
    cluster.until_findings()


def test_the_old_boot_image_story(cluster):
    old_boot_image(cluster.stage)
    told = cluster.stage.console.file.getvalue()
    for words in ("rhcos-410.8", "built 2019-05-20", "spec 2.2.0", "born on 4.1", cluster.account.image):
        assert words in told
    assert until(lambda: cluster.events("JoinStalled"), "an Event") and len(cluster.ec2.hosts()) == 4
    until(lambda: condition(cluster.machine_set("old"), "NodesJoin"), "the set's condition")
    kept = cluster.kube.get(f"{SECRETS}/old-user-data")["data"]["userData"]
    assert json.loads(base64.b64decode(kept)) == OLD_STUB
    log = json.dumps(records := cluster.records())
    assert "22623" not in log and "afterburn.service" not in log
    replaced = [
        record["seq"] for record in records if record.get("effect", {}).get("type") == "ReplaceMachines"
    ]
    joined = [record["seq"] for record in records if record["type"] == "NodeLinked"]
    assert replaced[0] < joined[0] < replaced[-1]


def test_a_custom_image_is_left_alone_and_a_console_that_may_not_be_read_is_named(cluster):
    owner = "123456789012"
    image = cluster.account.add_image(
        "ami-0c0570000000000c1", "rhcos-410.8.20190520.0-own", "2019-06-01", owner
    )
    cluster.sandbox.install_history("4.1.41", "4.12.5")
    cluster.ec2.fail("GetConsoleOutput", "UnauthorizedOperation", 403)
    cluster.manage("--join-deadline", "3s")
    cluster.add_set("old", 1, cluster.provider(ami={"id": image}))
    (finding,) = cluster.until_findings("JoinStalled")
    until(lambda: condition(cluster.machine(finding["name"]), "NodeJoined"), "the condition")
    cluster.paste(finding["prevent"])
    until(lambda: "is a custom image" in str(cluster.daemon.findings()), "the refusal")
    assert "Could not read the console (UnauthorizedOperation)" in cluster.daemon.findings()[0]["evidence"]
    assert [name_of(machine) for machine in cluster.machines()] == [finding["name"]]
