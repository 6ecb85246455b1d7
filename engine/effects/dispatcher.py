"""Runs a handler for each stored request until it ends or is voided, and reports the outcome."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakValueDictionary

from engine import isolation, metrics
from engine.backoff import backoff
from engine.clients.aws import AwsError
from engine.clients.kube import ApiError
from engine.clients.secrets import SecretError
from engine.effects.context import Context, Declined, Memory, NotYet, Refused
from engine.effects.registry import handlers
from engine.errors import UserError
from statecharts.model.records import EffectDeclined, EffectFailed, EffectSucceeded
from statecharts.reconcile.round import Round
from statecharts.state.entities import Request

QUIET_CONFLICTS = 8  # a lost race is not reported until it repeats this often


class Dispatcher:
    def __init__(
        self, context: Context, tasks: asyncio.TaskGroup, room: Callable[[], Awaitable[None]]
    ) -> None:
        self._room = room
        self._context = context
        self._tasks = tasks
        self._closed: dict[str, dict[int, asyncio.Event]] = {}  # by entity, then request
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def follow(self, round: Round) -> None:
        fleet = round.fleet
        for id in round.enqueued:
            entity = fleet.entity(id)
            open = {each.seq: each for each in entity.requests.values()} if entity else {}
            started = self._closed.pop(id, {})
            for seq in started.keys() - open.keys():
                started.pop(seq).set()
            for seq, request in open.items() if fleet.can_decide else ():
                if seq not in started and not request.withheld and fleet.manages(request.effect.duty):
                    started[seq] = asyncio.Event()
                    self._tasks.create_task(self._pursue(id, request, started[seq]))
            if started:
                self._closed[id] = started

    async def _pursue(self, entity: str, request: Request, closed: asyncio.Event) -> None:
        """An attempt under way is never cut short: what it did must become known."""
        memory = Memory(entity, request.seq)
        turn = self._turns.setdefault((entity, request.effect.key), asyncio.Lock())
        while True:
            await self._room()
            async with turn:
                if closed.is_set():
                    return
                wait: float | None = 1  # a launch outlives a pause, and waits for its end
                if self._context.cluster.fleet.manages(request.effect.duty):
                    wait = await self._attempt(entity, request, memory)
                if wait is None:
                    return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(closed.wait(), wait)

    async def _attempt(self, entity: str, request: Request, memory: Memory) -> float | None:
        """Gives the pause before the next attempt, if there is to be one."""
        effect, report = request.effect, self._context.report
        about: dict[str, Any] = {"entity": entity, "cause": request.seq, "key": effect.key}
        memory.attempts += 1
        try:
            done = await handlers()[type(effect)](self._context, effect, memory)
            report(EffectSucceeded(**about, attempts=memory.attempts, note=done.note, plan=done.plan))
        except Declined as reason:
            report(EffectDeclined(**about, reason=str(reason)))
        except Exception as error:
            is_conflict = isinstance(error, ApiError) and error.status == 409
            is_routine = is_conflict or (isinstance(error, NotYet) and error.is_routine)
            if is_routine and memory.attempts < QUIET_CONFLICTS:
                return backoff(memory.attempts, 0.02, 1)
            code, message = _explain(error)
            final = isinstance(error, Refused)
            report(EffectFailed(**about, code=code, message=message, attempts=memory.attempts, final=final))
            metrics.EFFECT_ERRORS.labels(effect.stored_name(), code).inc()
            if not final:
                return backoff(memory.attempts, 0.25, error.within if isinstance(error, NotYet) else 30)
        return None


def _explain(error: Exception) -> tuple[str, str]:
    match error:
        case AwsError() | SecretError() | NotYet() | Refused():
            return error.code, str(error)
        case ApiError():
            return f"Http{error.status}", str(error)
        case UserError():
            return type(error).__name__, str(error)
    return "InternalError", isolation.report_fault("a handler", error)
