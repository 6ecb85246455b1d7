"""Approves a CSR, once every check has passed again on fresh reads."""

import asyncio

from engine.effects.context import Context, Declined, Done, Memory
from engine.sources.kinds import APPROVER_CONFIG, CSRS, MACHINES, NODES
from engine.sources.views.configs import approver_config_view
from engine.sources.views.csrs import csr_view, is_for_a_kubelet
from engine.sources.views.nodes import node_view
from statecharts.effects import ApproveCsr
from statecharts.policies.certifying import is_ours, judge
from statecharts.views import MachineView, Ref


async def approve_csr(context: Context, effect: ApproveCsr, memory: Memory) -> Done:
    cluster = context.cluster
    raw = await cluster.fresh(CSRS, effect.csr)
    if raw is None or not is_for_a_kubelet(raw) or (csr := csr_view(raw)).verdict or not is_ours(csr):
        raise Declined(f"CSR {effect.csr.name} is gone, decided, or another approver's")
    if (flaw := judge(csr, [], None, None)).is_final:
        raise Declined(flaw.reason)
    config = await cluster.fresh(APPROVER_CONFIG, Ref(APPROVER_CONFIG.only)) if csr.use == "client" else None
    machine, node = await asyncio.gather(
        cluster.fresh(MACHINES, effect.machine), cluster.fresh(NODES, Ref(csr.node))
    )
    # The cache has just taken in that Machine, and holds its rivals as the watch, not the log, shows them.
    machines = [
        each.view for each in cluster.caches[MACHINES].entries.values() if isinstance(each.view, MachineView)
    ]
    verdict = judge(
        csr, machines, node_view(node) if node else None, approver_config_view(config) if config else None
    )
    if (
        verdict.code
        or machine is None
        or verdict.machine is None
        or verdict.machine.uid != effect.machine.uid
    ):
        raise Declined(verdict.reason or f"it is not Machine {effect.machine.name}'s")
    approval = {
        "type": "Approved",
        "status": "True",
        "reason": "NodeCSRApprove",
        "message": f"Approved by machinelog for Machine {effect.machine.name}",
    }
    conditions = [*((raw.get("status") or {}).get("conditions") or []), approval]
    await cluster.patch(CSRS, raw, {"status": {"conditions": conditions}}, "/approval")
    return Done(f"Approved {csr.use} CSR {csr.name}")
