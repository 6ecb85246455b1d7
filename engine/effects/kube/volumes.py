"""The last step of a drain under the Cluster API: waits for the Node's volumes to be detached."""

from engine.apis.core_v1.nodes import node_view
from engine.clients.kube import Kube, Raw
from engine.effects.context import Context, DrainProgress, NotYet
from engine.effects.kube.timeouts import detach_has_timed_out
from projections.wording import some
from statecharts.model.names import SKIP_VOLUME_WAIT_ANNOTATION
from statecharts.model.views import MachineView

ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


async def wait_for_detach(
    context: Context, view: MachineView, node: Raw, staying: list[Raw], progress: DrainProgress
) -> None:
    """Raises while one is attached, other than those of the pods that stay."""
    is_wanted = view.api == "ClusterAPI" and SKIP_VOLUME_WAIT_ANNOTATION not in view.annotations
    if not is_wanted or node_view(node).condition("Ready").status == "Unknown":
        return
    kube = context.cluster.kube
    attached = {each["name"] for each in (node.get("status") or {}).get("volumesAttached") or []}
    for each in await context.lists.get(ATTACHMENTS, lambda: kube.list_all(ATTACHMENTS)):
        if each["spec"]["nodeName"] == node["metadata"]["name"] and (each.get("status") or {}).get(
            "attached"
        ):
            attached |= {each["spec"]["source"].get("persistentVolumeName")} - {None}
    if not attached or await detach_has_timed_out(context, view, progress):
        return
    for pod in staying:
        attached -= await _volumes_of(kube, pod)
    if attached:
        raise NotYet("VolumesAttached", f"Waiting for volumes to be detached: {some(sorted(attached))}", 5)


async def _volumes_of(kube: Kube, pod: Raw) -> set[str]:
    """As a Node's status names them, and as a VolumeAttachment does."""
    found, meta = set(), pod["metadata"]
    for volume in pod["spec"].get("volumes") or []:
        name = (volume.get("persistentVolumeClaim") or {}).get("claimName")
        name = name or (volume.get("ephemeral") and f"{meta['name']}-{volume['name']}")
        claim = name and await kube.get(
            f"/api/v1/namespaces/{meta['namespace']}/persistentvolumeclaims/{name}"
        )
        bound = claim and claim["spec"].get("volumeName")
        persistent = bound and await kube.get(f"/api/v1/persistentvolumes/{bound}")
        found |= {bound} if bound else set()
        if csi := persistent and persistent["spec"].get("csi"):
            found.add(f"kubernetes.io/csi/{csi['driver']}^{csi['volumeHandle']}")
        elif ebs := persistent and persistent["spec"].get("awsElasticBlockStore"):
            found.add(f"kubernetes.io/csi/ebs.csi.aws.com^{ebs['volumeID'].rpartition('/')[2]}")
    return found
