"""The tags of a Machine's instance, and of what is allocated for it."""

from msgspec.structs import replace

from statecharts.model.names import CLUSTER_TAG_PREFIX
from statecharts.model.views import InfrastructureView, MachineView

CAPA_TAG_PREFIX = "sigs.k8s.io/cluster-api-provider-aws/"


def instance_tags(view: MachineView, infrastructure: InfrastructureView | None) -> dict[str, str]:
    """The Machine's own tags outrank the cluster's, and neither can change whose instance it is."""
    supplied = (infrastructure.tags if infrastructure else {}) | (view.aws.tags if view.aws else {})
    tags = {key: value for key, value in supplied.items() if not key.startswith(CLUSTER_TAG_PREFIX)}
    return dict(sorted((tags | {"Name": view.name, CLUSTER_TAG_PREFIX + view.cluster: "owned"}).items()))


def host_tags(view: MachineView, infrastructure: InfrastructureView | None) -> dict[str, str]:
    """Those of a dedicated host that is allocated for the Machine."""
    spec = view.aws and replace(view.aws, tags=view.aws.tags | (view.aws.host_tags or {}))
    return instance_tags(replace(view, aws=spec), infrastructure)


def address_identity(view: MachineView, instance: str) -> dict[str, str]:
    """Those by which an instance's Elastic IP address is found, also by the stock controller."""
    return {f"{CAPA_TAG_PREFIX}cluster/{view.cluster}": "owned", f"{CAPA_TAG_PREFIX}role": f"ec2-{instance}"}
