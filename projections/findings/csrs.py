"""CSRPending: what a kubelet asked for, beside what its Machine has."""

from collections.abc import Iterator

from projections.findings import blocked, commands
from projections.findings.finding import Finding, Keyed
from projections.findings.readiness import ready_line
from projections.wording import counted, moment, sentence, some
from statecharts.model.views import CsrView, NodeView
from statecharts.policies import csr_approval
from statecharts.policies.csr_approval import Verdict
from statecharts.policies.machine_scope import MachineScope
from statecharts.state.entities import Csr, Machine
from statecharts.state.fleet import Fleet

FIXES = {
    "Malformed": "No kubelet asks like this. Do not approve it, and find out who did ask.",
    "NoMachine": "Approve it only if you know the host. Else leave it: the cluster drops it after a day.",
    "MachineEnding": "Leave it: the cluster drops it after a day.",
    "WrongNode": "Do not approve it before you know which instance that Node runs on.",
    "NodeExists": "Do not approve it before you know which host asks: it could then act as that Node.",
    "Disabled": "Client CSRs are approved by hand on this cluster.",
}
NOT_A_RENEWAL = ("Malformed", "MachineEnding", "SeveralMachines")


def locked_out(fleet: Fleet) -> dict[str, list[CsrView]]:
    """The silent Nodes whose kubelets ask for a first certificate again, with their CSRs, newest first."""
    found: dict[str, list[CsrView]] = {}
    open = [each.view for each in fleet.csrs.values() if each.view.use == "client" and not each.view.verdict]
    for view in sorted(open, key=lambda each: (each.created, each.name), reverse=True):
        node = fleet.nodes.get(view.node)
        if node and node.condition("Ready").status == "Unknown" and _may_be_its_own(fleet, view, node):
            found.setdefault(node.name, []).append(view)
    return dict(sorted(found.items()))


def _may_be_its_own(fleet: Fleet, view: CsrView, node: NodeView) -> bool:
    """Not if a new instance has the name of a dead one's Node, or the Node's own instance does not run."""
    if view.created <= node.created or csr_approval.verdict_in(fleet, view).code in NOT_A_RENEWAL:
        return False
    scopes = [MachineScope(fleet, each) for each in csr_approval.machines_named_by(fleet, view)]
    return all(
        s.node is node and (s.instance.state if s.instance else s.view.instance_state) in ("", "running")
        for s in scopes
    )


def expired(fleet: Fleet, asking: dict[str, list[CsrView]]) -> Iterator[Keyed]:
    """One finding for all those Nodes. No approver passes a client CSR for a Node that exists."""
    if not asking:
        return
    newest, nodes = [views[0] for views in asking.values()], [fleet.nodes[name] for name in asking]
    names = [each.name for each in newest]
    machines = [each.name for view in newest for each in csr_approval.machines_named_by(fleet, view)]
    evidence = [
        f"Node {node.name} asked with {view.name} at {moment(view.created)}. {ready_line(node)}"
        for node, view in zip(nodes, newest, strict=True)
    ]
    are = (
        "is not Ready, and its kubelet waits" if len(nodes) == 1 else "are not Ready, and their kubelets wait"
    )
    yield (
        None,
        Finding(
            code="CSRPending",
            kind="CertificateSigningRequest",
            name=names[0],
            others=names[1:],
            related=[*asking, *machines, *(each.name for views in asking.values() for each in views)],
            headline=f"{counted(len(nodes), 'Node')} {are} for a new client certificate",
            cause=(
                "Likely the certificates expired, as when a cluster has been switched off. "
                "Nothing approves such a CSR by itself for a Node that exists."
            ),
            since=min(each.condition("Ready").since or each.created for each in nodes),
            evidence=evidence,
            confirm=[
                commands.describe_csrs(*names),
                "Expect only those Nodes' names, and check that their hosts run. Who asks becomes that Node.",
            ],
            fix=[
                commands.approve(*names),
                "Each kubelet then asks for a serving certificate. If that stays pending, diagnose again.",
                "Keep the Nodes and their Machines: they come back with their pods.",
            ],
        ),
    )


def pending(fleet: Fleet, asking: dict[str, list[CsrView]]) -> Iterator[tuple[list[Machine], Keyed]]:
    """Each with the Machines that it concerns. Those of `asking` have their finding."""
    open = [each for each in fleet.csrs.values() if not each.view.verdict and csr_approval.is_ours(each.view)]
    for csr in sorted(open, key=lambda each: (each.view.created, each.name), reverse=True):
        view, verdict = csr.view, csr_approval.verdict_in(fleet, csr.view)
        if view in asking.get(view.node, ()):
            continue
        is_lasting = verdict.is_final or verdict.code == "OutsideWindow"
        if not is_lasting and fleet.now < view.created + csr_approval.PENDING_GRACE:
            continue
        if not fleet.sources.can_trust_absence("Machine") and verdict.code != "Malformed":
            continue
        machines = csr_approval.machines_named_by(fleet, view)
        key = (view.use, verdict.code, verdict.reason, *(each.id for each in machines))
        yield machines, (key, _finding(fleet, csr, verdict, machines))


def asks_for(view: CsrView) -> str:
    names = f", with {some([*view.dns_names, *view.ips], 8)}" if view.dns_names or view.ips else ""
    return f"{view.use.capitalize()} CSR {view.name} asks for {view.common_name or 'no name'}{names}"


def _finding(fleet: Fleet, csr: Csr, verdict: Verdict, machines: list[Machine]) -> Finding:
    view = csr.view
    evidence = [asks_for(view), f"It comes from {view.username}"]
    for each in machines:
        addresses = list(dict.fromkeys(one.address for one in each.view.addresses))
        node = f"Node {each.view.node.name}" if each.view.node else "no Node"
        evidence.append(f"Machine {each.name} has {node}, and the addresses {some(addresses, 8)}")
    obstacle = next((each.reason for each in blocked.obstacles(fleet, csr)), "")
    cause = verdict.reason or obstacle or "it passes every check, and nothing approves it"
    approve = commands.approve(view.name)
    fix = [FIXES.get(verdict.code, "Approve it only once you know that the host is that Machine's:"), approve]
    if verdict.code in ("Malformed", "MachineEnding", "WrongNode", "NodeExists"):
        fix = fix[:1]
    is_moot = not machines or verdict.code in ("Malformed", "MachineEnding", "HasNode")
    return Finding(
        code="CSRPending",
        severity="warning" if is_moot else "error",
        kind="CertificateSigningRequest",
        name=view.name,
        related=[view.node, *(each.name for each in machines)],
        headline=(
            f"CSR {view.name} is pending, so {view.node or 'its host'} has no new {view.use} certificate"
        ),
        cause=sentence(cause) if verdict.code != "Disabled" else cause,
        since=view.created,
        evidence=evidence,
        confirm=[commands.describe_csrs(view.name)],
        fix=fix if verdict.code or any(blocked.declined(fleet, csr)) else [approve],
        prevent="" if verdict.code else commands.run_with(fleet, "csrs"),
    )
