"""Views of MachineHealthChecks."""

import re

from engine.apis.meta import (
    Metadata,
    Raw,
    Unreadable,
    Wire,
    WireSelector,
    read,
    seconds_in,
    view_or_set_aside,
)
from statecharts.model.names import PAUSED_ANNOTATION, REMEDIATION_STRATEGY_ANNOTATION
from statecharts.model.views import HealthCheckView, HealthRule, Template


class Rule(Wire, frozen=True):
    type: str
    status: str
    timeout: str | int = "0"


class Spec(Wire, frozen=True):
    selector: WireSelector = WireSelector()
    unhealthy_conditions: tuple[Rule, ...] = ()
    max_unhealthy: str | int = "100%"
    node_startup_timeout: str | int = "10m"
    remediation_template: Template | None = None


def health_check_view(raw: Raw) -> HealthCheckView:
    return view_or_set_aside(raw, _check, lambda meta, why: HealthCheckView(**meta.identity(), set_aside=why))


def _check(raw: Raw, meta: Metadata) -> HealthCheckView:
    spec = read(raw.get("spec"), Spec, "spec")
    if REMEDIATION_STRATEGY_ANNOTATION in meta.annotations and not spec.remediation_template:
        raise Unreadable(
            f"metadata.annotations.{REMEDIATION_STRATEGY_ANNOTATION}: asks for something other than "
            "deleting Machines, which machinelog does only through spec.remediationTemplate"
        )
    limit = re.fullmatch(r"([0-9]{1,9})(%?)", str(spec.max_unhealthy))
    if limit is None:
        raise Unreadable("spec.maxUnhealthy: must be a number or a percentage")
    return HealthCheckView(
        **meta.identity(),
        selector=spec.selector.view(),
        paused=PAUSED_ANNOTATION in meta.annotations,
        rules=tuple(
            HealthRule(
                each.type, each.status, seconds_in(each.timeout, f"spec.unhealthyConditions[{n}].timeout")
            )
            for n, each in enumerate(spec.unhealthy_conditions)
        ),
        startup_timeout=seconds_in(spec.node_startup_timeout, "spec.nodeStartupTimeout"),
        max_unhealthy=int(limit[1]),
        is_percent=bool(limit[2]),
        template=spec.remediation_template,
    )
