"""NodeUninitialized, NodeNotReady and NodeConflict: a Node is there, and of no use."""

from collections.abc import Iterator

from projections.findings import commands
from projections.findings.about import about, instance_line, replace_it
from projections.findings.finding import Finding, Keyed
from projections.wording import moment, sentence, some
from statecharts.charts.machine import is_overdue
from statecharts.charts.machine_actions import objection_to_provider_id
from statecharts.model import names
from statecharts.model.hostnames import normal
from statecharts.model.views import NodeView, instance_in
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
    elif s.machine.state == "Running.NotReady" and is_overdue(s) and not (s.node and s.node.set_aside):
        yield None, _not_ready(s)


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
        finding.confirm, finding.fix = [], [*replace_it(s), KEEP_THE_TAINT]
        return None, finding
    finding.evidence.append(f"Only this Machine has {some(node.ips)}, and it lists the Node's name too")
    finding.confirm = [
        commands.describe_instance(s.access.region, s.instance_id),
        f"Expect running, {node.ips[0]}. A providerID cannot be changed once set.",
    ]
    finding.fix = [
        commands.oc("patch", "node", node.name, *commands.patch({"spec": {"providerID": provider_id}})),
        KEEP_THE_TAINT,
    ]
    finding.prevent = "" if s.fleet.manages("repairs") else "machinelog run --manage repairs"
    return None, finding


def _not_ready(s: MachineScope) -> Finding:
    node, name = s.node, s.machine.node.name if s.machine.node else ""
    ready = node.condition("Ready") if node else None
    region, state = s.access.region, s.instance.state if s.instance else s.view.instance_state
    fix = ["If it does not come back, replace it:", *replace_it(s)]
    if state in ("stopping", "stopped"):
        cause, fix = (
            "Its instance is stopped.",
            [commands.aws("start-instances", region, "--instance-ids", s.instance_id)],
        )
    elif ready is None:
        cause = "The Node object is gone. A kubelet registers again only when it restarts."
        fix = [commands.aws("reboot-instances", region, "--instance-ids", s.instance_id), *fix]
    elif ready.status == "False":
        cause = f"Its kubelet reports {ready.reason or 'that it is not ready'}."
    else:
        cause = "Its kubelet has stopped reporting. Likely the host hangs, or is cut off."
    troubles = (
        [each for each in node.conditions if (each.status == "True") != (each.type == "Ready")]
        if node
        else []
    )
    checks = [check for check in s.fleet.checks.values() if s.machine.id in check.targets]
    return Finding(
        code="NodeNotReady",
        **about(s),
        headline=f"Node {name} of Machine {s.machine.name} is {'not Ready' if node else 'gone'}",
        cause=cause,
        since=s.since,
        evidence=[
            *(
                [f"Conditions: {some([f'{each.type}={each.status}' for each in troubles])}"]
                if troubles
                else []
            ),
            instance_line(s),
            *(
                f"Health check {each.name}: {why}"
                for each in checks
                if (why := each.warnings.get("RemediationRestricted") or each.warnings.get("RemovalsLimited"))
            ),
        ],
        confirm=[
            *([commands.oc("describe", "node", name)] if node else []),
            *(
                [commands.console(region, s.instance_id)]
                if instance_in(s.view.provider_id) or s.instance
                else []
            ),
        ],
        fix=fix,
    )


def _conflict(s: MachineScope, node: NodeView, why: str, owners: list[str]) -> Finding:
    theirs = instance_in(node.provider_id)
    remove = commands.oc("delete", "node", node.name)
    confirm = [commands.describe_instance(s.access.region, theirs or s.instance_id)]
    if theirs and theirs != s.instance_id:
        confirm.append("Expect terminated, or not found: the Node is then left over from a dead instance.")
        fix = ["If so, remove it. The new host can then register:", remove]
    else:
        fix = ["Find out which host registered that Node. If it is not this instance, remove it:", remove]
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
