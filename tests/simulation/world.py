"""One seed's run: people and faults for a while, then calm, then the deletion of everything."""

import asyncio
import contextlib
import random
import re
from unittest import mock

import msgspec
import structlog

from engine.effects import dispatcher
from engine.log.exports import writer
from engine.log.messages import Unpacker
from engine.publishing.publisher import Publisher
from engine.sandbox import capi_manifests, manifests
from engine.sandbox.kube import AWS_CLUSTERS, CAPI_CLUSTERS, CSRS, INFRASTRUCTURES, NODES, POOLS, SECRETS
from projections.verifying import first_divergence
from statecharts import snapshot
from statecharts.fleet import Fleet
from statecharts.fold import apply
from statecharts.records import Transitioned
from tests.simulation.api_server import ApiServer
from tests.simulation.checks import Checks
from tests.simulation.ec2 import Ec2
from tests.simulation.faults import Faults
from tests.simulation.hosts import Hosts
from tests.simulation.jetstream import JetStream
from tests.simulation.people import People
from tests.simulation.process import Process, SimulatedAws
from tests.simulation.rough_people import RoughPeople
from tests.simulation.virtual_time import virtual_time

SEQ = re.compile(rb'"seq":(\d+)')
PATIENCE = 2400  # seconds for things to settle: more than the longest rest and back-off together


