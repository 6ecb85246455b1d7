"""NodeNotReady, for a Node with a Machine or without one."""

from collections.abc import Callable, Container, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from projections.findings import commands, quorum
from projections.findings.about import about, if_really_absent, instance_line, is_absence_real, replace_it
from projections.findings.finding import Finding, Keyed
from projections.status.machine_status import in_state_since
from projections.wording import counted, moment, some
from statecharts.charts.machine import MACHINE
from statecharts.model.ec2 import instance_in
from statecharts.model.views import NodeView
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.node_link import linked_node
from statecharts.policies.node_update import is_updating
from statecharts.state.fleet import Fleet

PATIENCE = timedelta(seconds=MACHINE.states["Running.NotReady"].deadline or 0)
REGION_LABEL = "topology.kubernetes.io/region"
LOOK_FIRST = "Look for the cause on the host first: in its console, and in the kubelet's journal."
LOOK_FOR_SHARED = [
    "Look for what they share: the network and its plugin, a zone, a load balancer or a recent change.",
    "Read the console and the kubelet's journal of one of them. New hosts would likely fail in the same way.",
]
TOGETHER = timedelta(minutes=5)
STOPPED = ("stopping", "stopped")


class Outage(NamedTuple):
    """Nodes that stopped being Ready for one reason, each soon after the one before."""

    first: str
    size: int
    has_control_plane: bool


Outages = Callable[[], dict[str, Outage]]  # by Node


def outages(fleet: Fleet) -> dict[str, Outage]:
    runs: dict[tuple[str, ...], list[list[NodeView]]] = {}
    for node in sorted(
        filter(is_not_ready, fleet.nodes.values()), key=lambda n: (not_ready_since(n), n.name)
    ):
        scopes = [MachineScope(fleet, each) for each in fleet.machines.find(("node", node.name))]
        if any(s.view.deleted or s.instance_is_gone or _instance_state(s) in STOPPED for s in scopes):
            continue  # it has a cause of its own
        ready = node.condition("Ready")
        alike = runs.setdefault((ready.status, ready.reason, ready.message), [])
        if not alike or not_ready_since(node) - not_ready_since(alike[-1][-1]) > TOGETHER:
            alike.append([])
        alike[-1].append(node)
    found: dict[str, Outage] = {}
    for run in (run for alike in runs.values() for run in alike if len(run) > 1):
        outage = Outage(run[0].name, len(run), any(each.is_control_plane for each in run))
        found |= {each.name: outage for each in run}
    return found


def _instance_state(s: MachineScope) -> str:
    return s.instance.state if s.instance else s.view.instance_state


def is_not_ready(node: NodeView) -> bool:
    """By its own status. A Node without the condition says nothing."""
    return node.condition("Ready").status in ("False", "Unknown")


def not_ready_since(node: NodeView) -> datetime:
    return node.condition("Ready").since or node.created


def ready_line(node: NodeView) -> str:
    ready = node.condition("Ready")
    since = f" since {moment(ready.since)}" if ready.since else ""
    return f"Ready={ready.status}{since}" + (f', "{ready.message}"' if ready.message else "")


def of_machine(s: MachineScope, shared: Outages, lost_quorum: Callable[[], str]) -> Iterator[Keyed]:
    if s.machine.state != "Running.NotReady" or (s.node and s.node.set_aside):
        return
    outage = shared().get(s.node.name) if s.node else None
    lost = lost_quorum() if s.view.is_control_plane or (outage and outage.has_control_plane) else ""
    # No update silences that much of the control plane at once.
    is_urgent = lost and outage and s.node and s.node.condition("Ready").status == "Unknown"
    if s.fleet.now < in_state_since(s) + PATIENCE and not is_urgent:
        return
    finding = _of_machine(s)
    if outage and s.node:
        finding.headline += f", along with {counted(outage.size - 1, 'other Node')}"
        said = _cause(s.node) if s.node.condition("Ready").status == "False" else "Its kubelet is silent."
        finding.cause = (
            f"{said} The others failed in that way at about the same time, so likely they share a cause."
        )
        finding.fix = list(LOOK_FOR_SHARED)
    if lost:
        finding.cause += f" {lost}"
        if outage:
            finding.fix += quorum.RECOVER
        elif s.node and _instance_state(s) not in STOPPED:
            finding.fix = [LOOK_FIRST, *quorum.RECOVER]
    yield outage, finding


