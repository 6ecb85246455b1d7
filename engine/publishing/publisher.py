"""Patches what differs between each object and its projection. The latest projection wins."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from engine.backoff import backoff
from engine.clients.kube import ApiError, Raw
from engine.errors import UserError
from engine.publishing import machine_api
from engine.sources.cluster import Cluster
from engine.sources.kinds import HEALTH_CHECKS, MACHINES, SETS, Kind
from projections.check_status import check_status
from projections.machine_status import machine_status
from projections.set_status import set_status
from statecharts.authority import may_act_on
from statecharts.fleet import Fleet
from statecharts.records import Fact, PublishFailed
from statecharts.round import Round
from statecharts.situation import Situation
from statecharts.views import ObjectView, Ref

GATHER_SECONDS = 0.05  # rounds come in bursts, and one write can serve them all


@dataclass(frozen=True)
class Writer:
    kind: Kind
    changes: Callable[[Raw, Any], Raw]
    status_changes: Callable[[Raw, Any, str], Raw]


MACHINE_WRITER = Writer(MACHINES, machine_api.machine_changes, machine_api.machine_status_changes)
SET_WRITER = Writer(SETS, machine_api.set_changes, machine_api.set_status_changes)
CHECK_WRITER = Writer(HEALTH_CHECKS, lambda raw, status: {}, machine_api.check_status_changes)


@dataclass(frozen=True)
class Wish:
    writer: Writer
    view: ObjectView  # what the projection was computed from
    status: object
    has_failed: bool


class Publisher:
    def __init__(self, cluster: Cluster, report: Callable[[Fact], None], tasks: asyncio.TaskGroup) -> None:
        self._cluster, self._report, self._tasks = cluster, report, tasks
        self._wishes: dict[str, Wish] = {}
        self._stale: set[str] = set()
        self._busy: set[str] = set()
        # By entity: what the API server dropped from our last write, as a CRD that lacks the field does.
        self._dropped: dict[str, list[Raw]] = {}
        for kind in (MACHINES, SETS, HEALTH_CHECKS):
            cluster.caches[kind].on_change = self._check

    def follow(self, round: Round) -> None:
        for id in round.woken:
            if wish := _wish(round.fleet, id):
                self._wishes[id] = wish
                self._check(id)
            else:
                self._wishes.pop(id, None)
                self._dropped.pop(id, None)

    def _check(self, id: str) -> None:
        if id in self._wishes:
            self._stale.add(id)
            if id not in self._busy:
                self._busy.add(id)
                self._tasks.create_task(self._keep_trying(id))

    async def _keep_trying(self, id: str) -> None:
        failures = 0
        while id in self._stale:
            await asyncio.sleep(backoff(failures, 0.25, 30) if failures else GATHER_SECONDS)
            self._stale.discard(id)
            try:
                await self._publish(id)
                if id in self._wishes and self._wishes[id].has_failed and id not in self._stale:
                    self._report(PublishFailed(entity=id, message=""))
                failures = 0
            except (ApiError, UserError) as error:
                failures += 1
                self._stale.add(id)
                if isinstance(error, ApiError):  # an absent API server is its source's news
                    self._report(PublishFailed(entity=id, message=str(error)))
        self._busy.discard(id)

    async def _publish(self, id: str) -> None:
        if (wish := self._wishes.get(id)) is None:
            return
        kind, name = wish.writer.kind, wish.view.name
        cache = self._cluster.caches[kind]
        async with cache.editing(name):
            entry = cache.entries.get(name)
            if entry is None or entry.raw is None or entry.view != wish.view:
                return  # the object has moved on, and its round is coming
            try:
                await self._write(id, wish, entry.raw)
            except ApiError as error:
                if error.status != 409 and not error.object_is_absent:
                    raise
                await self._cluster.fresh(kind, Ref(name, wish.view.uid))
                self._stale.add(id)

    async def _write(self, id: str, wish: Wish, raw: Raw) -> None:
        writer, now = wish.writer, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

        def lacking(raw: Raw) -> list[Raw]:
            return [writer.changes(raw, wish.status), writer.status_changes(raw, wish.status, "")]

        if (before := lacking(raw)) == self._dropped.get(id, [{}, {}]):
            return
        if before[0]:
            raw = await self._cluster.patch(writer.kind, raw, before[0])
        if changes := writer.status_changes(raw, wish.status, now):
            raw = await self._cluster.patch(writer.kind, raw, {"status": changes}, "/status")
        if id in self._wishes:
            self._dropped[id] = lacking(raw)


def _wish(fleet: Fleet, id: str) -> Wish | None:
    if (check := fleet.checks.get(id)) and fleet.manages("health") and fleet.can_decide:
        is_due = not check.view.set_aside and not check.view.paused and fleet.knows("Machine")
        return (
            Wish(CHECK_WRITER, check.view, check_status(check), bool(check.publish_error)) if is_due else None
        )
    if not fleet.can_decide or not fleet.manages("machines"):
        return None
    if (machine := fleet.machines.get(id)) and (s := Situation(fleet, machine)).is_ours:
        return Wish(MACHINE_WRITER, machine.view, machine_status(s), bool(machine.publish_error))
    if (machine_set := fleet.sets.get(id)) and may_act_on(view := machine_set.view) and not view.deleted:
        wish = Wish(SET_WRITER, view, set_status(fleet, machine_set), bool(machine_set.publish_error))
        return wish if fleet.knows("Machine") else None
    return None
