"""A MachineSet that keeps replacing its Machines. How they were lost decides which finding that is."""

from projections.findings import commands
from projections.findings.rule import Problem, Problems
from projections.wording import counted
from statecharts.policies import scaling
from statecharts.policies.membership import members
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet


def how_it_loses_machines(machine_set: MachineSet) -> str:
    """Empty if it does not keep losing them, or if they never join, which is JoinStalled."""
    losses = machine_set.losses
    return losses.first.how if losses and losses.generations > 1 and not machine_set.join_failure else ""


def keeps_replacing(fleet: Fleet, machine_set: MachineSet) -> Problems:
    view, losses = machine_set.view, machine_set.losses
    with_nodes = sum(machine.node is not None for machine in members(fleet, machine_set))
    if losses is None or view.deleted or with_nodes >= view.replicas:
        return
    evidence = [f"{counted(losses.count, 'Machine')} lost, in {losses.generations} rounds"]
    if fleet.manages("machines") and scaling.why_held(fleet, machine_set):
        evidence.append(f"It backs off until {losses.held_until:%H:%M:%SZ}")
    yield Problem(
        headline=f"MachineSet {view.name} keeps replacing its Machines",
        cause=scaling.row_of(losses),
        evidence=evidence,
        confirm=[commands.in_namespace(view.namespace, "get", "events", "--sort-by=.lastTimestamp")],
        fix=["Fix the cause. A changed template is tried at once:", commands.on("edit", view)],
    )
