"""What the stock webhook would fill in, where that depends on the cluster."""

from statecharts.model.aws import AwsSpec
from statecharts.model.names import ARCH_LABEL, DEFAULT_ARM_INSTANCE_TYPE, DEFAULT_INSTANCE_TYPE
from statecharts.model.views import InfrastructureView, MachineView
from statecharts.state.fleet import Fleet


def default_instance_type(fleet: Fleet) -> str:
    """The webhook goes by the architecture that it runs on, which is the control plane's."""
    found = {node.labels.get(ARCH_LABEL) for node in fleet.nodes.values() if node.is_control_plane}
    return DEFAULT_ARM_INSTANCE_TYPE if found == {"arm64"} else DEFAULT_INSTANCE_TYPE


def instance_type(fleet: Fleet, spec: AwsSpec) -> str:
    return default_instance_type(fleet) if spec.type_is_omitted else spec.instance_type


def cluster_label(view: MachineView, infrastructure: InfrastructureView | None) -> str:
    """The value that a new Machine's missing cluster label should get, or nothing."""
    is_new = not (view.provider_id or view.instance_id or view.phase or view.deleted)
    is_due = is_new and view.api == "MachineAPI" and view.aws is not None and not view.cluster
    return infrastructure.cluster if infrastructure and is_due else ""
