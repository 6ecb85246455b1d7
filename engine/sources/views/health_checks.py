"""Views of MachineHealthChecks."""

import re

from engine.sources.views.metadata import (
    Metadata,
    Raw,
    Unreadable,
    Wire,
    WireSelector,
    read,
    view_or_set_aside,
)
from statecharts.names import PAUSED_ANNOTATION, REMEDIATION_STRATEGY_ANNOTATION
from statecharts.views import HealthCheckView, HealthRule, Template

GO_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
PART = r"([0-9]+(?:\.[0-9]+)?)(ns|us|µs|ms|s|m|h)"
LONGEST = 100 * 365 * 86400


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


def seconds_in(value: str | int, field: str) -> float:
    if not re.fullmatch(f"0|(?:{PART})+", str(value)):
        raise Unreadable(f"{field}: must be a duration, such as 300s or 1h30m")
    return float(
        min(sum(float(count) * GO_UNITS[unit] for count, unit in re.findall(PART, str(value))), LONGEST)
    )
