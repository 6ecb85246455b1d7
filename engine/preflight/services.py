"""What is known of the server behind a webhook, without calling it."""

from engine.clients.kube import Raw
from engine.preflight.survey import Survey

ENDPOINTS = "/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"


async def why_down(survey: Survey, client_config: Raw) -> str:
    """Empty if it is up, or if that cannot be told."""
    if not (service := client_config.get("service")):
        return ""
    slices = await survey.read_all(
        ENDPOINTS.format_map(service),
        "the endpoints of webhooks",
        labelSelector=f"kubernetes.io/service-name={service['name']}",
    )
    endpoints = (endpoint for found in slices or () for endpoint in found.get("endpoints") or ())
    if slices is None or any(endpoint.get("conditions", {}).get("ready", True) for endpoint in endpoints):
        return ""
    return f"Service {service['namespace']}/{service['name']} has no ready endpoint"


def is_stopped_by_take_over(survey: Survey, client_config: Raw) -> bool:
    service = client_config.get("service") or {}
    if service.get("name", "").startswith("machine-api-operator"):
        return survey.has("machines", "health")
    return service.get("namespace") == survey.namespaces.cluster_api and survey.has("machines", "sync")
