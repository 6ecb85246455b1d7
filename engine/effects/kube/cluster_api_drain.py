"""What the Cluster API adds to a drain: timeouts whose starts are in the status, and a wait for volumes."""

from datetime import datetime

from engine import clock
from engine.apis.kinds import CAPI_MACHINES
from engine.clients.kube import Kube, Raw
from engine.effects.context import Context, NotYet
from engine.effects.preconditions import deleting_machine
from projections.wording import some
from statecharts.model.pods import Pod
from statecharts.model.views import MachineView, Ref
from statecharts.policies.drain_plan import has_passed

DETACH_START = "waitForNodeVolumeDetachStartTime"
ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


async def timeout_start(context: Context, view: MachineView, field: str) -> datetime:
    """Written even without a timeout, since one may be set later. An old CRD drops it, so it is kept too."""
    started = context.memory.drain.started
    if field not in started:
        async with context.cluster.editing(CAPI_MACHINES, view.name):
            found = await deleting_machine(context, Ref(view.name, view.uid), to_write=True)
            changes = {"status": {"deletion": {field: clock.stamp()}}}
            await context.cluster.patch(CAPI_MACHINES, found.raw, changes, "/status")
        started[field] = clock.now()
    return started[field]


async def wait_for_detach(context: Context, view: MachineView, node: Raw, staying: list[Pod]) -> None:
    """Raises while one is attached, other than those of the pods that stay."""
    kube = context.cluster.kube
    attached = {volume["name"] for volume in (node.get("status") or {}).get("volumesAttached") or []}
    for attachment in await context.lists.get(ATTACHMENTS, lambda: kube.list_all(ATTACHMENTS)):
        spec, status = attachment["spec"], attachment.get("status") or {}
        if spec["nodeName"] == node["metadata"]["name"] and status.get("attached"):
            attached.add(spec["source"].get("persistentVolumeName"))
    attached.discard(None)
    if not attached:
        return
    start = view.detach_started or await timeout_start(context, view, DETACH_START)
    if has_passed(start, view.detach_timeout, clock.now()):
        return
    for pod in staying:
        for claim in (*pod.claims, *pod.ephemeral_claims):
            attached -= await _volume_names(kube, pod.namespace, claim)
    if attached:
        raise NotYet("VolumesAttached", f"Waiting for volumes to be detached: {some(sorted(attached))}", 5)


async def _volume_names(kube: Kube, namespace: str, claim_name: str) -> set[str]:
    """As a VolumeAttachment names the claim's volume, and as a Node's status does."""
    claim = await kube.get(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{claim_name}")
    if claim is None or not (name := claim["spec"].get("volumeName")):
        return set()
    volume = await kube.get(f"/api/v1/persistentvolumes/{name}")
    spec = volume["spec"] if volume else {}
    if csi := spec.get("csi"):
        return {name, f"kubernetes.io/csi/{csi['driver']}^{csi['volumeHandle']}"}
    if ebs := spec.get("awsElasticBlockStore"):
        return {name, f"kubernetes.io/csi/ebs.csi.aws.com^{ebs['volumeID'].rpartition('/')[2]}"}
    return {name}
