"""Which kubelet CSRs may be approved. This is the door to the cluster.

The checks read only what the objects themselves say, so that the handler can repeat them on fresh reads.
"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from statecharts.model import names
from statecharts.model.configs import ApproverConfigView
from statecharts.model.ec2 import instance_in
from statecharts.model.hostnames import first_label, normal, normal_ip
from statecharts.model.views import CsrView, MachineView, NodeView
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet

CLOCK_SKEW = timedelta(seconds=10)
CLIENT_WINDOW = timedelta(hours=2)
PENDING_GRACE = timedelta(minutes=1)  # before a pending CSR is a finding, since we may be a moment behind


class Verdict(NamedTuple):
    """With no code, the CSR may be approved."""

    code: str = ""
    reason: str = ""
    machine: MachineView | None = None

    @property
    def is_final(self) -> bool:
        return self.code == "Malformed"


def is_ours(csr: CsrView) -> bool:
    """A Node's renewal of its client certificate, for one, is another approver's."""
    return csr.username == names.BOOTSTRAPPER if csr.use == "client" else names.NODES_GROUP in csr.groups


def verdict_in(fleet: Fleet, csr: CsrView) -> Verdict:
    machines = machines_named_by(fleet, csr)
    launches = {m.view.uid: seen.launched for m in machines if (seen := fleet.instances.get(m.instance_id))}
    node, config = fleet.nodes.get(csr.node), fleet.configs.one(ApproverConfigView)
    return judge(csr, [each.view for each in machines], node, config, launches)


def machines_named_by(fleet: Fleet, csr: CsrView) -> list[Machine]:
    found = fleet.machines.find(("host", first_label(csr.node)), ("node", csr.node))
    return [each for each in found if each.objects]


def csrs_of(fleet: Fleet, machine: Machine, use: str) -> list[CsrView]:
    """Those that its host probably made, newest first. It is evidence, and approves nothing."""
    found = [each.view for each in fleet.csrs.find(*fleet.machines.host_keys(machine))]
    own = [
        csr
        for csr in found
        if csr.use == use and is_ours(csr) and csr.created > machine.view.created - CLOCK_SKEW
    ]
    return sorted(own, key=lambda csr: (csr.created, csr.name), reverse=True)


def judge(
    csr: CsrView,
    machines: Iterable[MachineView],
    node: NodeView | None,
    config: ApproverConfigView | None,
    launches: Mapping[str, datetime] = {},
) -> Verdict:
    """`node` is the Node that has the name asked for. `launches` is what EC2 says, by Machine UID."""
    if flaw := next(_flaws(csr), ""):
        return Verdict("Malformed", flaw)
    if csr.use == "serving":
        return _judge_serving(csr, machines, node)
    found = _judge_client(csr, machines, node, config)
    if found.code or (machine := found.machine) is None:
        return found
    launched = max(launches.get(machine.uid) or machine.launched or machine.created, machine.created)
    if not machine.created - CLOCK_SKEW < csr.created < launched + CLIENT_WINDOW:
        reason = f"it was not made within two hours after Machine {machine.name} was launched"
        return Verdict("OutsideWindow", reason, machine)
    return found


def _flaws(csr: CsrView) -> Iterator[str]:
    usages = {"digital signature", "client auth" if csr.use == "client" else "server auth"}
    if csr.set_aside:
        yield csr.set_aside
    if not csr.node:
        yield f"its common name is not {names.NODE_USER_PREFIX}<name>"
    if csr.organizations != (names.NODES_GROUP,):
        yield f"its organization is not exactly {names.NODES_GROUP}"
    if set(csr.usages) - {"key encipherment"} != usages or len(set(csr.usages)) != len(csr.usages):
        yield f"its usages are not {' and '.join(sorted(usages))}, with at most key encipherment"
    if csr.other_names:
        yield "it has an alternative name that is no DNS name or IP"
    if csr.use == "client":
        if csr.dns_names or csr.ips:
            yield "a client certificate may have no alternative names"
        if csr.username != names.BOOTSTRAPPER or sorted(csr.groups) != sorted(names.BOOTSTRAPPER_GROUPS):
            yield "it does not come from the node-bootstrapper account, with exactly its groups"
        return
    if csr.username != csr.common_name:
        yield f"it comes from {csr.username}, and asks to be {csr.common_name}"
    if not {names.NODES_GROUP, "system:authenticated"} <= set(csr.groups):
        yield "it does not come from an authenticated Node"
    if not csr.dns_names and not csr.ips:
        yield "it asks for no DNS name or IP"


def _judge_client(
    csr: CsrView, machines: Iterable[MachineView], node: NodeView | None, config: ApproverConfigView | None
) -> Verdict:
    if config and (config.refuses_clients or config.set_aside):
        return Verdict("Disabled", config.set_aside or "machine-approver-config sets nodeClientCert.disabled")
    named = [each for each in machines if csr.node.lower() in map(normal, each.addresses_of("InternalDNS"))]
    found = _only(named, "has that InternalDNS address")
    if found.code or (machine := found.machine) is None:
        return found
    if node:
        return Verdict("NodeExists", "a Node of that name exists already", machine)
    if machine.node:
        return Verdict("HasNode", f"Machine {machine.name} has the Node {machine.node.name} already", machine)
    return found


def _judge_serving(csr: CsrView, machines: Iterable[MachineView], node: NodeView | None) -> Verdict:
    found = _only([each for each in machines if each.node and each.node.name == csr.node], "has that Node")
    if found.code or (machine := found.machine) is None or machine.node is None:
        return found
    # Another controller may have made the link, on nothing but the Node's own word.
    own = {*map(normal, machine.addresses_of("InternalDNS", "Hostname")), machine.named_instance}
    if node is None or node.set_aside or machine.node.uid not in ("", node.uid):
        return Verdict("WrongNode", f"the Node that Machine {machine.name} was linked to is gone", machine)
    if node.provider_id and instance_in(node.provider_id) != instance_in(machine.provider_id):
        return Verdict("WrongNode", f"the Node's providerID is not that of Machine {machine.name}", machine)
    if normal(node.name) not in own:
        return Verdict("WrongNode", f"the Node's name is not an address of Machine {machine.name}", machine)
    dns = set(map(normal, machine.addresses_of("InternalDNS", "ExternalDNS", "Hostname")))
    ips = set(map(normal_ip, machine.addresses_of("InternalIP", "ExternalIP")))
    extra = [each for each in csr.dns_names if normal(each) not in dns]
    extra += [each for each in csr.ips if normal_ip(each) not in ips]
    if extra:
        return Verdict(
            "ForeignAddress", f"Machine {machine.name} does not have {', '.join(extra[:5])}", machine
        )
    return found


def _only(machines: list[MachineView], having: str) -> Verdict:
    """A dead Machine's address may be a new one's by now, so it is no rival."""
    living = [each for each in machines if not _is_ending(each)]
    if len(living) > 1:
        return Verdict("SeveralMachines", f"each of {', '.join(sorted(m.name for m in living))} {having}")
    if living:
        return Verdict(machine=living[0])
    if machines:
        return Verdict("MachineEnding", f"Machine {machines[0].name} has failed or is ending", machines[0])
    return Verdict("NoMachine", f"no Machine {having}")


def _is_ending(view: MachineView) -> bool:
    has_ended = view.instance_state in ("shutting-down", "terminated")
    return bool(view.deleted) or view.phase in ("Failed", "Deleting") or has_ended
