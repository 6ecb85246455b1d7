"""The simulation's servers, with what a test needs besides: a record of the calls, and answers of its own."""

import asyncio
from dataclasses import dataclass, field

from engine.clients.kube import ApiError
from tests.simulation.api_server import ApiServer
from tests.simulation.process import SimulatedAws
from tests.simulation.world import WatchedEc2


class RecordingApiServer(ApiServer):
    def __init__(self, world):
        super().__init__(world)
        self.events = []
        self.discovery = {}  # by the path of an API version: its resources
        self.unlistable = set()

    def handle(self, method, path, body=None, query={}):  # noqa: B006
        if path in self.discovery:
            return {"resources": self.discovery[path]}
        if method == "GET" and path in self.unlistable:
            raise ApiError(403, {"message": "cannot list"})
        if method == "POST" and path.endswith("/events"):
            self.events.append(body)
        return super().handle(method, path, body, query)


@dataclass
class Hold:
    """Delays one call of the daemon's: its arrival or, with `after_acting`, its answer."""

    after_acting: bool
    is_reached: bool = False
    released: asyncio.Event = field(default_factory=asyncio.Event)


class RecordingEc2(WatchedEc2):
    def __init__(self, world):
        super().__init__(world)
        self.requests = []
        self.answers = {}  # by operation: an answer, an error, or a function of the parameters
        self.holds = {}

    def handle(self, operation, params):
        self.requests.append((operation, params))
        if (answer := self.answers.get(operation)) is None:
            return super().handle(operation, params)
        if isinstance(answer, Exception):
            raise answer
        return answer(**params) if callable(answer) else answer

    def sent(self, operation):
        """The parameters of each such call."""
        return [params for request, params in self.requests if request == operation]

    def writes(self):
        return [request for request, _ in self.requests if not request.startswith(("describe_", "get_"))]

    def hold(self, operation, after_acting=False):
        self.holds[operation] = Hold(after_acting)
        return self.holds[operation]


class HoldingAws(SimulatedAws):
    async def _send(self, access, credentials, service, operation, params):
        ec2 = self._kube.world.ec2
        if (hold := ec2.holds.pop(operation, None)) is None:
            return await super()._send(access, credentials, service, operation, params)

        async def travel():
            answer = ec2.handle(operation, params) if hold.after_acting else None
            hold.is_reached = True
            await hold.released.wait()
            return answer or ec2.handle(operation, params)

        return await asyncio.shield(travel())  # what was sent arrives, even if its sender dies
