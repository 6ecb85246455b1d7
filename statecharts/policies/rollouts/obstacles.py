"""Why no Machine of a set may be replaced just now. Each function gives the reason, or nothing."""

from collections.abc import Iterable
from itertools import islice

from statecharts.model.configs import ClusterVersionView, MachineConfigurationView
from statecharts.model.views import SetView
from statecharts.policies.node_update import is_set_up, is_updating
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.policies.rollouts.members import Members
from statecharts.policies.rollouts.other_sets import missing_pods
from statecharts.policies.rollouts.replacements import replacement_labels
from statecharts.state.fleet import Fleet

NEEDED_KINDS = {
    ClusterVersionView.kind: "an update may be under way",
    "MachineConfigPool": "an update may be under way",
    MachineConfigurationView.kind: "a new boot image may be the machine config operator's",
}


def in_the_cluster(fleet: Fleet, members: Members) -> str:
    if fleet.is_paused:
        return "machinelog is paused by its ConfigMap"
    for kind, doubt in NEEDED_KINDS.items():
        if not (fleet.is_dump or fleet.sources.is_synced(kind) or fleet.sources.api_is_missing(kind)):
            return f"{kind} objects cannot be seen, so {doubt}"
    for version in fleet.configs.all(ClusterVersionView):
        if version.is_updating or version.set_aside:
            return f"the cluster is updating to {version.current or 'another version'}"
    for pool in sorted(members.due_pools):
        if node := _updating_node(fleet, pool):
            return f"MachineConfigPool {pool} is updating, and is not done with Node {node}"
    return ""


def in_other_sets(fleet: Fleet, of: SetView, others: Iterable[SetView]) -> str:
    labels = replacement_labels(of)
    for other in others:
        if why := missing_pods(fleet, other):
            return f"the rollout of MachineSet {other.name} holds all others, because {why}"
        if other.api == of.api and not other.selector.is_empty and other.selector.matches(labels):
            return f"MachineSet {other.name} would adopt a replacement, since its selector matches"
    return ""


def in_the_set(members: Members, swapped_out: list[RolloutMachine], surge: int) -> str:
    # Replacing an unready Machine does no harm. But many at once are likelier an outage than many faults.
    unready = [machine for machine in members.unready if machine not in swapped_out]
    unexpected = (machine for machine in unready if not members.is_candidate(machine))
    too_many = islice((machine for machine in unready if machine.can_have_pods), surge, None)
    if machine := next(unexpected, None) or next(too_many, None):
        return f"Machine {machine.name} is not Ready, and the rollout does not account for that"
    for machine in members.faulty:
        if machine not in swapped_out:
            return f"Machine {machine.name} takes no pods, since {machine.fault}"
    for machine in members.going_first:
        if not members.is_candidate(machine):
            return f"Machine {machine.name} is marked for deletion, so the set would remove it instead"
    rivals = [*members.going_first, *(machine for machine in members.marked if machine not in swapped_out)]
    if len(rivals) > 1 and any(machine.can_have_pods for machine in members.going_first):
        both = f"Machines {rivals[0].name} and {rivals[1].name} are both marked for deletion or have failed"
        return f"{both}, so the set could remove either; leave the annotation delete-machine on one at most"
    return ""


def held_back(machines: list[RolloutMachine]) -> str:
    more = f" (so are {len(machines) - 1} more)" if machines[1:] else ""
    why = machines[0].hold or "the set does not own it yet"
    return f"Machine {machines[0].name} is held back: {why}{more}"


def _updating_node(fleet: Fleet, name: str) -> str:
    """A paused pool only finishes the Nodes that it has begun. A Node that is new has no config yet."""
    pool, counts = fleet.pools_by_name.get(name), fleet.pool_counts.counts(name)
    if pool is None or counts.updated_machine_count == counts.machine_count:
        return ""
    behind = sorted(node for node, marks in fleet.pool_counts.members[name].items() if not marks.updated)
    for node in (fleet.nodes[key] for key in behind):
        if is_set_up(node) and (is_updating(node) or not pool.view.paused):
            return node.name
    return ""
