"""Registers an instance with its load balancers, and takes its IP out of them before it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from engine.clients.aws import AwsError
from engine.clients.kube import Raw
from engine.effects.context import Context, handles
from statecharts.model.aws import Access, LoadBalancer
from statecharts.model.effects import JoinLoadBalancers

ALREADY_GONE = ("InvalidTarget", "TargetGroupNotFound", "LoadBalancerNotFound")


@handles(JoinLoadBalancers)
async def join_load_balancers(context: Context, effect: JoinLoadBalancers) -> None:
    call, access = context.aws.call, effect.access
    for balancer in effect.load_balancers:
        if balancer.type == "classic":
            params = {"LoadBalancerName": balancer.name, "Instances": [{"InstanceId": effect.instance}]}
            await call(access, "elb", "register_instances_with_load_balancer", **params)
            continue
        for group in await _target_groups(context, access, balancer):
            arn = group["TargetGroupArn"]
            target = effect.ip if group["TargetType"] == "ip" else effect.instance
            health = await call(access, "elbv2", "describe_target_health", TargetGroupArn=arn)
            if target not in (entry["Target"]["Id"] for entry in health["TargetHealthDescriptions"]):
                await call(access, "elbv2", "register_targets", TargetGroupArn=arn, Targets=[{"Id": target}])


async def leave_load_balancers(
    context: Context, access: Access, balancers: tuple[LoadBalancer, ...], ip: str
) -> None:
    """AWS drops a target that is named by instance on its own. An IP would stay, and may be reused."""
    deregister = partial(context.aws.call, access, "elbv2", "deregister_targets")
    for balancer in balancers:
        groups = []
        if ip and balancer.type == "network":
            with _unless_gone():
                groups = await _target_groups(context, access, balancer)
        for arn in [group["TargetGroupArn"] for group in groups if group["TargetType"] == "ip"]:
            with _unless_gone():
                await deregister(TargetGroupArn=arn, Targets=[{"Id": ip}])


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except AwsError as error:
        if error.code not in ALREADY_GONE:
            raise


async def _target_groups(context: Context, access: Access, balancer: LoadBalancer) -> list[Raw]:
    call = partial(context.aws.call, access, "elbv2")

    async def fetch() -> list[Raw]:
        found = await call("describe_load_balancers", Names=[balancer.name])
        arn = found["LoadBalancers"][0]["LoadBalancerArn"]
        groups = await call("describe_target_groups", LoadBalancerArn=arn, PageSize=400)
        return list(groups["TargetGroups"])

    return await context.descriptions.get((access, balancer), fetch)
