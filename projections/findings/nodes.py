"""NodeUninitialized and NodeConflict: a Node is there, and of no use."""

from collections.abc import Iterator

from projections.findings import commands
from projections.findings.about import about, replace_it
from projections.findings.finding import Finding, Keyed
from projections.wording import moment, sentence, some
from statecharts.charts.machine import is_overdue
from statecharts.charts.machine_actions import objection_to_provider_id
from statecharts.model import names
from statecharts.model.ec2 import instance_in
from statecharts.model.hostnames import normal
from statecharts.model.views import NodeView
from statecharts.policies import node_link
from statecharts.policies.machine_scope import MachineScope

CCM_LOGS = commands.oc(
    "-n", "openshift-cloud-controller-manager", "logs", "deployment/aws-cloud-controller-manager", "--tail=50"
)
KEEP_THE_TAINT = "Do not remove the taint; the cloud controller will."


def of_machine(s: MachineScope) -> Iterator[Keyed]:
    if s.machine.state == "Running.Initializing" and s.node and not s.node.set_aside:
        # Without a providerID, and under a name that EC2 does not know, no wait can help.
        is_hopeless = (
            not s.node.provider_id and _has_custom_name(s, s.node) and not s.fleet.manages("repairs")
        )
        if is_hopeless or is_overdue(s):
            yield _uninitialized(s, s.node)


def conflicts(s: MachineScope) -> Iterator[Keyed]:
    if s.machine.phase not in ("Provisioned", "Running") or not s.view.addresses:
        return
    for node in node_link.claimants(s.fleet, s.machine):
        if node is s.node:
            continue
        others = [each for each in s.fleet.machines.find(("node", node.name)) if each is not s.machine]
        why = node_link.objection(s.fleet, s.machine, node) or "another Node claims the same Machine"
        is_on_its_way_out = any(each.view.deleted for each in others) and not is_overdue(s)
        if not is_on_its_way_out and not (
            s.node and others
        ):  # if it has its own, the rest is reported for the other
            yield None, _conflict(s, node, why, [each.name for each in others])


def _has_custom_name(s: MachineScope, node: NodeView) -> bool:
    known = [s.instance.private_dns] if s.instance else s.view.addresses_of("Hostname", "InternalDNS")[:1]
    return bool(known) and normal(known[0]) != node.name and not node.name.startswith("i-")


def _uninitialized(s: MachineScope, node: NodeView) -> Keyed:
    finding = Finding(
        code="NodeUninitialized",
        **about(s),
        headline=(
            f"Machine {s.machine.name} says {s.view.phase or 'nothing'}, but its Node takes no workloads"
        ),
        cause=(
            f"The cloud controller has not taken up Node {node.name}. Likely it is down, "
            "or lacks permissions."
        ),
        since=node.created,
        evidence=[f"Taint {names.UNINITIALIZED_TAINT} since {moment(node.created)}"],
        confirm=[CCM_LOGS],
        fix=["Fix the cloud controller.", KEEP_THE_TAINT],
    )
    if node.provider_id or not _has_custom_name(s, node):
        return "cloud controller", finding
    finding.cause = (
        f"Node {node.name} has no providerID. Likely custom DHCP: "
        "the cloud controller cannot find that name in EC2."
    )
    provider_id = s.instance.provider_id if s.instance else s.view.provider_id
    if why := objection_to_provider_id(s) or ("" if provider_id else "the Machine has no providerID either"):
        finding.evidence.append(f"It is not safe to fill in: {why}")
        finding.confirm = [commands.on_node("describe", node.name)]
        finding.fix = [KEEP_THE_TAINT, "If that doubt cannot be cleared up, replace it:", *replace_it(s)]
        return None, finding
    finding.evidence.append(f"Only this Machine has {some(node.ips)}, and it lists the Node's name too")
    finding.confirm = [
        commands.describe_instance(s.access.region, s.instance_id),
        f"Expect running, {node.ips[0]}. A providerID cannot be changed once set.",
    ]
    finding.fix = [
        commands.on_node("patch", node.name, *commands.patch({"spec": {"providerID": provider_id}})),
        KEEP_THE_TAINT,
    ]
    finding.prevent = commands.run_with(s.fleet, "repairs")
    return None, finding


def _conflict(s: MachineScope, node: NodeView, why: str, owners: list[str]) -> Finding:
    theirs = instance_in(node.provider_id)
    remove = [commands.on_node("delete", node.name), "Its labels and any pods that it still has are lost."]
    is_dead = node.condition("Ready").status == "Unknown" or s.fleet.instances.is_gone(theirs)
    confirm = [commands.describe_instance(s.access.region, theirs or s.instance_id)]
    if not is_dead:
        fix = ["Nothing shows that Node's host to be dead. Find out which host it is, and keep the Node."]
    elif theirs and theirs != s.instance_id:
        confirm.append("Expect terminated, or not found: the Node is then left over from a dead instance.")
        fix = ["If so, remove it. The new host can then register:", *remove]
    else:
        fix = ["Find out which host registered that Node. If it is not this instance, remove it:", *remove]
    finding = Finding(
        code="NodeConflict",
        severity="warning" if s.node else "error",
        **about(s),
        headline=(
            f"Node {node.name} shows the IP or providerID of Machine {s.machine.name}, and is not its Node"
        ),
        cause=sentence(f"it is not linked, since {why}"),
        evidence=[
            (
                f"The Node: registered {moment(node.created)}, {node.provider_id or 'no providerID'}, "
                f"{some(node.ips)}"
            ),
            (
                f"The Machine: launched {moment(s.launched)}, {s.instance_id}, "
                f"{some(s.view.addresses_of('InternalIP', 'InternalDNS'))}"
            ),
            *(f"It was the Node of Machine {name}" for name in owners),
        ],
        confirm=confirm,
        fix=fix,
    )
    finding.related.append(node.name)
    return finding
