"""Gives an instance its Elastic IP address, and releases that address once the instance has ended.

An address is found by the tags that the stock controller uses, so either can release what the other
allocated. AllocateAddress takes no client token, and a second call would allocate a second address. So the
Machine is annotated before that call, and the annotation comes off only when EC2 has certainly allocated
nothing, or has released the address. While it is on, EC2 must list no address for five minutes before another
is allocated, or the Machine may go.
"""

from engine.clients.aws import AwsError
from engine.clients.kube import Raw
from engine.cluster.pairs import Pair
from engine.effects.context import Context, Declined, Done, NotYet, handles
from engine.effects.preconditions import locked_machine, our_machine, ownership_check
from engine.effects.writes import annotate
from statecharts.model.aws import Access, ElasticIp
from statecharts.model.effects import AssociateAddress
from statecharts.model.names import ADDRESS_ANNOTATION
from statecharts.model.views import MachineView, Ref
from statecharts.policies.tags import address_identity, instance_tags
from statecharts.state.instances import CONSISTENCY_WINDOW

LOOKUP_SECONDS = 10


@handles(AssociateAddress)
async def associate_address(context: Context, effect: AssociateAddress) -> Done:
    found = await our_machine(context, effect.machine)
    view, access = found.view, effect.access
    if view.deleted or view.aws is None or (wanted := view.aws.elastic_ip) is None:
        raise Declined("the Machine is being deleted, or asks for no Elastic IP address")
    addresses = await _addresses(context, access, view, effect.instance)
    if any(address.get("InstanceId") == effect.instance for address in addresses):
        return Done()
    instance = await context.lookups.with_id(access, effect.instance)
    belongs = await ownership_check(context)
    if instance is None or instance.state != "running" or not belongs(instance, view):
        raise Declined(f"instance {effect.instance} does not run, or is not this Machine's")
    if addresses:
        address = addresses[0]
    else:
        if _annotated_instance(found) == effect.instance:
            _wait_for_searches(context)
        address = await _allocate(context, effect, view, wanted)
    params = {"InstanceId": instance.id, "AllocationId": address["AllocationId"], "AllowReassociation": False}
    await context.aws.call(access, "ec2", "associate_address", **params)
    await context.lookups.with_id(access, instance.id)  # so that the Machine's status shows the address
    return Done(f"Associated Elastic IP address {address['PublicIp']} with instance {instance.id}")


async def release_addresses(context: Context, access: Access, view: MachineView, ended: set[str]) -> None:
    """Of the instances that have `ended`, if the spec asks for an address."""
    if view.aws and view.aws.elastic_ip:
        for instance in sorted(ended):
            await _release(context, access, view, instance)


async def settle_addresses(
    context: Context, access: Access, found: Pair[MachineView], ended: set[str]
) -> None:
    """Releases them, and waits for one that may have been allocated but that EC2 does not list yet."""
    view, annotated = found.view, _annotated_instance(found)
    if annotated in ended:
        if not await _release(context, access, view, annotated):
            _wait_for_searches(context)
        await _annotate(context, Ref(view.name, view.uid), None)
    await release_addresses(context, access, view, ended - {annotated})


async def _allocate(context: Context, effect: AssociateAddress, view: MachineView, wanted: ElasticIp) -> Raw:
    tags = instance_tags(view, context.cluster.infrastructure) | address_identity(view, effect.instance)
    tag_list = [{"Key": key, "Value": value} for key, value in tags.items()]
    params: Raw = {"Domain": "vpc", "TagSpecifications": [{"ResourceType": "elastic-ip", "Tags": tag_list}]}
    if wanted.pool and await _has_room(context, effect.access, wanted.pool):
        params["PublicIpv4Pool"] = wanted.pool
    elif wanted.pool and not wanted.falls_back:
        raise NotYet("PoolExhausted", f"elasticIpPool: the pool {wanted.pool} has no free address")
    await _annotate(context, effect.machine, effect.instance)
    context.memory.refused_since = None  # earlier lookups say nothing about this call
    try:
        return await context.aws.call(effect.access, "ec2", "allocate_address", **params)
    except AwsError as error:
        if not error.may_have_acted:
            await _annotate(context, effect.machine, None)
        raise


async def _has_room(context: Context, access: Access, pool: str) -> bool:
    pools = await context.aws.paged(access, "describe_public_ipv4_pools", "PublicIpv4Pools", PoolIds=[pool])
    if not pools:
        raise NotYet("PoolNotFound", f"elasticIpPool: EC2 does not list the pool {pool}")
    return bool(pools[0]["TotalAvailableAddressCount"])


async def _release(context: Context, access: Access, view: MachineView, id: str) -> bool:
    """Whether that instance had any address."""
    addresses = await _addresses(context, access, view, id)
    instance = await context.lookups.with_id(access, id) if addresses else None
    if instance and instance.state != "terminated":  # a copied providerID names another Machine's
        return False
    for address in addresses:
        if association := address.get("AssociationId"):
            if instance is None:
                message = f"Elastic IP address {address['PublicIp']} is still associated with instance {id}"
                raise NotYet("AddressInUse", message, LOOKUP_SECONDS)
            await context.aws.call(access, "ec2", "disassociate_address", AssociationId=association)
        await context.aws.call(access, "ec2", "release_address", AllocationId=address["AllocationId"])
    return bool(addresses)


async def _addresses(context: Context, access: Access, view: MachineView, instance: str) -> list[Raw]:
    """Those allocated for the instance. One that somebody has put to another use is theirs."""
    identity = address_identity(view, instance)
    filters = [{"Name": f"tag:{key}", "Values": [value]} for key, value in identity.items()]
    found = await context.aws.paged(access, "describe_addresses", "Addresses", Filters=filters)
    return [
        address
        for address in found
        if not address.get("AssociationId") or address.get("InstanceId") == instance
    ]


def _wait_for_searches(context: Context) -> None:
    """Raises until EC2 has been searched for long enough."""
    if context.memory.is_refusal_new(CONSISTENCY_WINDOW.total_seconds()):
        message = "An Elastic IP address may have been allocated, so EC2 is searched for five minutes"
        raise NotYet("AddressInDoubt", message, LOOKUP_SECONDS)


def _annotated_instance(found: Pair[MachineView]) -> str:
    return str((found.raw["metadata"].get("annotations") or {}).get(ADDRESS_ANNOTATION, ""))


async def _annotate(context: Context, machine: Ref, instance: str | None) -> None:
    async with locked_machine(context, machine) as found:
        if instance and found.view.deleted:  # its addresses may have been looked for already
            raise Declined("the Machine is being deleted")
        await annotate(context, found, {ADDRESS_ANNOTATION: instance})