def without_machines(fleet: Fleet, now: datetime, explained: Container[str]) -> Iterator[Keyed]:
    """A Machine's state speaks for its Node, and `explained` names the Nodes of other findings."""
    for name, node in sorted(fleet.nodes.items()):
        if not is_not_ready(node) or now < not_ready_since(node) + PATIENCE or name in explained:
            continue
        if any(linked_node(fleet, each) is node for each in fleet.machines.find(("node", name))):
            continue
        ready, id = node.condition("Ready"), instance_in(node.provider_id)
        region = fleet.infrastructure.region if fleet.infrastructure else node.labels.get(REGION_LABEL, "")
        has_none = fleet.sources.can_trust_absence("Machine")
        lost = quorum.loss_of_quorum(fleet) if node.is_control_plane else ""
        yield (
            (ready.status, ready.reason, ready.message, lost),
            Finding(
                code="NodeNotReady",
                kind="Node",
                name=name,
                related=[id],
                headline=f"Node {name} is not Ready",
                cause=f"{_cause(node)} {lost}".strip(),
                since=not_ready_since(node),
                evidence=[
                    *_evidence(node),
                    "It has no Machine, so nothing replaces it" if has_none else "No Machine of it was seen",
                ],
                confirm=[commands.on_node("describe", name), *([commands.console(region, id)] if id else [])],
                fix=[
                    "Check that its host runs and reaches the API server, and read its kubelet's journal.",
                    *(quorum.RECOVER if lost else ()),
                ],
            ),
        )


def _cause(node: NodeView) -> str:
    ready = node.condition("Ready")
    if ready.status == "False":
        said = f': "{ready.message}"' if ready.message else ""
        return f"Its kubelet reports {ready.reason or 'that it is not ready'}{said}."
    if ready.status == "Unknown":
        return "Its kubelet has stopped reporting. Likely the host hangs, or is cut off."
    return "Its Node has no Ready condition."


def _evidence(node: NodeView) -> Iterator[str]:
    if node.condition("Ready").status == "Unknown":
        yield ready_line(node)
    if troubles := [each for each in node.conditions if (each.status == "True") != (each.type == "Ready")]:
        yield f"Conditions: {some([f'{each.type}={each.status}' for each in troubles])}"
    if is_updating(node):
        yield "It is in the middle of an update of its pool, which reboots it"


def _of_machine(s: MachineScope) -> Finding:
    node, name = s.node, s.machine.node.name if s.machine.node else ""
    region, state = s.access.region, _instance_state(s)
    is_on_ec2 = bool(instance_in(s.view.provider_id) or s.instance)
    restart = (
        [
            "Then reboot it. Any pods that still run there are interrupted, and their memory is lost:",
            commands.on_instances("reboot", region, s.instance_id),
        ]
        if is_on_ec2 and not s.view.is_control_plane
        else []
    )
    fix = [LOOK_FIRST, *restart, "If it does not come back, replace it:", *replace_it(s)]
    if state in STOPPED:
        cause, fix = "Its instance is stopped.", [commands.on_instances("start", region, s.instance_id)]
    elif node is None and name in s.fleet.nodes:
        cause, fix = "The Node of that name is not the one that it was linked to.", [LOOK_FIRST]
    elif node is None:
        cause = "The Node object is gone. A kubelet registers again only when it restarts."
        if not is_absence_real(s.fleet):
            cause = "The Node object is not in this dump. It was either deleted or not collected."
        fix[0] = "If you can reach the host, restart its kubelet. If that does not help, read its console."
        fix = if_really_absent(s.fleet, s.machine.name, "the Node", fix)
    else:
        cause, fix = _cause(node), fix if is_not_ready(node) else [LOOK_FIRST]
    missing = "gone" if is_absence_real(s.fleet) else "not in this dump"
    checks = [check for check in s.fleet.checks.values() if s.machine.id in check.targets]
    return Finding(
        code="NodeNotReady",
        **about(s),
        headline=f"Node {name} of Machine {s.machine.name} is {'not Ready' if node else missing}",
        cause=cause,
        since=in_state_since(s),
        evidence=[
            *(_evidence(node) if node else ()),
            instance_line(s),
            *(
                f"Health check {each.name}: {why}"
                for each in checks
                if (why := each.warnings.get("RemediationRestricted") or each.warnings.get("RemovalsLimited"))
            ),
        ],
        confirm=[
            commands.on_node("describe" if node else "get", name),
            *([commands.console(region, s.instance_id)] if is_on_ec2 else []),
        ],
        fix=fix,
    )
