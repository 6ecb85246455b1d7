"""The Lease that a managing run must hold, and the stock controllers' Leases that it must respect.

A renewal allows writes for `SAFE_FOR` seconds from when it began. Another process takes the Lease only once
it has itself seen no renewal for the whole duration, so no two hosts' clocks are ever compared.
"""

import contextlib
import time
from datetime import datetime, timedelta
from functools import partial

from engine import clock
from engine.apis.kind import Namespaces
from engine.apis.kinds import CAPI_MACHINES
from engine.clients.kube import ApiError, Kube, Raw
from engine.cluster.discovery import served_version
from engine.errors import UserError

NAME = "machinelog-leader"
DURATION = 15
SAFE_FOR = 10  # after a renewal; the rest of the duration is for writes already on their way
RENEW_SECONDS = 2
STOCK_LEASES = {
    "machines": (
        "cluster-api-provider-aws-leader",
        "cluster-api-provider-machineset-leader",
        "cluster-api-provider-nodelink-leader",
        "controller-leader-election-capi",
        "controller-leader-elect-capa",
    ),
    "health": ("cluster-api-provider-healthcheck-leader",),
}


def stock_duty(name: str, is_in_capi_namespace: bool) -> str:
    """The duty that the holder of this Lease performs. The sync operator's names vary by release."""
    duty = next((duty for duty, names in STOCK_LEASES.items() if name in names), "")
    return duty or ("sync" if is_in_capi_namespace and name.endswith("-leader") and name != NAME else "")


class NotLeader(UserError):
    pass


class Lease:
    def __init__(self, kube: Kube, namespaces: Namespaces, identity: str, duties: tuple[str, ...]) -> None:
        # Waiting out an overloaded API server would cost us the Lease.
        self._request = partial(kube.request, timeout=5, is_urgent=True)
        self._kube, self._identity, self._duties = kube, identity, duties
        self._namespaces = namespaces
        self._path = leases_in(namespaces.machine_api)
        self._safe_until = 0.0
        self._safe_until_on_host = 0.0  # since the monotonic clock stops in a suspend
        self._last_change: tuple[str, float] = ("", 0)  # by our clock, since the holder's may differ
        self._is_ours = False
        self.holder = ""
        self.conflicts: dict[str, str] = {}  # by duty: why it is refused

    def check(self) -> None:
        """Comes before every write to Kubernetes or AWS."""
        if time.monotonic() >= self._safe_until or time.time() >= self._safe_until_on_host:
            raise NotLeader(f"Holding back until the Lease {NAME} is renewed")

    async def survey(self) -> Raw | None:
        """Notes the stock controllers that are running, and gives our Lease."""
        own, capi = self._namespaces
        leases = (await self._request("GET", self._path))["items"]
        if capi != own and {"machines", "sync"}.intersection(self._duties):
            try:
                leases = leases + (await self._request("GET", leases_in(capi)))["items"]
            except ApiError as error:
                if error.status != 403 or await self._may_list_capi_machines():
                    raise
        before, self.conflicts = self.conflicts, {}
        ours = None
        for lease in leases:
            namespace, name = lease["metadata"]["namespace"], lease["metadata"]["name"]
            duty = stock_duty(name, namespace == capi)
            if duty in self._duties and is_held(lease.get("spec", {})):
                why = f"a stock controller holds the Lease {namespace}/{name}"
                self.conflicts[duty] = f"The duty {duty} is refused: {why}"
            if (namespace, name) == (own, NAME):
                ours = lease
        if self.conflicts.keys() - before.keys():
            self._safe_until = 0
        return ours

    async def _may_list_capi_machines(self) -> bool:
        """If not, we cannot act there either, and its Leases are nothing to us."""
        try:
            path = CAPI_MACHINES.path(self._namespaces, "", await served_version(self._kube, CAPI_MACHINES))
            await self._request("GET", path, query={"limit": "1"})
        except ApiError as error:
            return error.status not in (403, 404)
        return True

    async def renew(self) -> bool:
        """Takes or keeps the Lease. False means that another holds it."""
        started, started_on_host = time.monotonic(), time.time()
        refused = set(self.conflicts)
        lease = await self.survey() or {"metadata": {"name": NAME}}
        spec, version = lease.get("spec", {}), lease["metadata"].get("resourceVersion", "")
        if version != self._last_change[0]:
            self._last_change = version, time.monotonic()
        self.holder = spec.get("holderIdentity") or ""
        is_fresh = time.monotonic() < self._last_change[1] + (spec.get("leaseDurationSeconds") or DURATION)
        if self.holder not in ("", self._identity) and is_fresh:
            self._safe_until, self._is_ours = 0, False
            return False
        now = clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if self.holder != self._identity:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self._identity, "leaseDurationSeconds": DURATION, "renewTime": now}
        method, path = ("PUT", f"{self._path}/{NAME}") if version else ("POST", self._path)
        await self._request(method, path, lease | {"spec": spec})
        self._is_ours = True
        if self.conflicts.keys() <= refused:  # else the run must first give up a duty
            self._safe_until, self._safe_until_on_host = started + SAFE_FOR, started_on_host + SAFE_FOR
        return True

    async def release(self) -> None:
        """Lets a standby take over at once. If that fails, the Lease runs out."""
        self._safe_until = 0
        with contextlib.suppress(ApiError, UserError):
            lease = await self.survey() if self._is_ours else None
            if lease and lease["spec"].get("holderIdentity") == self._identity:
                lease["spec"]["holderIdentity"] = ""
                await self._request("PUT", f"{self._path}/{NAME}", lease, timeout=2)


def leases_in(namespace: str) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"


def is_held(spec: Raw) -> bool:
    if not spec.get("holderIdentity") or not (renewed := spec.get("renewTime") or spec.get("acquireTime")):
        return False
    lasts = timedelta(seconds=spec.get("leaseDurationSeconds") or 0)
    return clock.now() - lasts < datetime.fromisoformat(renewed)
