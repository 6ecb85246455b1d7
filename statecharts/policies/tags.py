"""The tags of a Machine's instance."""

from statecharts.model.names import CLUSTER_TAG_PREFIX
from statecharts.model.views import InfrastructureView, MachineView


def instance_tags(view: MachineView, infrastructure: InfrastructureView | None) -> dict[str, str]:
    """The Machine's own tags outrank the cluster's, and neither can change whose instance it is."""
    supplied = (infrastructure.tags if infrastructure else {}) | (view.aws.tags if view.aws else {})
    tags = {k: v for k, v in supplied.items() if k != "Name" and not k.startswith(CLUSTER_TAG_PREFIX)}
    return dict(sorted((tags | {"Name": view.name, CLUSTER_TAG_PREFIX + view.cluster: "owned"}).items()))
