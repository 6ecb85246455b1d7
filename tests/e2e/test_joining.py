"""Certificates, DHCP domains, providerIDs and boot images."""

import base64
import json

from engine.demo.custom_dhcp import custom_dhcp
from engine.demo.old_boot_image import old_boot_image
from engine.sandbox.kube import CSRS, NODES, SECRETS
from engine.sandbox.manifests import OLD_STUB
from engine.sandbox.waiting import until
from tests.e2e.driver import commands, condition, name_of, node_of


def is_issued(cluster, name):
    return "certificate" in cluster.kube.get(f"{CSRS}/{name}")["status"]


def test_the_custom_dhcp_story(cluster):
    custom_dhcp(cluster.stage)
    assert "ERROR NodeUninitialized" in cluster.stage.console.file.getvalue()
    for node in cluster.kube.list(NODES):
        assert node["spec"]["providerID"].startswith("aws:///") and not node["spec"].get("taints")
    until(lambda: sum(is_issued(cluster, name_of(each)) for each in cluster.kube.list(CSRS)) == 4, "four")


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


def test_nodes_join_under_every_form_of_domain_and_older_ones_still_renew(cluster):
    cluster.sandbox.kubelets.set_provider_id = False
    cluster.manage()
    forms = {"a.test b.test": ".a.test", "dot.test.": ".dot.test", "Mixed.TEST": ".mixed.test", None: ""}
    nodes = {}
    for number, (domain, ending) in enumerate((forms | {"ec2.internal": ".ec2.internal"}).items()):
        cluster.account.set_dhcp_domain(domain)
        cluster.add_machine(f"m{number}")
        machine = cluster.until_phase(f"m{number}", "Running")
        ip = machine["status"]["addresses"][0]["address"]
        assert node_of(machine) == "ip-" + ip.replace(".", "-") + ending
        nodes[node_of(machine)] = ip
    cluster.until_state("Running.Ready", 5)
    renewals = [cluster.sandbox.kubelets.ask_for_serving_certificate(*each) for each in nodes.items()]
    until(lambda: all(is_issued(cluster, each) for each in renewals), "the renewals")


def test_a_backlog_and_a_node_that_claims_anothers_identity_gain_nothing(cluster):
    kubelets = cluster.sandbox.kubelets
    backlog = [kubelets.ask_for_client_certificate(f"ip-10-9-0-{n}.ec2.internal") for n in range(200)]
    kubelets.join = False
    cluster.manage()
    cluster.add_machine("a")
    machine = cluster.until_phase("a", "Provisioned")
    address = machine["status"]["addresses"][0]
    claims = {"spec": {"providerID": machine["spec"]["providerID"]}, "status": {"addresses": [address]}}
    cluster.kube.create(NODES, {"metadata": {"name": "other"}, **claims})
    theirs = kubelets.ask_for_serving_certificate("other", address["address"])
    until(lambda: "NodeConflict" in [each["code"] for each in cluster.daemon.findings()], "the conflict")

    kubelets.join = True
    assert node_of(cluster.until_phase("a", "Running")).endswith(".ec2.internal")

    def decided():
        return {name_of(each) for each in cluster.kube.list(CSRS) if each["status"]}

    until(lambda: len(decided()) >= 2, "its own two CSRs")
    assert decided().isdisjoint([*backlog, theirs])


def test_the_old_boot_image_story(cluster):
    old_boot_image(cluster.stage)
    told = cluster.stage.console.file.getvalue()
    for words in ("rhcos-410.8", "built 2019-05-20", "spec 2.2.0", "born on 4.1", cluster.account.image):
        assert words in told
    assert until(lambda: cluster.events("JoinStalled"), "an Event") and len(cluster.ec2.hosts()) == 4
    kept = cluster.kube.get(f"{SECRETS}/old-user-data")["data"]["userData"]
    assert json.loads(base64.b64decode(kept)) == OLD_STUB
    log = json.dumps(records := cluster.records())
    assert "22623" not in log and "afterburn.service" not in log
    replaced = [each["seq"] for each in records if each.get("effect", {}).get("type") == "ReplaceMachines"]
    joined = [each["seq"] for each in records if each["type"] == "NodeLinked"]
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
    assert [name_of(each) for each in cluster.machines()] == [finding["name"]]
