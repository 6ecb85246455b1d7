"""Tells the operator what each round held: lines on standard error, and counters."""

import structlog

from engine import metrics
from projections.history.descriptions import describe
from projections.status.withheld import withheld_for
from statecharts.charts.launch import deepens_doubt
from statecharts.model import records as r
from statecharts.reconcile.round import Round

logger = structlog.get_logger()


class Telemetry:
    def __init__(self) -> None:
        self._outages: dict[tuple[str, str], str] = {}  # by source; many may share one cause
        self._is_paused = False
        self._lacks: set[str] = set()

    def follow(self, round: Round) -> None:
        for record in round.records:
            metrics.RECORDS.labels(type(record).__name__).inc()
            entity = round.fleet.entity(record.entity)
            name = entity.name if entity else record.entity
            match record:
                case r.Transitioned(chart="launch") if not deepens_doubt(record):
                    pass
                case r.Transitioned() if record.source != "Undecided":
                    logger.info(f"{record.source} -> {record.dest}", name=record.name, seq=record.seq)
                case r.EffectFailed(code="PodsLeaving" | "VolumesAttached"):
                    pass
                case r.EffectFailed(code="Unreachable"):
                    self._note_outage(("Instance", ""), record.message)
                case r.EffectFailed():
                    logger.warning(record.message, name=name, effect=record.key, seq=record.seq)
                case r.Warned() | r.PublishFailed() if record.message:
                    logger.warning(record.message, name=name, seq=record.seq)
                case r.LogDamaged():
                    logger.warning(f"{describe(round.fleet, record)}. A snapshot will stand for the state.")
                case r.NodeSeen(view=node) if node.set_aside:
                    logger.warning(f"It cannot be read, and is set aside: {node.set_aside}", name=node.name)
                case r.ConfigSeen() | r.ObjectGone() if round.fleet.is_paused != self._is_paused:
                    self._is_paused = round.fleet.is_paused
                    words = "Paused by the ConfigMap machinelog" if self._is_paused else "No longer paused"
                    logger.warning(words)
                case r.TimerFired() if entity:
                    for undone in withheld_for(round.fleet, entity):
                        words = f"Nobody has done what the duty {undone.duty} would: {undone.action}"
                        logger.warning(words, name=name)
                case r.SourceChanged(lacking=True):
                    if record.reason not in self._lacks:
                        logger.info(record.reason)
                    self._lacks.add(record.reason)
                case r.SourceChanged() if record.reason:
                    self._note_outage((record.kind, record.scope), record.reason)
                case r.SourceChanged():
                    if record.scope:
                        self._outages.pop((record.kind, ""), None)
                    if self._outages.pop((record.kind, record.scope), None) and record.state == "complete":
                        logger.info(f"The view of {record.kind} objects is complete again")

    def _note_outage(self, source: tuple[str, str], reason: str) -> None:
        if reason not in self._outages.values():
            logger.warning(reason)
        self._outages[source] = reason
