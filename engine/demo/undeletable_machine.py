"""A set that cannot be converted, and the Machine that the stock controllers leave behind for it."""

from engine.demo.stage import Stage
from engine.sandbox import manifests
from engine.sandbox.kube import MACHINES, SETS, Object
from engine.sandbox.waiting import until
from statecharts.model import names


def undeletable_machine(stage: Stage) -> None:
    kube, provider = stage.kube, manifests.provider_spec(stage.sandbox.account.image)
    stage.restart("--manage", "all")
    stage.tell("The set web-2bc asks for the Cluster API, where a Node label conflicts with its selector")
    made = kube.create(SETS, mismatched_set(provider))
    until(lambda: "FailedToConvert" in str(kube.get(f"{SETS}/web-2bc")), "the set to be refused")
    stage.show("diagnose")
    stage.console.print(f"  There are {len(kube.list(MACHINES))} Machines")
    stage.count_instances()

    stage.tell("The stock controllers would still make a Machine, which outlives its set. We create one")
    stage.restart()
    kube.create(MACHINES, leftover(provider, made))
    refusal = {"type": "Synchronized", "status": "False", "reason": "FailedToConvertMAPIMachineToCAPI"}
    refusal["lastTransitionTime"] = made["metadata"]["creationTimestamp"]
    status = {"authoritativeAPI": "ClusterAPI", "conditions": [refusal]}
    kube.patch(f"{MACHINES}/web-2bc-left/status", {"status": status})
    kube.delete(f"{SETS}/web-2bc")
    stage.until_finding("DeletionStuck")
    stage.show("diagnose")

    stage.tell("machinelog asks EC2, finds no instance, and lets it go")
    stage.restart("--manage", "all")
    until(lambda: not kube.list(MACHINES) and not kube.list(SETS), "the Machine and the set to be gone")
    stage.show("replay", "web-2bc-left")


def mismatched_set(provider: Object) -> Object:
    found = manifests.machine_set("web-2bc", 1, provider, authoritativeAPI="ClusterAPI")
    found["spec"]["template"]["spec"] |= {
        "authoritativeAPI": "ClusterAPI",
        "metadata": {"labels": {names.SET_LABEL: "web-2b"}},
    }
    return found


def leftover(provider: Object, machine_set: Object) -> Object:
    owner = {key: machine_set["metadata"][key] for key in ("name", "uid")}
    found = manifests.machine(f"{owner['name']}-left", provider, authoritativeAPI="ClusterAPI")
    owner |= {"apiVersion": manifests.API_VERSION, "kind": "MachineSet", "controller": True}
    found["metadata"] |= {
        "labels": machine_set["spec"]["template"]["metadata"]["labels"],
        "finalizers": [names.SYNC_FINALIZER, names.MACHINE_FINALIZER],
        "ownerReferences": [owner],
    }
    return found
