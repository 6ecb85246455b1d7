"""The first story: a set is scaled up and down."""

from engine.demo.stage import Stage, all_running


def scale(stage: Stage) -> None:
    instances = stage.sandbox.ec2.instances
    instances.boot_seconds = instances.stop_seconds = 2
    stage.sandbox.kubelets.start_seconds = 2
    stage.daemon.start("--manage", "all")
    stage.tell("Applying the MachineSet web, with 3 replicas")
    stage.apply_set("web", 3)
    before = stage.watch_machines(all_running(3), "three Running Machines")
    stage.tell("Scaling it down to 1: two Machines are drained, terminated and removed")
    stage.scale("web", 1)
    (kept,) = stage.watch_machines(all_running(1), "one Machine to be left")
    stage.show("status")
    stage.tell("The Machines are gone, and their history is not")
    gone = next(machine for machine in before if machine["metadata"]["uid"] != kept["metadata"]["uid"])
    stage.show("replay", gone["metadata"]["name"])
