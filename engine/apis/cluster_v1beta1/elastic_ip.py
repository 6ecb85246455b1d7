"""An AWSMachine's `elasticIpPool`."""

from collections.abc import Iterator

from engine.apis.meta import Wire
from statecharts.model.aws import ElasticIp

AMAZON_POOL = "amazon-pool"


class ElasticIpPool(Wire, frozen=True):
    public_ipv4_pool: str = ""
    public_ipv4_pool_fallback_order: str = ""


def neutral_address(given: ElasticIpPool | None, public_ip: bool | None) -> ElasticIp | None:
    if given is None or not public_ip:
        return None
    return ElasticIp(given.public_ipv4_pool, falls_back=given.public_ipv4_pool_fallback_order == AMAZON_POOL)


def refusals(given: ElasticIpPool | None, public_ip: bool | None) -> Iterator[str]:
    if given is None or given == ElasticIpPool():
        return
    if not public_ip:
        yield "elasticIpPool: needs publicIP true"
    if not given.public_ipv4_pool:
        yield "elasticIpPool.publicIpv4Pool: is needed with publicIpv4PoolFallbackOrder"
    if given.public_ipv4_pool_fallback_order not in ("", AMAZON_POOL, "none"):
        yield f"elasticIpPool.publicIpv4PoolFallbackOrder: is not one of {AMAZON_POOL}, none"
