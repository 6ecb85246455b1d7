"""Runs one handler, as the dispatcher would, with no daemon around it."""

import asyncio

from engine.apis.kind import Namespaces
from engine.cluster.ec2_lookups import Lookups
from engine.cluster.objects import Cluster
from engine.effects.context import Context, Declined, Done, Memory, NotYet, Refused, handlers
from engine.sandbox.kube import NAMESPACE
from statecharts.state.fleet import Fleet
from tests.simulation.process import Process, SimulatedAws, SimulatedKube


class Connection(Process):
    """A process's way to the servers, without its daemon."""

    def __init__(self, world):
        self.world = world

    async def awake(self):
        pass


class HandlerRunner:
    """The handler gets a fleet that knows nothing, so only its own reads can tell it anything.

    Each method makes one attempt, and asserts how it ends. Attempts at one request share a `memory`.
    """

    def __init__(self, world):
        self.world = world
        self.facts = []  # all that the handlers have reported
        self.watched = []  # the kinds that are in the caches before an attempt
        self.writes = []  # of the last attempt

    async def attempt(self, effect, memory=None):
        world, report, memory = self.world, self.facts.append, memory or Memory()
        kube = SimulatedKube(Connection(world))
        aws, cluster = SimulatedAws(kube, NAMESPACE, dict), Cluster(kube, Namespaces(), Fleet(), report)
        kube.before_write = aws.before_write = lambda: None
        for kind in self.watched:
            await cluster.relist(kind)
        to_kube, to_aws = len(world.writes), len(world.ec2.writes())
        memory.attempts += 1
        try:
            context = Context(cluster, aws, Lookups(aws, report), report, memory)
            return await handlers()[type(effect)](context, effect) or Done()
        except (Declined, NotYet, Refused) as outcome:
            return outcome
        finally:
            self.writes = world.writes[to_kube:] + world.ec2.writes()[to_aws:]
            aws.close()

    async def done(self, effect, memory=None):
        return _expect(Done, await self.attempt(effect, memory))

    async def not_yet(self, effect, memory=None):
        return _expect(NotYet, await self.attempt(effect, memory))

    async def declined(self, effect, memory=None):
        """Gives the reason, and asserts that nothing was written."""
        reason = _expect(Declined, await self.attempt(effect, memory))
        assert self.writes == []
        return str(reason)

    async def refused(self, effect, memory=None):
        return _expect(Refused, await self.attempt(effect, memory))

    async def outcome(self, effect, memory=None):
        """Of the first attempt that does not ask for another."""
        memory = memory or Memory()
        while isinstance(found := await self.attempt(effect, memory), NotYet):
            assert memory.attempts < 100, f"it waits for ever: {found}"
            await asyncio.sleep(found.within)
        return found


def _expect(kind, outcome):
    assert isinstance(outcome, kind), f"expected {kind.__name__}, got {outcome!r}"
    return outcome
