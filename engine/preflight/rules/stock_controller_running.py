"""A stock controller holds the Lease of a duty, so machinelog would refuse that duty.

It is expected until the [take-over](deploying.md#taking-over-from-the-stock-controllers) is complete.

Confirm: Read the holder and the `renewTime` of the Lease that it names.

Fix: Leave that duty out of `--manage`, or stop that controller.
"""

from engine.daemon.lease import is_held, leases_in, stock_duty
from engine.preflight.survey import TAKING_OVER, Survey
from projections.findings.rule import Problem, Rule

RULE = Rule("StockControllerRunning", __doc__)


async def check(survey: Survey) -> None:
    own, capi = survey.namespaces
    held: dict[str, dict[str, str]] = {}  # by duty and Lease, the holder
    searched = {own: ("machines", "sync", "health")} | ({capi: ("machines", "sync")} if capi != own else {})
    for namespace in (name for name, duties in searched.items() if survey.has(*duties)):
        for lease in await survey.read_all(leases_in(namespace), f"the Leases in {namespace}") or ():
            name, spec = lease["metadata"]["name"], lease.get("spec", {})
            if (duty := stock_duty(name, namespace == capi)) in survey.duties and is_held(spec):
                held.setdefault(duty, {})[f"{namespace}/{name}"] = spec["holderIdentity"]
    for duty, holders in held.items():
        first, *others = (path.partition("/")[2] for path in holders)
        problem = Problem(
            kind="Lease",
            name=first,
            related=others,
            headline=f"The duty {duty} would be refused",
            cause="A stock controller does that work, and machinelog does not start beside it.",
            evidence=[f"Lease {name} is held by {holder}" for name, holder in holders.items()],
            fix=[f"Leave {duty} out of --manage, or stop that controller. {TAKING_OVER}"],
        )
        survey.report(RULE, problem)
