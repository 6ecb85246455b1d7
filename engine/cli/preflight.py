"""`machinelog preflight`."""

import asyncio
import re

from engine import clock
from engine.cli.diagnose import show
from engine.cli.source import Cluster
from engine.cli.terminal import say, say_json, start_logging
from engine.errors import UserError
from engine.preflight import checks
from projections.wording import counted


def preflight(cluster: Cluster, duties: tuple[str, ...], as_user: str, as_json: bool) -> bool:
    """Whether all is well."""
    if not re.fullmatch(r"[ -~]*", as_user):
        raise UserError(f"--as: {as_user!r} cannot be the name of a user")
    start_logging()
    report = asyncio.run(checks.preflight(cluster.kubeconfig, cluster.namespaces, duties, as_user))
    if as_json:
        say_json(report)
        return not report.findings
    checked = report.checked
    purpose = f"--manage {','.join(duties)}" if duties else "watching only"
    count = counted(len(report.findings), "problem") if report.findings else "no problems"
    say(f"The cluster at {checked.server}, for {purpose}: {count}")
    say(f"Kubernetes was checked as {checked.user}")
    for identity in checked.aws:
        say(f"AWS was checked with {identity}")
    for finding in report.findings:
        say()
        show(finding, clock.now())
    if report.not_checked:
        say()
        say("Not checked:")
    for line in report.not_checked:
        say(f"  {line}")
    return not report.findings
