"""Which cluster a kubeconfig leads to."""

from engine.clients.kube import ApiError, Kube
from engine.errors import Unreachable
from engine.sources.kinds import INFRASTRUCTURE, Namespaces
from engine.sources.views.infrastructure import infrastructure_view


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
