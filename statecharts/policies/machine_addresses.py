"""A Machine's addresses: what EC2 lists, and the names that its host may take from DHCP."""

from statecharts.model.ec2 import InstanceView
from statecharts.model.hostnames import first_label, normal
from statecharts.model.views import Address
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet


def addresses(fleet: Fleet, machine: Machine) -> tuple[Address, ...]:
    """Without a view of the instance, the Machine's own status stands in."""
    instance = fleet.instances.get(machine.instance_id)
    if instance is None or not instance.internal_ips:
        return machine.view.addresses
    found = [Address("InternalIP", ip) for ip in instance.internal_ips]
    found += [Address("ExternalIP", instance.public_ip)]
    found += [Address("InternalDNS", instance.private_dns), Address("Hostname", instance.private_dns)]
    found += [Address("InternalDNS", name) for name in _dhcp_names(fleet, machine, instance)]
    found += [Address("ExternalDNS", instance.public_dns)]
    return tuple(entry for entry in dict.fromkeys(found) if entry.address)


def _dhcp_names(fleet: Fleet, machine: Machine, instance: InstanceView) -> list[str]:
    label = instance.private_dns.partition(".")[0]
    if not label:
        return []
    vpc = fleet.vpcs.get(instance.vpc)
    domains = list(vpc.domains) if vpc else []
    if machine.node is None:  # it may have booted before the option set was swapped
        former = fleet.former_domains.get(instance.vpc, {})
        domains += [domain for domain, until in former.items() if until >= instance.launched]
    found = [f"{label}.{domain}" if domain else label for domain in domains]
    if vpc is None or vpc.error:
        found += machine.view.addresses_of("InternalDNS")
    # A Node keeps the name that it joined with, and renews its certificates under it.
    node = machine.node.name if machine.node else ""
    if first_label(node) == label and node not in map(normal, found):
        found.append(node)
    return found
