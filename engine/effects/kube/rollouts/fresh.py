"""Reads a set, its Machines and their pods afresh, for the same rules that the chart has applied."""

from collections.abc import Iterable

from engine import clock
from engine.apis.kinds import FAMILIES, NODES
from engine.cluster.machine_list import list_machines, list_sets
from engine.cluster.pairs import Pair, read_pair
from engine.effects.context import Context, Declined
from engine.effects.preconditions import confirm_cluster_not_paused
from engine.effects.writes import all_of
from engine.sources.pod_lists import PODS, list_into
from statecharts.charts.rollout_steps import Rollout
from statecharts.model.pairing import may_act_on
from statecharts.model.pods import Pod, Workloads
from statecharts.model.records import PodsSeen
from statecharts.model.views import MachineView, Ref, SetView
from statecharts.policies.rollouts import moved_pods
from statecharts.policies.rollouts.groups import is_involved
from statecharts.policies.rollouts.machine import Removable, RolloutMachine


class FreshRollout(Rollout):
    """The set and its Machines as they are now, with the objects to write to."""

    def __init__(
        self,
        context: Context,
        found: Pair[SetView],
        machines: list[Pair[MachineView]],
        all_machines: list[MachineView],
    ) -> None:
        fleet, of = context.cluster.fleet, found.view
        super().__init__(fleet, of, (RolloutMachine(fleet, pair.view, of) for pair in machines))
        self.machine_set = found
        self.objects = {pair.view.name: pair for pair in machines}
        self.pods: dict[str, list[Pod]] = {}  # by Machine, of those that were looked at
        self.removed_anywhere = [view for view in all_machines if view.is_removed_by_a_rollout]
        self.all_machines = all_machines

    def named(self, name: str) -> list[MachineView]:
        return [view for view in self.all_machines if view.name == name]

    def confirm_it_may_proceed(self) -> None:
        if not self.may_proceed:
            raise Declined(self.obstacle or self.stall or "the rollout is paused")


async def read_set(context: Context, ref: Ref) -> Pair[SetView]:
    found = await read_pair(context.cluster, FAMILIES["MachineSet"], ref)
    if found is None or found.view.deleted or found.view.uid != ref.uid or not may_act_on(found.view):
        raise Declined(f"MachineSet {ref.name} is gone, paused or migrating")
    await confirm_cluster_not_paused(context, found.view)
    return found


async def read_rollout(
    context: Context, ref: Ref, look_at: Iterable[Ref] = (), to_drain: bool = False
) -> FreshRollout:
    """The Nodes and pods of the Machines `look_at` are read too, and the other sets if it is `to_drain`.

    All else is as last watched.
    """
    listed = await list_machines(context.cluster)
    found = await read_set(context, ref)
    api, wanted = found.view.api, set(look_at)
    own = listed.complete_under(api, where=lambda view: is_involved(view, found.view))
    fresh = FreshRollout(context, found, own, [pair.view for pair in listed.complete_under(api)])
    if to_drain:
        sets = (await list_sets(context.cluster)).complete_under(api)
        fresh.other_sets = [other.view for other in sets if other.view.name != ref.name]

    async def look(machine: RolloutMachine) -> None:
        fresh.pods[machine.name] = await look_at_node(context, machine)

    await all_of(look(machine) for machine in fresh.machines if machine.ref in wanted)
    return fresh


async def look_at_node(context: Context, machine: Removable) -> list[Pod]:
    """Brings what `machine` knows of its Node and pods up to date, and tells the log."""
    link = machine.view.node or (machine.node and Ref(machine.node.name, machine.node.uid))
    raw = link and await context.cluster.fresh(NODES, link)
    machine.node = context.cluster.view_of(NODES, raw) if raw else None
    pods = await pods_on(context, machine.node.name) if machine.node else []
    machine.holding_pods, machine.pods = moved_pods.summary(pods, clock.now())
    if machine.scope:
        seen = PodsSeen(entity=machine.scope.machine.id, pods=machine.holding_pods, summary=machine.pods)
        context.report(seen)
    return pods


async def pods_on(context: Context, node: str) -> list[Pod]:
    found = Workloads()
    await list_into(context.cluster.kube, found, "Pod", PODS, f"spec.nodeName={node}")
    return found.on(node)
