"""Posts Kubernetes Events. One that cannot be posted is dropped, since the log keeps it all."""

import asyncio
import contextlib
import time
from datetime import datetime

from engine import clock
from engine.apis.cluster_v1beta1.conversion import CAPI
from engine.apis.machine_v1beta1.machines import MAPI
from engine.clients.kube import ApiError, Kube, Raw
from engine.errors import UserError
from projections.status.events import Notice, notice_for
from statecharts.model.pairing import may_act_on
from statecharts.model.views import HealthCheckView
from statecharts.reconcile.round import Round
from statecharts.state.entities import HealthCheck, Machine, MachineSet

MOST_WAITING = 2000
LONGEST_YIELD = 5  # seconds for which an Event gives way to a burst of real work
LULL_SECONDS = 0.2


class Events:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._waiting: asyncio.Queue[tuple[float, Raw]] = asyncio.Queue(MOST_WAITING)

    def follow(self, round: Round) -> None:
        fleet = round.fleet
        if not fleet.run.duties:
            return
        for record in round.records:
            entity = fleet.entity(record.entity)
            if not isinstance(entity, Machine | MachineSet | HealthCheck):
                continue
            notice, view = notice_for(fleet, record), entity.view
            if notice is None or not fleet.manages(notice.duty):
                continue
            if isinstance(view, HealthCheckView) or may_act_on(view) or view.set_aside:
                for subject in _subjects(entity, notice):
                    event = _event(subject, notice, record.time)
                    with contextlib.suppress(asyncio.QueueFull):
                        self._waiting.put_nowait((time.monotonic() + LONGEST_YIELD, event))

    async def post(self) -> None:
        calls = -1
        while True:
            deadline, event = await self._waiting.get()
            while calls != self._kube.calls and time.monotonic() < deadline:
                calls = self._kube.calls
                await asyncio.sleep(LULL_SECONDS)
            calls += 1  # our own
            path = f"/api/v1/namespaces/{event['metadata']['namespace']}/events"
            with contextlib.suppress(ApiError, UserError):
                await self._kube.write("POST", path, event)


def _subjects(entity: Machine | MachineSet | HealthCheck, notice: Notice) -> list[Raw]:
    view = entity.view
    if notice.machines:
        common = {"apiVersion": MAPI, "kind": "Machine", "namespace": view.namespace}
        return [common | {"name": machine.name, "uid": machine.uid} for machine in notice.machines]
    kind = "MachineHealthCheck" if isinstance(entity, HealthCheck) else type(entity).__name__
    is_capi = not isinstance(view, HealthCheckView) and view.api == "ClusterAPI"
    api_version = view.api_version or (CAPI if is_capi else MAPI)
    identity = {"name": view.name, "namespace": view.namespace, "uid": view.uid}
    return [{"apiVersion": api_version, "kind": kind, **identity}]


def _event(subject: Raw, notice: Notice, when: datetime) -> Raw:
    stamp = clock.stamp(when)
    return {
        "metadata": {"generateName": f"{subject['name'][:200]}-", "namespace": subject["namespace"]},
        "involvedObject": subject,
        "reason": notice.reason,
        "message": notice.message[:1024],
        "type": "Warning" if notice.is_warning else "Normal",
        "source": {"component": "machinelog"},
        "firstTimestamp": stamp,
        "lastTimestamp": stamp,
        "count": 1,
    }
