"""A cluster born on 4.1 gets a new set, with the boot image that it was installed with."""

import json

from engine.demo.stage import Stage, all_running, phase
from engine.sandbox import manifests
from engine.sandbox.kube import SECRETS, SETS
from engine.sandbox.waiting import until
from statecharts.model.names import REPAIR_IMAGE_ANNOTATION


def old_boot_image(stage: Stage) -> None:
    stage.sandbox.install_history("4.1.41", "4.8.57", "4.12.5")
    stub = {"userData": json.dumps(manifests.OLD_STUB)}
    stage.kube.create(SECRETS, {"metadata": {"name": "old-user-data"}, "stringData": stub})
    stage.restart("--manage", "all", "--join-deadline", "8s")
    stage.tell("A cluster born on 4.1, now on 4.12, gets a set with its first boot image")
    old_image = {"id": stage.sandbox.account.old_image}
    stage.apply_set("old", 2, ami=old_image, userDataSecret={"name": "old-user-data"})
    stage.watch_machines(lambda machines: list(map(phase, machines)) == ["Provisioned"] * 2, "two instances")
    stage.tell("No Node comes. After the join deadline, machinelog says why (the console text is synthetic)")
    until(lambda: any(finding["others"] for finding in stage.daemon.findings()), "both Machines to stall")
    stage.show("diagnose")
    stage.tell("The set opts in to the repair: one Machine is replaced, and the other once that has joined")
    stage.kube.patch(f"{SETS}/old", {"metadata": {"annotations": {REPAIR_IMAGE_ANNOTATION: "true"}}})
    stage.watch_machines(all_running(2), "two Running Machines")
    stage.until_ready(2)
    stage.show("diagnose")
