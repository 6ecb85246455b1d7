"""Runs a handler for each stored request until it ends or is voided, and reports the outcome."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

from engine import isolation, metrics
from engine.clients.aws import AwsError
from engine.clients.kube import ApiError
from engine.clients.secrets import SecretError
from engine.effects.context import Context, Declined, Done, Memory, NotYet, Refused, StepEnded, handlers
from engine.errors import UserError
from engine.waiting import backoff, wait_at_most
from statecharts.model.effects import Effect, Launch, LaunchStep
from statecharts.model.records import EffectDeclined, EffectFailed, EffectSucceeded, LaunchAttempted
from statecharts.reconcile.round import Round
from statecharts.state.entities import Entity, Request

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
        """Stops at the requests that have closed, and starts on those that are new."""
        fleet = round.fleet
        for id in round.enqueued:
            entity = fleet.entity(id)
            open = {request.seq: request for request in entity.requests.values()} if entity else {}
            started = self._closed.pop(id, {})
            for seq in started.keys() - open.keys():
                started.pop(seq).set()
            for seq, request in open.items():
                is_due = fleet.can_decide and not request.withheld and fleet.manages(request.effect.duty)
                if entity and is_due and seq not in started and type(request.effect) is not Launch:
                    started[seq] = asyncio.Event()
                    reported_as = _reported_as(entity, request)
                    self._tasks.create_task(self._pursue(id, request.effect, reported_as, started[seq]))
            if started:
                self._closed[id] = started

    async def _pursue(self, entity: str, effect: Effect, request: Request, closed: asyncio.Event) -> None:
        """An attempt under way is never cut short: what it did must become known."""
        memory = Memory(entity, request.seq, host=effect.host if isinstance(effect, LaunchStep) else None)
        turn = self._turns.setdefault((entity, effect.key), asyncio.Lock())
        while True:
            await self._room()
            async with turn:
                if closed.is_set():
                    return
                wait: float | None = 1  # a launch outlives a pause, and waits for its end
                if self._context.cluster.fleet.manages(effect.duty):
                    wait = await self._attempt(effect, request, memory)
                if wait is None:
                    return
            await wait_at_most(wait, closed)

    async def _attempt(self, effect: Effect, request: Request, memory: Memory) -> float | None:
        """Gives the pause before the next attempt, if there is to be one."""
        report = self._context.report
        about: dict[str, Any] = {"entity": memory.entity, "cause": request.seq}
        key = request.effect.key
        memory.attempts += 1
        attempts = memory.attempts + (effect.attempt - 1 if isinstance(effect, LaunchStep) else 0)

        def report_error(error: Exception) -> None:
            code, message = _explain(error)
            final = isinstance(error, Refused)
            report(EffectFailed(**about, key=key, code=code, message=message, attempts=attempts, final=final))
            metrics.EFFECT_ERRORS.labels(request.effect.stored_name(), code).inc()

        try:
            done = await handlers()[type(effect)](replace(self._context, memory=memory), effect) or Done()
            report(EffectSucceeded(**about, key=key, attempts=attempts, note=done.note, plan=done.plan))
        except Declined as reason:
            report(EffectDeclined(**about, key=key, reason=str(reason)))
        except Refused as error:
            report_error(error)
        except StepEnded as end:
            assert isinstance(effect, LaunchStep)
            if end.shown and not _is_routine(end.shown):
                report_error(end.shown)
            plan = end.plan or effect.plan
            report(
                LaunchAttempted(**about, outcome=end.outcome, plan=plan, host=memory.host, error=end.error)
            )
        except Exception as error:
            if _is_routine(error) and memory.attempts < QUIET_CONFLICTS:
                return backoff(memory.attempts, 0.02, 1)
            report_error(error)
            return backoff(attempts, 0.25, error.within if isinstance(error, NotYet) else 30)
        return None


def _reported_as(entity: Entity, request: Request) -> Request:
    """What comes of a launch's step is logged as having come of the launch."""
    return entity.requests[Launch.stored_name()] if isinstance(request.effect, LaunchStep) else request


def _is_routine(error: Exception) -> bool:
    is_conflict = isinstance(error, ApiError) and error.status == 409
    return is_conflict or (isinstance(error, NotYet) and error.is_routine)


def _explain(error: Exception) -> tuple[str, str]:
    match error:
        case AwsError() | SecretError() | NotYet() | Refused():
            return error.code, str(error)
        case ApiError():
            return f"Http{error.status}", str(error)
        case UserError():
            return type(error).__name__, str(error)
    return "InternalError", isolation.report_fault("a handler", error)
