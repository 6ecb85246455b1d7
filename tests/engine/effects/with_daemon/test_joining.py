"""Which hosts get their certificates and their providerIDs."""

from engine.sandbox.kube import CAPI_MACHINES, CSRS, MACHINES, NODES
from tests.simulation.checks import name_of, phase_of


def set_dhcp_domain(cluster, domain):
    """An option set never changes, so each domain has its own."""
    option = [{"Key": "domain-name", "Values": [{"Value": domain}]}] if domain else []
    cluster.ec2.answers |= {
        "describe_vpcs": {"Vpcs": [{"VpcId": "vpc-1", "DhcpOptionsId": f"dopt-{domain}"}]},
        "describe_dhcp_options": {"DhcpOptions": [{"DhcpConfigurations": option}]},
    }


def decided(cluster):
    return {name_of(csr) for csr in cluster.api.all(CSRS) if csr.get("status")}


async def until_approved(cluster, node, ip=None):
    csr = cluster.hosts.ask(node, ip)
    await cluster.until(
        lambda: "certificate" in cluster.api.get(CSRS, csr).get("status", {}), f"{node}'s CSR"
    )


async def join(cluster, name, ending, path=MACHINES):
    """As a kubelet that takes its name from DHCP, and has no providerID. Gives that name and its IP."""
    await cluster.until(lambda: phase_of(cluster.api.get(path, name)) == "Provisioned", "an instance")
    instance = cluster.instance_of(name)
    node = f"ip-{instance.ip.replace('.', '-')}{ending}"
    await until_approved(cluster, node)
    cluster.hosts.register(instance, node, provider_id="")
    await until_approved(cluster, node, instance.ip)
    await cluster.until(
        lambda: cluster.node(node)["spec"]["providerID"] == instance.provider_id, "a providerID"
    )
    assert cluster.api.get(path, name)["status"]["nodeRef"]["name"] == node
    return node, instance.ip


async def test_nodes_join_under_every_form_of_domain_and_older_ones_still_renew(cluster):
    cluster.hosts.held.add("boot")
    await cluster.start_daemon()
    forms = {"a.test b.test": ".a.test", "dot.test.": ".dot.test", "Mixed.TEST": ".mixed.test", None: ""}
    nodes = []
    for number, (domain, ending) in enumerate((forms | {"ec2.internal": ".ec2.internal"}).items()):
        set_dhcp_domain(cluster, domain)
        cluster.add_machine(f"m{number}")
        nodes.append(await join(cluster, f"m{number}", ending))
    for node in nodes:
        await until_approved(cluster, *node)


async def test_a_cluster_api_machine_joins_under_a_custom_domain(cluster):
    cluster.hosts.held.add("boot")
    set_dhcp_domain(cluster, "example.com")
    cluster.install_capi_cluster()
    await cluster.start_daemon()
    cluster.add_capi_set("web", 1)
    (name,) = await cluster.until(lambda: cluster.names(CAPI_MACHINES), "a Machine")
    await join(cluster, name, ".example.com", CAPI_MACHINES)
    assert phase_of(cluster.api.get(CAPI_MACHINES, name)) == "Running"


async def test_a_backlog_and_a_node_that_claims_anothers_identity_gain_nothing(cluster):
    backlog = [cluster.hosts.ask(f"ip-10-9-0-{number}.ec2.internal") for number in range(200)]
    cluster.hosts.held.add("boot")
    await cluster.start_daemon()
    cluster.add_machine("a")
    await cluster.until_phase("a", "Provisioned")
    instance = cluster.instance_of("a")
    claims = {
        "spec": {"providerID": instance.provider_id},
        "status": {"addresses": [{"type": "InternalIP", "address": instance.ip}]},
    }
    cluster.api.create(NODES, {"metadata": {"name": "other"}, **claims})
    theirs = cluster.hosts.ask("other", instance.ip)
    await cluster.until(
        lambda: "NodeConflict" in [finding.code for finding in cluster.findings()], "the conflict"
    )

    cluster.hosts.held.clear()
    cluster.hosts.stir()
    assert (await cluster.until_phase("a", "Running"))["status"]["nodeRef"]["name"] == instance.host
    await cluster.until(lambda: len(decided(cluster)) >= 2, "its own two CSRs")
    assert decided(cluster).isdisjoint([*backlog, theirs])
