"""The sandbox's EC2, with a record of all calls, with permissions, and with faults that a test scripts."""

import base64
import re
import threading
from dataclasses import dataclass, field
from functools import partial

from werkzeug.wrappers import Response

from engine.sandbox.account import OPERATOR_KEY
from engine.sandbox.ec2 import Ec2, told_to_answer
from engine.sandbox.ec2_protocol import answer, error
from engine.sandbox.instances import Instances
from tests.sandbox.iam import ASSUME_ROLE, Iam

SIGNED_BY = re.compile(r"Credential=([^/]+)/[^/]*/[^/]*/([^/]+)/")  # the access key and the service


@dataclass
class Call:
    action: str
    params: dict
    access_key: str


@dataclass
class Fault:
    """Fails, or holds until released, the calls of one action."""

    action: str
    code: str = ""
    status: int = 400
    times: float = float("inf")
    after_acting: bool = False
    page: str = ""  # an answer that is not EC2's, such as a proxy's
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def release(self):
        self.times = 0
        self.released.set()


class LaggingInstances(Instances):
    search_lag = 0  # for so many seconds, a new instance is found only by its ID

    def _search(self, filters):
        lag = 0 if "instance-id" in filters else self.search_lag
        return [host for host in super()._search(filters) if host.age >= lag]


class ScriptedEc2(Ec2):
    def __init__(self):
        super().__init__()
        self._faults = []
        self.reset()

    def reset(self):
        """Forgets all instances, calls, faults and permissions."""
        with self.instances.lock:
            self._release_all()
            self.terminate([host.id for host in self.hosts()])
            lock, self.instances = self.instances.lock, LaggingInstances(self.instances.backend)
            self.instances.lock = lock  # a request may be waiting for it
            self.refuses_credentials, self.without_capacity = False, set()
            self.calls, self.iam = [], Iam()
            self.saved_consoles = {}  # by instance: what a call without Latest gives, where that differs
            self.scheduled = {}  # by instance: an event's code and time
            self._allocations, self._refused = {}, {}

    def stop(self):
        self._release_all()
        super().stop()

    def hosts(self):
        return self.instances.hosts()

    def living(self):
        return self.instances.living()

    def terminate(self, ids):
        self.instances.terminate(ids)

    def count(self, action):
        return sum(call.action == action for call in self.calls)

    def fail(self, action, code, status=400, **how):
        """Answers `action` ("*" for all) with an error."""
        self._faults.append(Fault(action, code, status, **how))
        return self._faults[-1]

    def hold(self, action, after_acting=False):
        """Keeps the next `action` unanswered. If it has not acted by its release, it acts then."""
        self._faults.append(Fault(action, times=1, after_acting=after_acting))
        return self._faults[-1]

    def _release_all(self):
        while self._faults:
            self._faults.pop().release()

    def _serve(self, request):
        act, params = partial(super()._serve, request), request.form.to_dict()
        signer = SIGNED_BY.search(request.headers.get("Authorization", ""))
        access_key, service = signer.groups() if signer else ("", "sts")
        if access_key == OPERATOR_KEY:
            return act()
        with self.instances.lock:
            self.calls.append(Call(params.get("Action", ""), params, access_key))
            if denial := self.iam.denial(access_key, service, params):
                return _denied(denial, service)
            fault = self._take_fault(params.get("Action"))
        if fault is None:
            return act()
        if refusal := self._refusal(params):
            return refusal
        if "Capacity" in fault.code:
            self._refused[params["ClientToken"]] = params
        response = act() if fault.after_acting else None
        fault.reached.set()
        if fault.page:
            return Response(fault.page, fault.status, content_type="text/html")
        if fault.code:
            return told_to_answer(fault.code, fault.status)
        fault.released.wait()
        return response or act()

    def _take_fault(self, action):
        for fault in self._faults:
            if fault.action in (action, "*") and fault.times > 0:
                fault.times -= 1
                return fault
        return None

    def _act(self, params, moto):
        action, response = params.get("Action"), super()._act(params, moto)
        if params.get("DryRun") == "true":
            return response
        if action in ASSUME_ROLE:
            self.iam.note_assumed(params["RoleArn"], response.get_data(as_text=True))
        if action == "DescribeInstanceStatus":
            items = "".join(
                f"<item><instanceId>{id}</instanceId><eventsSet><item><code>{code}</code>"
                f"<notBefore>{time}</notBefore></item></eventsSet></item>"
                for id, (code, time) in self.scheduled.items()
            )
            return answer(action, f"<instanceStatusSet>{items}</instanceStatusSet>")
        is_saved = params.get("InstanceId") in self.saved_consoles and params.get("Latest") != "true"
        if action == "GetConsoleOutput" and is_saved:
            output = base64.b64encode(self.saved_consoles[params["InstanceId"]].encode()).decode()
            return answer(action, f"<output>{output}</output>")
        return response


def _denied(denial, service):
    if service == "ec2":
        return error(*denial)
    said = f"<Error><Code>{denial.code}</Code><Message>{denial.message}</Message></Error>"
    return Response(f"<ErrorResponse>{said}</ErrorResponse>", denial.status)
