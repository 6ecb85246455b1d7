"""A Cluster API set gets a Machine API set of the same name."""

from engine.demo.stage import Stage, all_running
from engine.sandbox import manifests
from engine.sandbox.kube import SETS
from engine.sandbox.waiting import until


def double_machine(stage: Stage) -> None:
    stage.restart("--manage", "all")
    stage.tell("A Cluster API set, web, with one Machine")
    stage.apply_capi_set("web", 1)
    stage.until_ready(1)
    stage.count_instances()

    stage.tell(
        "A Machine API set web is added as its mirror. Where the stock controllers' bug makes a second "
        "Machine, there is still one"
    )
    mirror = manifests.machine_set("web", 1, manifests.provider_spec(stage.sandbox.account.image))
    mirror["spec"]["authoritativeAPI"] = mirror["spec"]["template"]["spec"]["authoritativeAPI"] = "ClusterAPI"
    stage.kube.create(SETS, mirror)
    stage.watch_machines(all_running(1), "one mirror")
    until(lambda: [pair["synchronized"] for pair in stage.daemon.status()["sync"]] == [True] * 2, "the sync")
    stage.count_instances()
    stage.show("status")
