"""`machinelog rollout start`, `pause`, `resume` and `abort`. Each only annotates the set."""

import asyncio
import contextlib
import shlex
from collections.abc import Callable
from datetime import timedelta

from engine import clock
from engine.apis.kind import Kind, Namespaces
from engine.apis.kinds import CAPI_SETS, SETS
from engine.cli.rollout.choosing import bare, no_such_set
from engine.cli.source import Cluster
from engine.cli.terminal import say, warn
from engine.clients.kube import ApiError, Kube, Raw, connect
from engine.cluster.discovery import served_version
from engine.cluster.timekeeper import set_clock
from engine.daemon.lease import NAME as LEASE
from engine.daemon.lease import is_held
from engine.errors import UserError
from statecharts.model import names
from statecharts.model.pairing import ClusterApiContext, paired
from statecharts.model.rollouts import RolloutDrain
from statecharts.model.views import SetView
from statecharts.policies.rollouts.other_sets import shortfalls
from statecharts.policies.rollouts.requests import refusal

Changes = dict[str, str | None]
WITHOUT_STOPS: Changes = {
    names.ROLLOUT_PAUSED_ANNOTATION: None,
    names.ROLLOUT_ABORTED_ANNOTATION: None,
    names.ABORT_DONE_ANNOTATION: None,
}
WITHOUT_FAILURE: Changes = {names.ROLLOUT_FAILURE_ANNOTATION: None, names.ROLLOUT_AWAITED_ANNOTATION: None}
MANAGED_SERVICE_WEBHOOK = ".managed.openshift.io"
MOST_CONFLICTS = 5


def start(cluster: Cluster, name: str, replaces_all: bool) -> None:
    def changes(view: SetView) -> Changes:
        if why := refusal(view) or view.flaw:
            raise UserError(f"MachineSet {view.name} gets no rollout: {why}")
        # Creation times are whole seconds, and a Machine of this very second is an old one too.
        time = f"{clock.now() + timedelta(seconds=1):%Y-%m-%dT%H:%M:%SZ}"
        request = f"{time} all" if replaces_all else time
        return WITHOUT_STOPS | WITHOUT_FAILURE | {names.ROLLOUT_START_ANNOTATION: request}

    view = asyncio.run(_annotate(cluster, name, changes, needs_a_daemon=True))
    which = "every Machine" if replaces_all else "the outdated Machines"
    if view.rollout.is_paused or view.rollout.request:
        say(f"This {'ends its pause' if view.rollout.is_paused else 'replaces its earlier request'}.")
    api = "Cluster API " if view.api == "ClusterAPI" else ""
    say(f"The {api}MachineSet {view.name} now asks for a rollout of {which}.")
    if not replaces_all:
        say("If `rollout plan` shows none that is due, nothing is replaced. --all replaces every Machine.")
    say("To follow it:")
    say(f"machinelog rollout status {shlex.quote(view.name)} --watch")


def pause(cluster: Cluster, name: str) -> None:
    view = asyncio.run(_annotate(cluster, name, lambda _: {names.ROLLOUT_PAUSED_ANNOTATION: "true"}))
    say(f"Rollouts of MachineSet {view.name} are paused. A Machine that is being drained still goes.")


def resume(cluster: Cluster, name: str) -> None:
    def changes(view: SetView) -> Changes:
        if _is_stopped(view):
            return WITHOUT_STOPS
        found: Changes = {names.ROLLOUT_FAILURE_ANNOTATION: None}
        return found | {names.ROLLOUT_DRAIN_ANNOTATION: None} if _waived(view) else found

    view = asyncio.run(_annotate(cluster, name, changes, needs_a_daemon=True))
    drain = view.rollout.drain
    if waived := _waived(view):
        say(f"It no longer waits for those pods: {shortfalls(waived)}.")
    elif drain and drain.ended:
        say(f"It still waits for pods: {shortfalls(drain)}.")
        say("Resume it once more to go on without them.")
    if view.rollout.failure and _is_stopped(view):
        say(f"It is still stalled. {view.rollout.failure.cause} Resume it once more to go on all the same.")
    elif view.rollout.failure:
        say(f"It had stalled, and now goes on all the same. {view.rollout.failure.cause}")
    if view.rollout.invalid:
        say(f"MachineSet {view.name} gets no rollout until this is corrected: {view.rollout.invalid}")
    elif view.rollout.is_auto or view.rollout.request:
        say(f"The rollout of MachineSet {view.name} may go on. `rollout status` shows whether it does.")
    elif not drain:
        say(f"MachineSet {view.name} has no rollout to go on with. `rollout start` asks for one.")


