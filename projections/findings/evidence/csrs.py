"""The CSRs that wait because something is wrong with their Machine."""

from projections.findings.subjects import Context
from statecharts.policies import csr_approval
from statecharts.policies.machine_scope import MachineScope
from statecharts.state.entities import Csr
from statecharts.state.fleet import Fleet

A_PENDING_CSR = "a pending CSR"  # in `quotes`, so that a Machine's finding names only one
NOT_NEEDED = ("Malformed", "MachineEnding", "HasNode")  # verdicts on CSRs that no Machine waits for


def csrs_held_up_by(s: MachineScope, context: Context) -> list[str]:
    """Their ids."""
    pending = context.once(_pending_by_machine).get(s.machine.id, ())
    return [csr.id for csr in pending if csr_approval.verdict_in(s.fleet, csr.view).code not in NOT_NEEDED]


def _pending_by_machine(fleet: Fleet) -> dict[str, list[Csr]]:
    found: dict[str, list[Csr]] = {}
    for csr in fleet.csrs.values():
        if not csr.view.verdict:
            for machine in csr_approval.machines_named_by(fleet, csr.view):
                found.setdefault(machine.id, []).append(csr)
    return found
