"""The last step of a drain under the Cluster API: waits for the Node's volumes to be detached."""

from engine import clock
from engine.clients.kube import Kube, Raw
from engine.effects.context import Context, DrainMemory, NotYet
from engine.effects.kube.timeouts import timeout_start
from projections.wording import some
from statecharts.model.pods import Pod
from statecharts.model.views import MachineView
from statecharts.policies.drain_plan import has_passed

ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


async def wait_for_detach(
    context: Context, view: MachineView, node: Raw, staying: list[Pod], kept: DrainMemory
) -> None:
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
    start = view.detach_started or await timeout_start(
        context, view, "waitForNodeVolumeDetachStartTime", kept
    )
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
