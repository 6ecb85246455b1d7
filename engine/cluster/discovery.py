"""Asks which cluster a kubeconfig leads to, and which version of a kind to speak there."""

from engine.apis.config_v1.infrastructure import infrastructure_view
from engine.apis.kind import Kind, Namespaces
from engine.apis.kinds import INFRASTRUCTURE
from engine.clients.kube import Kube, ignoring
from engine.errors import Unreachable


async def served_version(kube: Kube, kind: Kind) -> str:
    """The newest that both sides know. Each kind is asked, since an upgrade replaces one CRD at a time."""
    for version in kind.later_versions:
        with ignoring(404):
            served = await kube.request("GET", f"/apis/{version.api_version}")
            if any(resource.get("name") == kind.plural for resource in served.get("resources") or ()):
                return version.api_version
    return kind.api_version


async def identify(kube: Kube) -> tuple[str, str]:
    """A name for people, and the UID of `kube-system`, which no other cluster shares."""
    system = await kube.get("/api/v1/namespaces/kube-system")
    if system is None:
        raise Unreachable(f"The API server at {kube.address} has no namespace kube-system yet")
    uid = system["metadata"]["uid"]
    raw = None
    with ignoring(403, 404):
        raw = await kube.get(INFRASTRUCTURE.path(Namespaces(), INFRASTRUCTURE.only))
    return (raw and infrastructure_view(raw).cluster) or f"cluster-{uid[:8]}", uid
