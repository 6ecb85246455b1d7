"""Finds the stock controllers beside which a duty would be refused."""

from collections.abc import AsyncIterator

from engine.daemon.lease import is_held, leases_in, stock_duty
from engine.preflight.survey import TAKING_OVER, Survey
from projections.findings.finding import Finding


async def check(survey: Survey) -> AsyncIterator[Finding]:
    own, capi = survey.namespaces
    held: dict[str, dict[str, str]] = {}  # by duty and Lease, the holder
    searched = {own: ("machines", "sync", "health")} | ({capi: ("machines", "sync")} if capi != own else {})
    for namespace in (each for each, duties in searched.items() if survey.has(*duties)):
        for lease in await survey.read_all(leases_in(namespace), f"the Leases in {namespace}") or ():
            name, spec = lease["metadata"]["name"], lease.get("spec", {})
            if (duty := stock_duty(name, namespace == capi)) in survey.duties and is_held(spec):
                held.setdefault(duty, {})[f"{namespace}/{name}"] = spec["holderIdentity"]
    for duty, holders in held.items():
        first, *others = (each.partition("/")[2] for each in holders)
        yield Finding(
            code="StockControllerRunning",
            kind="Lease",
            name=first,
            related=others,
            headline=f"The duty {duty} would be refused",
            cause="A stock controller does that work, and machinelog does not start beside it.",
            evidence=[f"Lease {name} is held by {holder}" for name, holder in holders.items()],
            fix=[f"Leave {duty} out of --manage, or stop that controller. {TAKING_OVER}"],
        )
