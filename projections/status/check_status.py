"""What a MachineHealthCheck's status should say."""

from msgspec import Struct

from statecharts.model.views import Condition
from statecharts.policies.health import remediations_allowed, restriction
from statecharts.state.entities import HealthCheck


class CheckStatus(Struct, frozen=True):
    expected: int
    healthy: int
    spare: int
    allowed: Condition


def check_status(check: HealthCheck) -> CheckStatus:
    expected, healthy = len(check.targets), len(check.targets) - len(check.not_healthy)
    allowed = Condition("RemediationAllowed", "True")
    if why := restriction(check):
        allowed = Condition("RemediationAllowed", "False", "TooManyUnhealthy", why)
    spare = max(remediations_allowed(check.view, expected, healthy), 0)
    return CheckStatus(expected, healthy, spare, allowed)
