from statecharts.model.effects import TagInstance
from tests.engine.effects.cluster import ACCESS


async def test_tags_are_added_and_corrected_and_the_log_is_told(cluster):
    instance = cluster.add_instance("a")
    instance.tags |= {"team": "db", "theirs": "kept"}
    wanted = instance.tags | {"team": "web", "cost": "42"}
    await cluster.handler.done(TagInstance(instance.id, ACCESS, {"team": "web", "cost": "42"}))
    assert instance.tags == wanted == cluster.handler.facts[-1].view.tags
