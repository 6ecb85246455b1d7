"""What the stock webhook would fill into a providerSpec, where that depends on the cluster."""

from statecharts.model.aws import AwsSpec
from statecharts.model.names import ARCH_LABEL, DEFAULT_ARM_INSTANCE_TYPE, DEFAULT_INSTANCE_TYPE
from statecharts.state.fleet import Fleet


def default_instance_type(fleet: Fleet) -> str:
    """The webhook goes by the architecture that it runs on, which is the control plane's."""
    found = {each.labels.get(ARCH_LABEL) for each in fleet.nodes.values() if each.is_control_plane}
    return DEFAULT_ARM_INSTANCE_TYPE if found == {"arm64"} else DEFAULT_INSTANCE_TYPE


def instance_type(fleet: Fleet, spec: AwsSpec) -> str:
    return default_instance_type(fleet) if spec.type_is_omitted else spec.instance_type
