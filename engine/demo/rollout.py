"""A set's template is changed, first wrongly, and its Machines are replaced while a workload stays up."""

from engine.demo.stage import Stage, all_running
from engine.errors import UserError
from engine.sandbox.kube import SETS, Object
from engine.sandbox.workload import Workload


def rollout(stage: Stage) -> None:
    stage.restart("--manage", "all")
    stage.tell("The MachineSet web has 3 Machines")
    stage.apply_set("web", 3)
    old = {machine["metadata"]["name"] for machine in stage.watch_machines(all_running(3), "three Machines")}
    stage.until_ready(3)

    stage.tell("The Deployment shop runs 3 pods on them. Its PodDisruptionBudget lets one be away at a time")
    with Workload(stage.kube, "shop", 3) as shop:
        _replace(stage, old, PodNarrator(stage, shop))
    if shop.least_ready < 2:
        raise UserError(f"The Deployment shop was down: only {shop.least_ready} of its 3 pods were Ready.")
    stage.tell(f"The Deployment shop stayed up: at least {shop.least_ready} of its 3 pods were always Ready")


class PodNarrator:
    def __init__(self, stage: Stage, workload: Workload) -> None:
        self._console, self._workload = stage.console, workload
        self._told: dict[str, str] = {}

    def tell_changes(self) -> bool:
        """Whether all pods are Ready."""
        ready = self._workload.ready_pods()
        for pod, node in sorted(self._told.items() - ready.items()):
            self._console.print(f"  Pod {pod} leaves {node}", soft_wrap=True)
        for pod, node in sorted(ready.items() - self._told.items()):
            self._console.print(f"  Pod {pod} is Ready on {node}", soft_wrap=True)
        self._told = ready
        return len(ready) == self._workload.replicas


def _replace(stage: Stage, old: set[str], pods: PodNarrator) -> None:
    pods.tell_changes()
    stage.tell("Its template gets another instance type. By itself, that changes no Machine")
    _edit(stage, {"instanceType": "m7i.xlarge"})
    stage.show("rollout", "plan", "web")

    stage.tell("The image is mistyped too, and a rollout is started. It stops, and all three Machines stay")
    _edit(stage, {"ami": {"id": "ami-mistyped"}})
    stage.run("rollout", "start", "web")
    stage.until_finding("RolloutStalled")
    stage.show("diagnose", "web")

    stage.tell("The image is corrected. Each old Machine goes once the pods of the one before are back")
    _edit(stage, {"ami": {"id": stage.sandbox.account.image}})

    def is_done(machines: list[Object]) -> bool:
        are_new = old.isdisjoint(machine["metadata"]["name"] for machine in machines)
        return pods.tell_changes() and are_new and all_running(3)(machines)

    stage.watch_machines(is_done, "three new Machines, and the pods on them")
    stage.show("rollout", "status", "web", "--watch")
    stage.count_instances()


def _edit(stage: Stage, value: Object) -> None:
    stage.kube.patch(f"{SETS}/web", {"spec": {"template": {"spec": {"providerSpec": {"value": value}}}}})
