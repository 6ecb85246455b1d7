"""Posts Kubernetes Events. One that cannot be posted is dropped, since the log keeps it all."""

import asyncio
import contextlib

from engine.clients.kube import ApiError, Kube, Raw
from engine.errors import UserError
from engine.sources.kinds import MAPI
from projections.notices import notice_for
from statecharts.authority import may_act_on
from statecharts.deciding import Round
from statecharts.entities import Machine, MachineSet

MOST_WAITING = 2000


class Events:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._waiting: asyncio.Queue[Raw] = asyncio.Queue(MOST_WAITING)

    def follow(self, round: Round) -> None:
        if not round.fleet.manages("machines"):
            return
        for record in round.records:
            notice, entity = notice_for(record), round.fleet.entity(record.entity)
            if notice is None or not isinstance(entity, Machine | MachineSet) or self._waiting.full():
                continue
            view, time = entity.view, record.time.strftime("%Y-%m-%dT%H:%M:%SZ")
            if may_act_on(view) or view.set_aside:
                identity = {"name": view.name, "namespace": view.namespace, "uid": view.uid}
                self._waiting.put_nowait(
                    {
                        "metadata": {"generateName": f"{view.name[:200]}-", "namespace": view.namespace},
                        "involvedObject": {"apiVersion": MAPI, "kind": type(entity).__name__, **identity},
                        "reason": notice.reason,
                        "message": notice.message[:1024],
                        "type": "Warning" if notice.is_warning else "Normal",
                        "source": {"component": "machinelog"},
                        "firstTimestamp": time,
                        "lastTimestamp": time,
                        "count": 1,
                    }
                )

    async def post(self) -> None:
        while True:
            event = await self._waiting.get()
            with contextlib.suppress(ApiError, UserError):
                await self._kube.write(
                    "POST", f"/api/v1/namespaces/{event['metadata']['namespace']}/events", event
                )
