"""Learns the size of an instance type, which the autoscaler needs to scale a set from zero."""

from functools import partial

from engine.clients.aws import AwsError
from engine.cluster.ec2_views import instance_type_view
from engine.effects.context import Context, Refused, handles
from statecharts.model.effects import DescribeInstanceType
from statecharts.model.records import InstanceTypeSeen


@handles(DescribeInstanceType)
async def describe_instance_type(context: Context, effect: DescribeInstanceType) -> None:
    ask = partial(context.aws.paged, effect.access, "describe_instance_types", "InstanceTypes")
    try:
        found = await context.descriptions.get(effect, lambda: ask(InstanceTypes=[effect.name]))
    except AwsError as error:
        if error.is_terminal:
            raise Refused(error.code, str(error)) from None
        raise
    if not found:
        raise Refused("InvalidInstanceType", f"instanceType: EC2 does not know {effect.name}")
    view = instance_type_view(found[0])
    context.report(InstanceTypeSeen(entity=view.name, view=view))
