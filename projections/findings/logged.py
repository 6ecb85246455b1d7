"""Quotes the stock controllers' last error in the finding that it belongs to."""

from projections.findings.finding import Finding
from projections.wording import moment
from statecharts.state.fleet import Fleet

MOST_QUOTED = 3
# These are about what no controller's error explains, and have Machines or Nodes only as bystanders.
UNRELATED = ("PoolCountStale", "NodeInSeveralPools", "InvalidSpec", "SetAside", "AutoscalerTargetMissing")


def quoted(fleet: Fleet, finding: Finding) -> Finding:
    if not fleet.logged_errors or finding.code in UNRELATED:
        return finding
    names = dict.fromkeys([finding.name, *finding.others, *finding.related])
    errors = [held[name] for name in names for held in fleet.logged_errors.values() if name in held]
    finding.evidence += [
        f"The log of {each.container}{f' at {moment(each.time)}' if each.time else ''}: {each.line}"
        for each in list(dict.fromkeys(errors))[:MOST_QUOTED]
    ]
    return finding