def _is_stopped(view: SetView) -> bool:
    """Whoever only ends a pause or an abort has not said that pods may go down."""
    return view.rollout.is_paused or view.rollout.is_aborted


def _waived(view: SetView) -> RolloutDrain | None:
    drain = view.rollout.drain
    return drain if drain and drain.ended and not _is_stopped(view) else None


def abort(cluster: Cluster, name: str) -> None:
    def changes(view: SetView) -> Changes:
        found = WITHOUT_STOPS | WITHOUT_FAILURE | {names.ROLLOUT_START_ANNOTATION: None}
        found |= {names.ROLLOUT_ABORTED_ANNOTATION: "true", names.ABORT_DONE_ANNOTATION: "true"}
        if view.rollout.request:  # so that it stays ended if GitOps applies it again
            found[names.ROLLOUT_DONE_ANNOTATION] = view.rollout.request
        return found

    view = asyncio.run(_annotate(cluster, name, changes, needs_a_daemon=True))
    if view.rollout.is_auto or view.rollout.request:
        say(f"The rollout of MachineSet {view.name} is aborted. Machines that it has replaced stay replaced.")
    else:
        say(f"MachineSet {view.name} had no rollout to abort.")
    if view.rollout.is_auto:
        say("No automatic rollout begins until you resume or start one.")


async def _annotate(
    cluster: Cluster, name: str, changes: Callable[[SetView], Changes], needs_a_daemon: bool = False
) -> SetView:
    """Gives the set as it was."""
    namespaces, kube = cluster.namespaces, await connect(cluster.kubeconfig)
    kube.before_write = lambda: None
    kube.introduce_as("machinelog-rollout-command")  # a person's doing, unlike the daemon's writes
    try:
        for attempt in range(1, MOST_CONFLICTS + 1):
            view, kind, raw = await _find(kube, namespaces, bare(name))
            await set_clock(kube)
            try:
                path = kind.path(namespaces, view.name, kind.version_of(raw))
                await kube.patch(path, raw, {"metadata": {"annotations": changes(view)}})
                break
            except ApiError as error:
                if error.status != 409 or attempt == MOST_CONFLICTS:
                    raise
        if needs_a_daemon:
            await _warn_without_a_daemon(kube, namespaces)
        return view
    except ApiError as error:
        if MANAGED_SERVICE_WEBHOOK in str(error):
            who = "On ROSA and OpenShift Dedicated only a service account may change a MachineSet"
            raise UserError(f"{who}: {error}") from None
        raise UserError(kube.explain(error)) from None
    finally:
        await kube.close()


async def _find(kube: Kube, namespaces: Namespaces, name: str) -> tuple[SetView, Kind, Raw]:
    """The authoritative object. The other API may be missing or forbidden, unless it has the authority."""
    found: dict[Kind, Raw] = {}
    known: list[str] = []
    errors: list[ApiError] = []
    for kind in (SETS, CAPI_SETS):
        try:
            for raw in await kube.list_all(kind.path(namespaces, "", await served_version(kube, kind))):
                known.append(raw["metadata"]["name"])
                if known[-1] == name:
                    found[kind] = raw
        except ApiError as error:
            if error.status != 404:
                errors.append(error)
    mapi, capi = (kind.view(found[kind]) if kind in found else None for kind in (SETS, CAPI_SETS))
    if errors and not (mapi and "ClusterAPI" not in (mapi.authority, mapi.wanted_authority)):
        raise errors[0]
    if not found:
        raise no_such_set(name, known, f"the cluster at {kube.address}")
    view: SetView = paired(mapi, capi, None, ClusterApiContext())
    kind = SETS if view.api == "MachineAPI" else CAPI_SETS
    return view, kind, found[kind]


async def _warn_without_a_daemon(kube: Kube, namespaces: Namespaces) -> None:
    with contextlib.suppress(ApiError):
        path = f"/apis/coordination.k8s.io/v1/namespaces/{namespaces.machine_api}/leases/{LEASE}"
        if not is_held(((await kube.get(path)) or {}).get("spec", {})):
            warn("warning: no daemon manages this cluster. It waits for `machinelog run --manage rollouts`.")
