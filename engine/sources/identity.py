"""Which cluster a kubeconfig leads to."""

from engine.apis.config_v1.infrastructure import infrastructure_view
from engine.apis.kind import Namespaces
from engine.apis.kinds import INFRASTRUCTURE
from engine.clients.kube import ApiError, Kube
from engine.errors import Unreachable


async def identify(kube: Kube) -> tuple[str, str]:
    """A name for people, and the UID of `kube-system`, which no other cluster shares."""
    system = await kube.get("/api/v1/namespaces/kube-system")
    if system is None:
        raise Unreachable(f"The API server at {kube.address} has no namespace kube-system yet")
    uid = system["metadata"]["uid"]
    try:
        raw = await kube.get(INFRASTRUCTURE.path(Namespaces(), INFRASTRUCTURE.only))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        raw = None
    return (raw and infrastructure_view(raw).cluster) or f"cluster-{uid[:8]}", uid
