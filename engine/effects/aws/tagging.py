"""Adds or corrects an instance's tags. None is ever removed."""

from engine.effects.context import Context, handles
from statecharts.model.effects import TagInstance


@handles(TagInstance)
async def tag_instance(context: Context, effect: TagInstance) -> None:
    tags = [{"Key": key, "Value": value} for key, value in effect.tags.items()]
    await context.aws.call(effect.access, "ec2", "create_tags", Resources=[effect.instance], Tags=tags)
    await context.lookups.with_id(effect.access, effect.instance)