class World:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.api, self.ec2, self.nats = ApiServer(self), Ec2(self), JetStream()
        self.hosts, self.checks = Hosts(self), Checks(self)
        self.people, self.faults = (RoughPeople if seed % 3 else People)(self), Faults(self)
        self.away, self.writes, self.moves, self.messages = set(), [], [], []
        self.triggers, self.after_faults, self.has_lost_log = [], [], False
        self.mirrors = seed % 10 < 7
        self.api.lacking = ("cluster.x-k8s.io",) if seed % 10 == 8 else ()
        self.api.knows_authority = seed % 10 != 9
        self.checks.spares_instances = seed % 3 == 0
        self.mishaps = self.random.choice([0, 0.02, 0.08])  # the share of answers that are lost or stale
        self.search_lag = self.random.choice([0, 3, 20])
        self._longest_lag = self.random.choice([0.01, 0.5, 3])
        self.backlog = self.random.choice([0, 0, 3])  # seconds that a status waits, as in a large burst
        self._failure = None

    def happens(self):
        return self.mishaps and self.random.random() < self.mishaps

    def latency(self):
        return self.random.uniform(0.001, 0.3 if self.happens() else 0.02)

    def watch_lag(self):
        return self.random.uniform(0, self._longest_lag)

    def fail(self, error):
        self._failure = self._failure or error

    def stored(self, collection, old, new):
        self.checks.stored(collection, old, new)
        if collection in (CSRS, NODES):
            self.hosts.stir()
        self.triggers = [each for each in self.triggers if not (new and each(collection, new))]

    def logged(self, process, data):
        self.messages.append(data)
        self._check_order()
        if process.dies_after and not process.is_dead:
            process.dies_after -= 1
            if not process.dies_after:
                self.faults.restart(process)

    def _check_order(self):
        stream = self.nats.streams["MACHINELOG_demo"]
        if before := stream.messages.get(stream.last - 1):
            earlier, later = (SEQ.findall(each) for each in (before, stream.messages[stream.last]))
            assert int(later[0]) == int(earlier[-1]) + 1, "the log has two writers"

    def records(self):
        """The log as NATS has it now."""
        stream, unpacker = self.nats.streams.get("MACHINELOG_demo"), Unpacker("The log")
        messages = stream.messages.items() if stream else ()
        return [record for number, data in messages for record in unpacker.feed(data, number)]

    def transitions(self):
        """All that were ever stored, in a log that was lost too."""
        found = (Unpacker("The log").feed(data, 0) for data in self.messages if b'"Transitioned"' in data)
        return {
            (r.chart, r.source, r.dest, r.guard)
            for each in found
            for r in each
            if isinstance(r, Transitioned)
        }

    def export(self, path):
        with open(path, "wb") as file:
            write = writer(file)
            for record in self.records():
                write(record)

    def run(self):
        random.seed(self.seed)  # the engine's jitter
        with contextlib.ExitStack() as stack:
            for target, value in {
                "engine.daemon.run.Aws": SimulatedAws,
                "engine.daemon.leading.secrets.token_hex": lambda _: f"{self.random.getrandbits(64):x}",
                "engine.daemon.leading.version": lambda _: "simulated",
                "engine.log.stream.FEW": float("inf"),
                "engine.effects.dispatcher._explain": self._explaining(dispatcher._explain),
                "engine.publishing.publisher.Publisher._publish": self._delaying(Publisher._publish),
            }.items():
                stack.enter_context(mock.patch(target, value))
            structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(50))
            stack.callback(structlog.reset_defaults)
            loop = stack.enter_context(virtual_time())
            loop.set_exception_handler(
                lambda _, context: "handle" in context and self.fail(context["exception"])
            )
            loop.run_until_complete(self._play())

    def _explaining(self, explain):
        def explaining(error):
            if (found := explain(error))[0] == "InternalError":
                self.fail(error)
            return found

        return explaining

    def _delaying(self, publish):
        async def delayed(*arguments):
            if self.backlog:
                await asyncio.sleep(self.random.uniform(0, self.backlog))
            return await publish(*arguments)

        return delayed

    async def _play(self):
        self._install()
        self.processes = [Process(self, "first")]
        try:
            await self._disturb()
            await self._until(self.checks.unsettled, self.people.clear_away_the_failed)
            await self._rest()
            self.checks.spares_instances = False
            self.people.delete_everything()
            await self._until(self.checks.leftover, self.people.delete_everything)
            await self._compare_with_log()
        finally:
            for each in self.processes:
                each.kill()

    def _install(self):
        create = self.api.create
        create(INFRASTRUCTURES, {"metadata": {"name": "cluster"}, "status": manifests.INFRASTRUCTURE_STATUS})
        keys = {"aws_access_key_id": "a2V5", "aws_secret_access_key": "a2V5"}
        create(SECRETS, {"metadata": {"name": "aws-cloud-credentials"}, "data": keys})
        create(SECRETS, {"metadata": {"name": "worker-user-data"}, "data": {"userData": "e30="}})
        for name in ("worker", "perf", "canary"):
            create(POOLS, manifests.pool(name))
        if not self.api.lacking:
            create(CAPI_CLUSTERS, capi_manifests.CLUSTER_OBJECT)
            create(AWS_CLUSTERS, capi_manifests.AWS_CLUSTER)

    async def _disturb(self):
        moves, faults = self.people.moves(), self.faults.moves()
        self.people.create_set()
        await self._wait(self.random.uniform(0, 10))
        for _ in range(self.random.randint(4, 14)):
            move = self.random.choice(faults if self.random.random() < 0.25 else moves)
            self.moves.append(f"{asyncio.get_running_loop().time():.2f} {move.__name__}")
            move()
            await self._wait(self.random.choice([0.05, 0.5, 3, 8]) * self.random.random())
        await self._wait(self.random.choice([0, 5, 25]))
        if self.seed % 15 == 1:
            await self.people.register_at_the_worst_times()
        elif self.seed % 15 == 2:
            await self.people.hold_and_meddle()
        self.triggers.clear()
        for _ in range(3):  # one undoing may begin another
            self.people.relent()
            self.faults.relent()
        for each in self.processes:
            each.dies_after = None
        self.mishaps, self.backlog, self._longest_lag = 0, 0, min(self._longest_lag, 0.5)

    async def _wait(self, seconds):
        await asyncio.sleep(seconds)
        if self._failure:
            raise self._failure

    async def _until(self, trouble, tend):
        """Until there is no trouble on two looks in a row."""
        calm = 0
        for _ in range(PATIENCE // 3):
            await self._wait(3)
            for each in (tend, *self.after_faults):
                each()
            calm = 0 if trouble() or not any(map(self._is_at_work, self.processes)) else calm + 1
            if calm == 2:
                return
        raise AssertionError(f"it never settled: {trouble()}")

    def _is_at_work(self, process):
        return (
            process.leader.is_writing
            and process.leader.fleet.can_decide
            and process.leader.fleet.knows("Node")
        )

    async def _rest(self):
        for _ in range(12):
            before = len(self.writes)
            await self._wait(10)
            if len(self.writes) == before:
                return
            await self._until(self.checks.unsettled, self.people.clear_away_the_failed)
        raise AssertionError(f"a settled cluster is still written to: {self.writes[-1]}")

    async def _compare_with_log(self):
        live = next(each.leader.fleet for each in self.processes if each.leader.is_writing)
        deadline = asyncio.get_running_loop().time() + 120
        while not (records := self.records()) or records[-1].seq != live.seq:
            assert asyncio.get_running_loop().time() < deadline, "the log does not end where its writer is"
            await self._wait(0.25)
            live = self.faults.leader().leader.fleet
        rebuilt = Fleet()
        for record in records:
            apply(rebuilt, record)
        states = [msgspec.structs.asdict(snapshot.state_of(each)) for each in (rebuilt, live)]
        for part, value in states[0].items():
            assert value == states[1][part], f"rebuilt, the {part} are {value}; live, {states[1][part]}"
        assert (divergence := first_divergence(records)) is None, divergence
