"""Whether the new Nodes have put the next drain in doubt. The handler of a swap asks, with fresh reads."""

from datetime import datetime

from statecharts.model import names
from statecharts.model.pods import Workloads
from statecharts.model.rollouts import MovedWorkload, WorkloadRef
from statecharts.model.views import MachineView, NodeView
from statecharts.policies.rollouts import moved_pods
from statecharts.policies.rollouts.drain_notes import waived_on
from statecharts.policies.rollouts.machine import RECENT
from statecharts.policies.rollouts.scope import RolloutScope
from statecharts.policies.rollouts.usable_nodes import why_stranded


class NextDrain:
    """Of the Node `node`, which moves the workloads `moved`. `listed` has all pods in their namespaces."""

    def __init__(
        self,
        rollout: RolloutScope,
        all_machines: list[MachineView],
        node: NodeView,
        moved: set[WorkloadRef],
        listed: Workloads,
        now: datetime,
    ) -> None:
        self.fleet, self.node, self.listed, self.now = rollout.fleet, node, listed, now
        self.workloads = moved.difference(*(waived_on(of, now) for of in (rollout.view, *rollout.other_sets)))
        # By the rollout of any set. The new Machines are those of them that are not due here.
        made = (view for view in all_machines if names.TEMPLATE_HASH_ANNOTATION in view.annotations)
        self.made_lately = [view for view in made if view.created > now - RECENT and not view.deleted]
        due = {machine.name for machine in rollout.due}
        self.new_machines = [view for view in self.made_lately if view.name not in due]

    def stranded(self, new: NodeView) -> dict[WorkloadRef, str]:
        """The workloads with a pod that no Node would take once the rollouts are over, and why."""
        pods = [pod for pod in self.listed.on(self.node.name) if pod.workload in self.workloads]
        pods = [pod for pod in pods if not pod.deleted and why_stranded(pod, self.node, new, [])]
        staying, lost = self._staying_nodes() if pods else [], {}
        for pod in pods:
            if (workload := pod.workload) and (why := why_stranded(pod, self.node, new, staying)):
                lost[workload] = f"A pod of {workload} {why}, and no other Node that stays would take it."
        return lost

    def _staying_nodes(self) -> list[NodeView]:
        going = {self.node.name}
        for machine_set in self.fleet.sets.values():
            going.update(old.node.name for old in RolloutScope.of(self.fleet, machine_set).due if old.node)
        usable = (node for node in self.fleet.nodes.values() if node.is_ready and not node.cordoned)
        return [node for node in usable if node.name not in going]

    def gathered(self) -> dict[WorkloadRef, str]:
        """Pods that the new Nodes do not take come back on other old ones, until only this one is left."""
        node = self.node.name
        joined = [view.created for view in self.new_machines if names.REPLACES_ANNOTATION in view.annotations]
        if not joined or any(view.node and view.node.name == node for view in self.made_lately):
            return {}
        doubt = "None has moved to a new Node, so they may not fit there."
        return {
            workload: f"All pods of {workload} have gathered on Node {node}. {doubt}"
            for workload in self.workloads
            if moved_pods.has_gathered(workload, node, min(joined), self.listed, self.now)
        }

    def failing_on_new_nodes(self) -> list[MovedWorkload]:
        """A pod may be Ready there for a while, and fail only after its drain was found to have gone well."""
        nodes = [view.node.name for view in self.new_machines if view.node]
        return moved_pods.failing_on(nodes, self.workloads, self.listed, self.now)
