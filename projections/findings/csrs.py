"""CSRPending: what a kubelet asked for, beside what its Machine has."""

from collections.abc import Iterator

from projections.findings import blocked, commands
from projections.findings.finding import Finding, Keyed
from projections.wording import sentence, some
from statecharts.model.views import CsrView
from statecharts.policies import csr_approval
from statecharts.policies.csr_approval import Verdict
from statecharts.state.entities import Csr, Machine
from statecharts.state.fleet import Fleet

FIXES = {
    "Malformed": "No kubelet asks like this. Do not approve it, and find out who did ask.",
    "NoMachine": "Approve it only if you know the host. Else leave it: the cluster drops it after a day.",
    "MachineEnding": "Leave it: the cluster drops it after a day.",
    "WrongNode": "Do not approve it before you know which instance that Node runs on.",
    "NodeExists": "If that Node is a dead instance's, delete it. The CSR is then judged again.",
    "Disabled": "Client CSRs are approved by hand on this cluster.",
}


def pending(fleet: Fleet) -> Iterator[tuple[list[Machine], Keyed]]:
    """Each with the Machines that it concerns."""
    open = [each for each in fleet.csrs.values() if not each.view.verdict and csr_approval.is_ours(each.view)]
    for csr in sorted(open, key=lambda each: (each.view.created, each.name), reverse=True):
        view, verdict = csr.view, csr_approval.verdict_in(fleet, csr.view)
        is_lasting = verdict.is_final or verdict.code == "OutsideWindow"
        if not is_lasting and fleet.now < view.created + csr_approval.PATIENCE:
            continue
        if not fleet.sources.can_trust_absence("Machine") and verdict.code != "Malformed":
            continue
        machines = csr_approval.concerned(fleet, view)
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
    approve = commands.oc("adm", "certificate", "approve", view.name)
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
        confirm=[commands.oc("describe", "csr", view.name)],
        fix=fix if verdict.code or any(blocked.declined(fleet, csr)) else [approve],
        prevent="" if verdict.code or fleet.manages("csrs") else "machinelog run --manage csrs",
    )
