"""What the tests of the history share: a small set, and the commands that are run on its log."""

from typer.testing import CliRunner

from engine.cli.main import app
from tests.places import RECORDED
from tests.world import World

LOGS = RECORDED.parent


def run(*argv):
    done = CliRunner().invoke(app, list(map(str, argv)), catch_exceptions=False)
    assert done.exit_code == 0
    return done.stdout


def three(*duties, **changes):
    world = World(duties)
    world.set("web", replicas=3, **changes)
    for number, name in enumerate(["web-a", "web-b", "web-c"], 1):
        world.wait(60)
        world.running(name, number, of="web")
    world.wait(60)
    return world


def together(world, *steps):
    """In one round."""
    facts, report = [], world.report
    world.report = lambda *more: facts.extend(more)
    for step in steps:
        step()
    world.report = report
    report(*facts)
