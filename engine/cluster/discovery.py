"""Which version of a kind to speak: the newest that both machinelog and the cluster know."""

from engine.apis.kind import Kind
from engine.clients.kube import ApiError, Kube


async def served_version(kube: Kube, kind: Kind) -> str:
    """Asked of each kind by itself, since an upgrade replaces one CRD at a time."""
    for version in kind.later_versions:
        try:
            served = await kube.request("GET", f"/apis/{version.api_version}")
        except ApiError as error:
            if error.status != 404:
                raise
        else:
            if any(resource.get("name") == kind.plural for resource in served.get("resources") or ()):
                return version.api_version
    return kind.api_version
