"""RemediationRestricted: a MachineHealthCheck that maxUnhealthy holds back."""

import re
from collections.abc import Iterator

from projections.findings import commands
from projections.findings.about import is_absence_real
from projections.findings.finding import Finding, Keyed
from projections.wording import some
from statecharts.policies import health
from statecharts.state.entities import HealthCheck
from statecharts.state.fleet import Fleet

MOST_NAMED = 10


def _worded(fleet: Fleet, reason: str) -> str:
    """The log's reason gives the check's timeout, and takes a missing Node to be gone."""
    reason = re.sub(r"^(its Node has had .* for) ", r"\1 more than ", reason)
    return reason if is_absence_real(fleet) else re.sub(r" is gone$", " is not in this dump", reason)


def of_check(fleet: Fleet, check: HealthCheck) -> Iterator[Keyed]:
    """Machines that are only starting or leaving count against the limit, but are no reason to report it."""
    unhealthy = [id for id in check.not_healthy if check.targets[id] == "Unhealthy"]
    if check.view.paused or not unhealthy or not (why := health.restriction(check)):
        return
    machines = sorted((fleet.machines[id] for id in check.not_healthy), key=lambda each: each.name)
    lines = [
        f"{each.name}: {_worded(fleet, health.assess_in(fleet, check.view, each).reason)}"
        for each in machines
    ]
    rest = [each.name for each in machines[MOST_NAMED:]]
    yield (
        None,
        Finding(
            code="RemediationRestricted",
            kind="MachineHealthCheck",
            name=check.name,
            related=[each.name for each in machines],
            headline=f"MachineHealthCheck {check.name} may not remediate its Machines",
            cause=f"{why}.",
            evidence=lines[:MOST_NAMED] + [f"And {some(rest)}"] * bool(rest),
            confirm=[commands.on("describe", check.view)],
            fix=[
                "Fix the cause that they share, such as the network, a zone or expired certificates.",
                "The check then goes on by itself. Raising maxUnhealthy would replace them all at once.",
            ],
        ),
    )
