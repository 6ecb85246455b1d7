"""Whether a log that shows no rollout under way is up to date. The daemon may not have seen a request yet."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from engine.apis.kinds import CAPI_SETS, SETS
from engine.cli.source import Source
from engine.cli.terminal import warn
from engine.clients.kube import ApiError, Kube, connect
from engine.cluster.discovery import identify, served_version
from engine.errors import UserError
from statecharts.charts.rollout import ROLLOUT
from statecharts.charts.rollout_steps import Rollout
from statecharts.model.views import SetView
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet

ASKING_SECONDS = 1  # between two questions to the cluster
LONGEST_ANSWER = 10
WATCH_LAG = 5  # seconds in which a running daemon has seen a change, where the cluster cannot be asked


class Confirmation:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._began = time.monotonic()
        self._ask_from = self._began
        self._has_warned = False
        self._why_not_asked = ""

    def is_up_to_date(self, fleet: Fleet, sets: list[MachineSet]) -> bool:
        if fleet.is_dump:
            return True
        if time.monotonic() < self._ask_from or not _has_decided(fleet, sets):
            return False
        if not self._why_not_asked:
            try:
                return self._agrees_with_cluster(fleet, sets)
            except (ApiError, UserError, TimeoutError) as error:
                self._why_not_asked = str(error) or "the API server did not answer"
        if not (fleet.running and fleet.can_decide):
            why = "no daemon keeps the log up to date, and the cluster cannot be asked"
            raise UserError(f"Cannot tell whether a rollout has been asked for: {why}: {self._why_not_asked}")
        return time.monotonic() >= self._began + WATCH_LAG

    def _agrees_with_cluster(self, fleet: Fleet, sets: list[MachineSet]) -> bool:
        logged = [machine_set.view for machine_set in sets]
        asking = asyncio.wait_for(_read(self._source, fleet, logged), LONGEST_ANSWER)
        with ThreadPoolExecutor(1) as thread:  # this thread's event loop is following the log
            current = thread.submit(asyncio.run, asking).result()
        self._ask_from = time.monotonic() + ASKING_SECONDS
        behind = [view.name for view in logged if not _is_same(view, current.get(view.uid))]
        if behind and not self._has_warned and time.monotonic() >= self._began + WATCH_LAG:
            self._has_warned = True
            warn(f"Waiting for the daemon to see the latest change to MachineSet {behind[0]}")
        return not behind


def _has_decided(fleet: Fleet, sets: list[MachineSet]) -> bool:
    """A daemon that is starting records facts, and decides about them later."""
    return not any(ROLLOUT.settle(entity.rollout_state, Rollout.of(fleet, entity)) for entity in sets)


def _is_same(logged: SetView, now: SetView | None) -> bool:
    def asked(view: SetView) -> object:
        given = view.rollout
        switches = given.is_auto, given.is_paused, given.is_aborted, bool(given.invalid)
        notes = given.drain is None, given.failure is None
        return view.uid, view.generation, given.request, given.max_age, switches, notes

    return now is not None and asked(logged) == asked(now)


async def confirm_same_cluster(kube: Kube, fleet: Fleet) -> None:
    if fleet.run.cluster_uid not in ("", (await identify(kube))[1]):
        raise UserError("the kubeconfig leads to another cluster than the log's")


async def _read(source: Source, fleet: Fleet, logged: list[SetView]) -> dict[str, SetView]:
    """The sets as they are now, by UID."""
    found = {}
    async with await connect(source.kubeconfig) as kube:
        await confirm_same_cluster(kube, fleet)
        for kind in {SETS if view.api == "MachineAPI" else CAPI_SETS for view in logged}:
            path = kind.path(source.namespaces, "", await served_version(kube, kind))
            for raw in await kube.list_all(path):
                found[raw["metadata"]["uid"]] = kind.view(raw)
    return found
