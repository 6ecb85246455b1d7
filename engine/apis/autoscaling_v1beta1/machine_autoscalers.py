"""MachineAutoscalers, which are only followed."""

from engine.apis.kind import Kind
from engine.apis.meta import Metadata, Raw, Wire, read, reader
from statecharts.model.configs import AutoscalerView


class Target(Wire, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""


class Spec(Wire, frozen=True):
    scale_target_ref: Target = Target()
    min_replicas: int = 0
    max_replicas: int = 0


@reader(AutoscalerView)
def _view(raw: Raw, meta: Metadata) -> AutoscalerView:
    spec = read(raw.get("spec"), Spec, "spec")
    return AutoscalerView(
        **meta.identity(),
        target_kind=spec.scale_target_ref.kind,
        target_group=spec.scale_target_ref.api_version.partition("/")[0],
        target=spec.scale_target_ref.name,
        min_replicas=spec.min_replicas,
        max_replicas=spec.max_replicas,
    )


AUTOSCALERS = Kind(
    "MachineAutoscaler", "autoscaling.openshift.io/v1beta1", _view, namespaced=True, is_optional=True
)
