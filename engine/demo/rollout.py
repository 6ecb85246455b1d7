"""A set's template is changed, first wrongly, and its Machines are replaced with no dip in capacity."""

from engine.demo.stage import Stage, all_running
from engine.sandbox.kube import SETS, Object


def rollout(stage: Stage) -> None:
    stage.restart("--manage", "all")
    stage.tell("The MachineSet web has 3 Machines")
    stage.apply_set("web", 3)
    old = {each["metadata"]["name"] for each in stage.watch_machines(all_running(3), "three Machines")}

    stage.tell("Its template gets another instance type. By itself, that changes no Machine")
    _edit(stage, {"instanceType": "m7i.xlarge"})
    stage.show("rollout", "plan", "web")

    stage.tell("The image is mistyped too, and a rollout is started. It stops, and all three Machines stay")
    _edit(stage, {"ami": {"id": "ami-mistyped"}})
    stage.run("rollout", "start", "web")
    stage.until_findings("MachineFailed", "RolloutStalled")
    stage.show("diagnose", "web")

    stage.tell(
        "The image is corrected. The failed attempt is cleared away, and each new Machine replaces an old one"
    )
    _edit(stage, {"ami": {"id": stage.sandbox.account.image}})

    def is_done(machines: list[Object]) -> bool:
        return all_running(3)(machines) and old.isdisjoint(each["metadata"]["name"] for each in machines)

    stage.watch_machines(is_done, "three new Machines")
    stage.show("rollout", "status", "web", "--watch")
    stage.count_instances()


def _edit(stage: Stage, value: Object) -> None:
    stage.kube.patch(f"{SETS}/web", {"spec": {"template": {"spec": {"providerSpec": {"value": value}}}}})
