import pytest

from engine.clients.aws import AwsError
from engine.effects.aws.inspect_boot import signs_in
from engine.sandbox.booting import NO_AFTERBURN
from statecharts.model.effects import InspectBoot
from statecharts.model.views import Ref
from tests.engine.effects.cluster import ACCESS

INSPECT = InspectBoot(Ref("a"), ACCESS, "i-1", "ami-1", "old-user-data", is_late=True)
FETCH = "ignition[1]: GET https://api-int.test:22623/config/worker: attempt #"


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


@pytest.mark.parametrize(
    ("synthetic_console", "signs"),
    [
        ("failed to fetch config: unsupported config version", ["UnsupportedConfig"]),
        ("GET error: x509: certificate signed by unknown authority", ["UntrustedConfigServer"]),
        ("GET result: Internal Server Error", ["ConfigServerError"]),
        (f"{FETCH}12\nGET error: dial tcp", ["ConfigServerUnreachable", "ConfigFetchRepeats"]),
        (f"{FETCH}1\nGET error: dial tcp\n{FETCH}6\nGET result: OK", []),
        ("Unit afterburn.service not found.", ["NoAfterburn"]),
        ("Failed to start \x1b[0;1mMachine Config Daemon Firstboot", ["FirstbootFailed"]),
        ("Starting Machine Config Daemon Pull...", ["PullUnfinished"]),
        ("Starting Machine Config Daemon Pull...\nFinished Machine Config Daemon Pull.", []),
    ],
)
def test_console_patterns(synthetic_console, signs):
    assert list(signs_in(synthetic_console)) == signs
