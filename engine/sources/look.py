"""One read-only look at a cluster, for when there is neither a log nor a dump."""

from engine import clock
from engine.clients.kube import ApiError, connect
from engine.errors import UserError
from engine.sources.cluster import Cluster
from engine.sources.identity import identify
from engine.sources.kinds import KINDS
from engine.sources.offline import OfflineLog
from statecharts.records import Fact, Record, Settings, SourceChanged


async def look(kubeconfig: str | None, namespace: str) -> tuple[str, list[Record]]:
    """Gives the API server's address too."""
    kube = await connect(kubeconfig)
    try:
        name, _ = await identify(kube)
        log, facts = OfflineLog(name, clock.now(), Settings()), list[Fact]()
        cluster = Cluster(kube, namespace, log.fleet, facts.append)
        for kind in KINDS:
            try:
                await cluster.relist(kind)
                facts.append(SourceChanged(kind=kind.name, state="complete"))
            except ApiError as error:
                if error.status not in (403, 404):
                    raise
                facts.append(
                    SourceChanged(
                        kind=kind.name, state="unavailable", reason=str(error), lacking=error.status == 404
                    )
                )
        log.add(facts, clock.now())
        return kube.address, log.records
    except ApiError as error:
        raise UserError(kube.explain(error)) from None
    finally:
        await kube.close()
