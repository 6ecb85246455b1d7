"""What the files of a must-gather hold: objects of real size as `oc` writes them, and logs."""

import json
import uuid

import yaml

from engine.sandbox import manifests
from tests.bench import objects
from tests.manifests import applied, at

MAPI = "openshift-machine-api"
SET_SIZE = 25
MESSAGES = (
    '"Reconciling" controller="{0}" object="{1}" namespace="openshift-{0}" name="{1}" reconcileID="sync-{2}"',
    "Waited for {2}ms due to client-side throttling, not priority and fairness, request: "
    "GET:https://172.30.0.1:443/api/v1/namespaces/openshift-{0}/configmaps/{1}",
    "k8s.io/client-go/informers/factory.go:160: Watch close - *v1.ConfigMap total {2} items received by {0}",
    'Event(v1.ObjectReference{{Kind:"Deployment", Namespace:"openshift-{0}", Name:"{1}", '
    """APIVersion:"apps/v1", ResourceVersion:"", FieldPath:""}}): type: 'Normal' reason: 'StatusChanged'""",
    '"SyncLoop (probe)" probe="readiness" status="ready" pod="openshift-{0}/{1}"',
)


def as_yaml(value):
    return yaml.dump(json.loads(json.dumps(value)), Dumper=yaml.CSafeDumper, width=2**20)


def as_item(text):
    return "- " + text.rstrip("\n").replace("\n", "\n  ") + "\n"


def as_list(kind, items):
    rest = f'kind: {kind}List\nmetadata:\n  resourceVersion: "1"\n'
    return f"---\napiVersion: v1\nitems:{'' if items else ' []'}\n{''.join(map(as_item, items))}{rest}"


def managed(obj, manager):
    def fields(value):
        if isinstance(value, list):
            named = [item for item in value if isinstance(item, dict) and {"name", "type"} & item.keys()]
            return {f'k:{{"name":"{item.get("name") or item["type"]}"}}': fields(item) for item in named}
        return {f"f:{key}": fields(value[key]) for key in value} if isinstance(value, dict) else {}

    entry = {"apiVersion": obj["apiVersion"], "fieldsType": "FieldsV1", "operation": "Update", "time": at(5)}
    own = {key: obj["metadata"].get(key) for key in ("annotations", "labels")}
    entries = [
        entry | {"manager": manager, "fieldsV1": fields({"metadata": own, "spec": obj.get("spec")})},
        entry | {"manager": manager, "fieldsV1": fields({"status": obj["status"]}), "subresource": "status"},
    ]
    return obj | {"metadata": obj["metadata"] | {"managedFields": entries}}


def machine_set(number):
    found = manifests.machine_set(f"web-{number}", SET_SIZE, objects.PROVIDER)
    return applied(found, 0, MAPI, replicas=SET_SIZE, readyReplicas=SET_SIZE)


def node(instance):
    found = objects.node(instance)
    times = {"lastHeartbeatTime": at(800), "lastTransitionTime": at(instance.number + 4)}
    found["status"]["conditions"] = [condition | times for condition in found["status"]["conditions"]]
    return managed(applied(found, instance.number + 3, **found["status"]), "kubelet")


def machine(instance):
    found = applied(
        objects.machine(instance, machine_set(instance.number // SET_SIZE)),
        instance.number,
        MAPI,
        phase="Running",
        nodeRef={"kind": "Node", "name": instance.host},
        addresses=objects.small_node(instance)["status"]["addresses"],
        providerStatus={"instanceId": instance.id, "instanceState": "running"},
    )
    found["metadata"]["finalizers"] = ["machine.machine.openshift.io"]
    return managed(found, "machine-controller-manager")


def pod_template(namespace, app, owner, containers):
    """As text, since 15,000 Pods take minutes to dump. `pod` fills in the capitals."""
    image = f"registry.example/release/payload@sha256:{uuid.uuid5(uuid.NAMESPACE_DNS, app).hex * 2}"
    volumes = [f"{app}-volume-{number}" for number in range(6)]
    container = {
        "image": image,
        "args": [f"--{app}-option-{number}=/etc/{app}/{number}" for number in range(6)],
        "env": [{"name": f"SETTING_{number}", "value": f"{app}-{number}"} for number in range(6)],
        "resources": {"requests": {"cpu": "10m", "memory": "50Mi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": volume, "mountPath": f"/var/run/{volume}"} for volume in volumes],
    }
    running = {"image": image, "imageID": image, "containerID": "cri-o://UID", "ready": True}
    types = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    meta = {
        "name": "NAME",
        "labels": {"app": app},
        "annotations": {"openshift.io/scc": "restricted-v2", "k8s.ovn.org/pod-networks": "HOST " * 8},
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": owner, "name": app, "controller": True}],
    }
    spec = {
        "containers": [container | {"name": container_name} for container_name in containers],
        "nodeName": "HOST",
        "tolerations": [{"operator": "Exists"}],
        "volumes": [
            {"name": volume, "configMap": {"name": volume, "defaultMode": 420}} for volume in volumes
        ],
    }
    found = applied(
        {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec},
        600,
        namespace,
        phase="Running",
        conditions=[{"type": type, "status": "True", "lastTransitionTime": at(601)} for type in types],
        containerStatuses=[running | {"name": container, "restartCount": 0} for container in containers],
    )
    return as_yaml(managed(found, "kube-controller-manager"))


def pod(template, name, host, rng):
    return template.replace("NAME", name).replace("HOST", host).replace("UID", rng.randbytes(32).hex())


def event_template(namespace):
    about = {"apiVersion": "v1", "kind": "Pod", "name": "NAME", "namespace": namespace, "uid": "UID"}
    found = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "NAME.1"}, "involvedObject": about}
    found |= {"reason": "Pulled", "message": "Container image sha256:UID already present on machine"}
    found |= {"count": 1, "firstTimestamp": at(700), "lastTimestamp": at(700), "type": "Normal"}
    return as_yaml(applied(found | {"source": {"component": "kubelet", "host": "HOST"}}, 700, namespace))


def budget(namespace, app, pods, unavailable):
    found = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app}}
    found["spec"] = {"selector": {"matchLabels": {"app": app}}, "maxUnavailable": unavailable}
    counts = {"expectedPods": pods, "currentHealthy": pods, "desiredHealthy": pods - unavailable}
    return as_yaml(applied(found, 0, namespace, disruptionsAllowed=unavailable, **counts))


def log_line(level, text, seconds=47_000, nanoseconds=0):
    clock = f"{10 + seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{nanoseconds:09}"
    return f"2025-02-17T{clock}Z {level}0217 {clock[:-3]}       1 controller.go:{len(text)}] {text}\n"


def log(size, rng):
    """gzip makes it about a twelfth as large."""
    names = [f"{word}-{rng.randbytes(4).hex()}" for word in ("config", "serving-ca", "metrics") * 4]
    program, count = rng.choice(["dns", "monitoring", "ovn-kubernetes", "multus"]), size // 220
    texts = [rng.choice(MESSAGES).format(program, rng.choice(names), rng.randrange(999)) for _ in range(60)]
    return "".join(
        log_line(
            "I" if number % 50 else "E", rng.choice(texts), 47_000 * number // count, rng.getrandbits(29)
        )
        for number in range(count)
    )
