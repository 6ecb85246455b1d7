from engine.clients.aws import AwsError
from engine.sandbox.booting import NO_AFTERBURN
from statecharts.model.effects import InspectBoot
from statecharts.model.views import Ref
from tests.engine.effects.cluster import ACCESS

INSPECT = InspectBoot(Ref("a"), ACCESS, "i-1", "ami-1", "old-user-data", is_late=True)


async def test_only_what_is_known_of_the_console_and_the_user_data_is_reported(cluster):
    cluster.add_secret("old-user-data", '{"ignition": {"version": "2.2.0"}, "passwd": "hunter2"}')
    cluster.ec2.answers["get_console_output"] = {"Output": f"{NO_AFTERBURN}password: hunter2"}
    await cluster.handler.done(INSPECT)
    (fact,) = cluster.handler.facts
    assert (fact.view.image.id, fact.view.ignition, fact.view.signs) == ("ami-1", "2.2.0", ("NoAfterburn",))
    assert fact.view.unread == () and "hunter2" not in repr(fact)


async def test_what_cannot_be_read_is_named(cluster):
    cluster.ec2.answers["get_console_output"] = AwsError("UnauthorizedOperation", "not allowed", 403)
    await cluster.handler.done(INSPECT)
    (fact,) = cluster.handler.facts
    assert fact.view.unread == ("the console (UnauthorizedOperation)", "the user data (SecretMissing)")
