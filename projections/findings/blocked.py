"""What keeps machinelog's own requests from succeeding, and the objects that it has set aside."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from projections.findings import commands
from projections.findings.finding import Finding, Keyed
from projections.requests import request
from projections.wording import sentence
from statecharts.model.configs import BaseConfig
from statecharts.model.views import InfrastructureView, NodeView, ObjectView
from statecharts.reconcile.round import LONGEST_BACKOFF, LONGEST_FAILING
from statecharts.state.entities import Csr, Entity, HealthCheck, Infra, Machine, MachineSet, Pool
from statecharts.state.fleet import Fleet

REPEATS = 3  # fewer declines in a row may only be a watch that lags
PERSISTS = 8  # which takes about two minutes
KINDS: dict[type, str] = {
    Machine: "Machine",
    MachineSet: "MachineSet",
    HealthCheck: "MachineHealthCheck",
    Csr: "CertificateSigningRequest",
    Pool: "MachineConfigPool",
    Infra: "AWSMachine",
}


class Obstacle(NamedTuple):
    action: str
    reason: str
    since: datetime | None
    is_declined: bool
    has_lasted: bool

    @property
    def words(self) -> str:
        return (
            f"{self.action} {'is declined again and again' if self.is_declined else 'fails'}: {self.reason}"
        )


def obstacles(fleet: Fleet, entity: Entity) -> Iterator[Obstacle]:
    for each in entity.requests.values():
        if each.error and each.effect.duty:
            has_lasted = fleet.now >= each.time + LONGEST_FAILING
            yield Obstacle(request(each.effect), each.error, each.time, False, has_lasted)
    yield from declined(fleet, entity)


def declined(fleet: Fleet, entity: Entity) -> Iterator[Obstacle]:
    """A request that is still wanted comes again after its back-off. Else its decline is over."""
    for last in entity.settled.values():
        backoff = timedelta(seconds=min(2 ** min(last.streak - 1, 10), LONGEST_BACKOFF) + 30)
        is_current = fleet.now < last.time + backoff and last.time >= getattr(entity, "since", last.time)
        if last.result == "declined" and last.streak >= REPEATS and is_current:
            yield Obstacle(request(last.effect), last.message, None, True, last.streak >= PERSISTS)


def explain(fleet: Fleet, entity: Entity, own: list[Finding]) -> Iterator[Keyed]:
    """Adds to the entity's own findings. Without any, an obstacle that has lasted is one itself."""
    for each in obstacles(fleet, entity):
        for finding in own:
            if not any(each.reason.rstrip(".")[1:] in line for line in (finding.cause, *finding.evidence)):
                finding.evidence.append(each.words)
        if each.has_lasted and not own:
            kind, step = KINDS[type(entity)], each.action.partition(" ")[0]
            yield (
                (step, each.reason),
                Finding(
                    code="RequestBlocked",
                    kind=kind,
                    name=entity.name,
                    headline=f"machinelog cannot carry out {step} for {kind} {entity.name}",
                    cause=sentence(each.reason),
                    since=each.since,
                    evidence=[each.words],
                    fix=["Remove that cause. machinelog keeps trying by itself."],
                ),
            )


def at_fault(kind: str, name: str, words: str) -> Keyed:
    return words, Finding(
        code="SetAside",
        kind=kind,
        name=name,
        headline=f"{kind} {name} is set aside",
        cause=sentence(words),
        evidence=[
            "machinelog does nothing for it, and tries again whenever it changes. Other objects carry on"
        ],
        fix=[
            "Look for an unusual value in it, and report the fault with the output of:",
            "machinelog export",
        ],
    )


def unreadable_objects(fleet: Fleet) -> Iterator[tuple[str, ObjectView]]:
    """Every object of which only the metadata could be read, with its kind as sources name it."""
    for kind in sorted({*fleet.sources, *fleet.configs, "Node"}):
        yield from ((kind, each) for each in fleet.objects(kind) if each.set_aside)


def unreadable(fleet: Fleet) -> Iterator[Keyed]:
    """Machines, sets, health checks, pools and CSRs have findings of their own."""
    for kind, view in unreadable_objects(fleet):
        if isinstance(view, NodeView | InfrastructureView | BaseConfig):
            is_node = isinstance(view, NodeView)
            yield (
                view.set_aside,
                Finding(
                    code="InvalidSpec",
                    kind=kind,
                    name=view.name,
                    headline=f"{kind} {view.name} cannot be read, and is set aside",
                    cause=view.set_aside,
                    evidence=["No health check acts on it, and no pool is counted"] if is_node else [],
                    confirm=[commands.on_node("get", view.name, "-o", "yaml")] if is_node else [],
                    fix=["Correct that field, or whatever writes it."],
                ),
            )
