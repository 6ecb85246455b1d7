"""Gives a launch its dedicated host, and releases a host that we allocated once its Machine is done with it.

A host costs money by the hour. So its client token goes on the Machine before AllocateHosts is sent, and
comes off only when EC2 has certainly allocated nothing, or has released the host. Only a host that EC2
lists under that token is ever released.
"""

import time

from msgspec.structs import replace

from engine.clients.aws import AwsError
from engine.clients.kube import Raw
from engine.effects.context import Context, Declined, Done, NotYet, handles
from engine.effects.preconditions import confirm_instances_ended, locked_machine, our_machine, ownership_check
from engine.effects.writes import annotate
from statecharts.model.aws import Access, AwsSpec, HostAllocation
from statecharts.model.ec2 import InstanceView, first_token
from statecharts.model.effects import ReleaseHost, SendLaunch
from statecharts.model.names import CLUSTER_TAG_PREFIX, HOST_ANNOTATION, TOKEN_PREFIX
from statecharts.model.records import EPOCH
from statecharts.model.views import MachineView, Ref
from statecharts.policies.tags import host_tags
from statecharts.state.instances import CONSISTENCY_WINDOW

LOOKUP_SECONDS = 10


async def host_for(context: Context, effect: SendLaunch, view: MachineView) -> str:
    """The id of the host to launch on, if any. `view` has the spec that the plan was made from."""
    spec = view.aws
    assert spec is not None
    if spec.allocates_host:
        return await _allocated(context, effect, view, spec)
    if spec.host_id and not effect.is_repeat:  # else it was tagged before that attempt
        shared = [{"Key": CLUSTER_TAG_PREFIX + view.cluster, "Value": "shared"}]
        await context.aws.call(effect.access, "ec2", "create_tags", Resources=[spec.host_id], Tags=shared)
    return spec.host_id


async def _allocated(context: Context, effect: SendLaunch, view: MachineView, spec: AwsSpec) -> str:
    memory = context.memory
    known = memory.host or view.host
    # A token is never used again once it has come off, since EC2 would answer with the released host.
    token = f"{view.token}.{time.time_ns() // 10**6:x}"
    allocation = known or HostAllocation(token, effect.access.region, effect.plan.spec_hash)
    # Asked even for a new token, so that nothing is allocated with credentials that could not find it.
    host = await _find(context, effect.access, allocation)
    if not (host or allocation.id):
        await _record(context, effect.machine, allocation)
        memory.host = allocation
        tags = host_tags(view, context.cluster.infrastructure)
        tag_list = [{"Key": key, "Value": value} for key, value in tags.items()]
        request = {
            "ClientToken": allocation.token,
            "InstanceType": effect.plan.instance_type or spec.instance_type,
            "AvailabilityZone": effect.plan.host_zone,
            "Quantity": 1,
            "AutoPlacement": "off",
            "TagSpecifications": [{"ResourceType": "dedicated-host", "Tags": tag_list}],
        }
        try:
            answer = await context.aws.call(effect.access, "ec2", "allocate_hosts", **request)
        except AwsError as error:
            # This refusal says nothing about an earlier attempt, which may still be on its way.
            if not (known or error.may_have_acted):
                memory.host = None
                await _record(context, effect.machine, None)
            raise
        allocation = memory.host = replace(allocation, id=answer["HostIds"][0])
        host = await _find(context, effect.access, allocation)
    allocation = memory.host = replace(allocation, id=host["HostId"]) if host else allocation
    if allocation != view.host:
        await _record(context, effect.machine, allocation)
    if host and host["State"] in ("pending", "configuring"):
        raise NotYet("HostPending", f"Dedicated host {allocation.id} is {host['State']}", LOOKUP_SECONDS)
    return allocation.id


@handles(ReleaseHost)
async def release_host(context: Context, effect: ReleaseHost) -> Done:
    view = (await our_machine(context, effect.machine)).view
    if (allocation := view.host) is None or allocation.token != effect.token:
        raise Declined("the Machine no longer names that dedicated host")
    access = replace(effect.access, region=allocation.region)
    await confirm_instances_ended(context, access, view, effect.instance)
    host, note = await _find(context, access, allocation), ""
    if host is None:
        is_early = context.memory.is_refusal_new(CONSISTENCY_WINDOW.total_seconds())
        if is_early and _is_own_token(view, allocation.token):
            message = "A dedicated host may have been allocated, so EC2 is searched for five minutes"
            raise NotYet("HostInDoubt", message, LOOKUP_SECONDS)
    elif not await _was_allocated_for(context, view, host):
        note = f"Left dedicated host {host['HostId']} alone: machinelog did not allocate it for this Machine"
    elif not host["State"].startswith("released"):
        await _release(context, access, host["HostId"])
        note = f"Released dedicated host {host['HostId']}"
    await _record(context, effect.machine, None)
    return Done(note)


async def _release(context: Context, access: Access, id: str) -> None:
    """EC2 itself refuses while an instance runs on the host, or within a Mac host's first day."""
    answer = await context.aws.call(access, "ec2", "release_hosts", HostIds=[id])
    if id not in answer.get("Successful", ()):
        errors = (failure.get("Error", {}) for failure in answer.get("Unsuccessful", ()))
        why = "; ".join(f"{error.get('Code')}: {error.get('Message')}" for error in errors)
        raise NotYet("HostNotReleased", f"Cannot release dedicated host {id}: {why or 'EC2 gave no reason'}")


async def _find(context: Context, access: Access, allocation: HostAllocation) -> Raw | None:
    only = [{"Name": "client-token", "Values": [allocation.token]}]
    found = await context.aws.paged(access, "describe_hosts", "Hosts", Filter=only)
    return next((host for host in found if host.get("ClientToken") == allocation.token), None)


def _is_own_token(view: MachineView, token: str) -> bool:
    return any(obj and obj.token == first_token(token) for obj in (view, view.mirror))


async def _was_allocated_for(context: Context, view: MachineView, host: Raw) -> bool:
    """The annotation travels with a copied manifest. So a host is held to the same rule as an instance."""
    token = host["ClientToken"]
    tags = {tag["Key"]: tag.get("Value", "") for tag in host.get("Tags", [])}
    as_instance = InstanceView(host["HostId"], "running", EPOCH, token=token, tags=tags)
    return token.startswith(TOKEN_PREFIX) and (await ownership_check(context))(as_instance, view)


async def _record(context: Context, machine: Ref, allocation: HostAllocation | None) -> None:
    async with locked_machine(context, machine) as found:
        await annotate(context, found, {HOST_ANNOTATION: allocation})
