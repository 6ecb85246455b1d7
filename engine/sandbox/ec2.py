"""The simulated EC2: moto, behind a front that adds what moto lacks and injects faults.

Added: idempotent client tokens and their filter, time spent `pending` and `shutting-down`, searches that lag,
a disrupted zone, console output, scheduled events, refusal of unknown images, permissions and dry runs.
"""

import base64
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode
from xml.sax.saxutils import escape

from moto.core.base_backend import BackendDict
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import BaseWSGIServer, make_server
from werkzeug.test import EnvironBuilder
from werkzeug.wrappers import Request, Response

from engine.ports import reserved_port
from engine.sandbox.iam import ASSUME_ROLE, Iam
from engine.sandbox.manifests import REGION

STATE_CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopped": 80}
XMLNS = 'xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"'
SIGNED_BY = re.compile(r"Credential=([^/]+)/[^/]*/[^/]*/([^/]+)/")  # the access key and the service
OPERATOR_KEY = "sandbox-operator"
XEN_TYPES = ("m4.", "c4.", "r4.", "t2.")

Params = dict[str, str]


@dataclass
class Call:
    action: str
    params: Params
    access_key: str


@dataclass
class Host:
    """An instance, as its kubelet and the tests see it."""

    model: Any  # moto's
    params: Params
    reply: bytes
    launched: float = field(default_factory=time.monotonic)
    next_state: tuple[float, str] | None = None
    rendered: tuple[object, str] = (None, "")

    @property
    def id(self) -> str:
        return str(self.model.id)

    @property
    def ip(self) -> str:
        return str(self.model.private_ip)

    @property
    def zone(self) -> str:
        return str(self.model.availability_zone)

    @property
    def tags(self) -> dict[str, str]:
        return dict(self.model.ec2_backend.tags.get(self.id, {}))

    @property
    def user_data(self) -> bytes:
        return base64.b64decode(self.params.get("UserData", ""))

    @property
    def state(self) -> str:
        return str(self.model.state)

    @property
    def age(self) -> float:
        return time.monotonic() - self.launched

    def enter(self, state: str, then: str = "", after: float = 0) -> None:
        self.model._state.name, self.model._state.code = state, STATE_CODES[state]
        self.next_state = (time.monotonic() + after, then) if then else None


@dataclass
class Fault:
    """Fails, or holds until released, the calls of one action."""

    action: str
    code: str = ""
    status: int = 400
    times: float = float("inf")
    after_acting: bool = False
    page: str = ""  # an answer that is not EC2's, such as a proxy's
    instance_type: str = ""  # only the launches of this type
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def meets(self, call: Call) -> bool:
        is_of_type = self.instance_type in ("", call.params.get("InstanceType"))
        return self.action in (call.action, "*") and self.times > 0 and is_of_type

    def release(self) -> None:
        self.times = 0
        self.released.set()


class Ec2:
    """A process can use only one at a time: moto's state is global, and a new one empties it."""

    def __init__(self) -> None:
        os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        BackendDict.reset()
        self.backend: Any = ec2_backends[DEFAULT_ACCOUNT_ID][REGION]
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._lock = threading.RLock()  # moto is not thread-safe
        self._port = reserved_port()
        self._serving: tuple[BaseWSGIServer, threading.Thread] | None = None
        self._faults: list[Fault] = []
        self._hosts: dict[str, Host] = {}
        self.url = f"http://127.0.0.1:{self._port}"
        self.reset()

    def reset(self) -> None:
        """Forgets all instances, calls, faults and permissions."""
        with self._lock:
            self.clear_faults()
            self.terminate(self._hosts)
            self._hosts = {}
            self.calls: list[Call] = []
            self.iam = Iam()
            self.boot_seconds = 0.5
            self.stop_seconds = 0.5
            self.search_lag = 0.0
            self.omitted: set[str] = set()
            self.next_private_ip = ""
            self.consoles: dict[str, str] = {}  # by instance: the present text
            self.saved_consoles: dict[str, str] = {}  # what a call without Latest gives, where that differs
            self.disrupted_zone = ""
            self.scheduled: dict[str, tuple[str, str]] = {}  # by instance: an event's code and time
            self._allocations: dict[str, str] = {}  # by client token: the answer to AllocateHosts
            self._refused: dict[str, Params] = {}  # by client token, which a capacity refusal uses up

    def start(self, tls: tuple[str, str] | None = None) -> None:
        """`tls` is the paths of a certificate and its key."""
        app = Request.application(self._serve)
        server = make_server("127.0.0.1", self._port, app, threaded=True, ssl_context=tls)
        thread = threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True)
        thread.start()
        self._serving = server, thread

    def stop(self) -> None:
        self.clear_faults()
        if self._serving:
            server, thread = self._serving
            server.shutdown()
            thread.join()  # it closes the socket only after shutdown() has returned
            self._serving = None

    def hosts(self) -> list[Host]:
        with self._lock:
            for host in self._hosts.values():
                if host.next_state and host.next_state[0] <= time.monotonic():
                    host.enter(host.next_state[1])
            return list(self._hosts.values())

    def living(self) -> list[Host]:
        return [host for host in self.hosts() if host.state != "terminated"]

    def terminate(self, ids: Iterable[str]) -> None:
        """Ends instances at once, as a spot interruption or a person would."""
        with self._lock:
            for host in (self._hosts[each] for each in ids):
                self.backend.terminate_instances([host.id])
                host.enter("terminated")
                self.backend.get_subnet(host.model.subnet_id).del_subnet_ip(host.ip)

    def count(self, action: str) -> int:
        return sum(call.action == action for call in self.calls)

    def fail(self, action: str, code: str, status: int = 400, **how: Any) -> Fault:
        """Answers `action` ("*" for all) with an error."""
        self._faults.append(Fault(action, code, status, **how))
        return self._faults[-1]

    def hold(self, action: str, after_acting: bool = False) -> Fault:
        """Keeps the next `action` unanswered. If it has not acted by its release, it acts then."""
        self._faults.append(Fault(action, times=1, after_acting=after_acting))
        return self._faults[-1]

    def clear_faults(self) -> None:
        while self._faults:
            self._faults.pop().release()

    def _serve(self, request: Request) -> Response:
        params = request.form.to_dict()
        signer = SIGNED_BY.search(request.headers.get("Authorization", ""))
        call = Call(params.get("Action", ""), params, signer[1] if signer else "")
        fault, service = None, signer[2] if signer else "sts"
        if call.access_key != OPERATOR_KEY:
            with self._lock:
                self.calls.append(call)
                if denial := self.iam.denial(call.access_key, service, params):
                    return _error(*denial, service=service)
                fault = next((each for each in self._faults if each.meets(call)), None)
                if fault:
                    fault.times -= 1
        if self._refused.get(params.get("ClientToken", ""), params) != params:
            return _error("IdempotentParameterMismatch", "The token was used with other parameters.")
        if fault is None:
            return self._act(request, params)
        if "Capacity" in fault.code:
            self._refused[params["ClientToken"]] = params
        response = self._act(request, params) if fault.after_acting else None
        fault.reached.set()
        if fault.page:
            return Response(fault.page, fault.status, content_type="text/html")
        if fault.code:
            return _error(fault.code, f"The sandbox was told to answer {fault.code}.", fault.status)
        fault.released.wait()
        return response or self._act(request, params)

    def _act(self, request: Request, params: Params) -> Response:
        def moto(sent: Params) -> Response:
            headers = [(name, value) for name, value in request.headers if name != "Content-Length"]
            environ = EnvironBuilder(method="POST", headers=headers, data=urlencode(sent)).get_environ()
            return Response.from_app(self._moto, environ, buffered=True)

        with self._lock:
            self.hosts()
            match params.get("Action"):
                case _ if params.get("DryRun") == "true":
                    return self._dry_run(params)
                case action if action in ASSUME_ROLE:
                    response = moto(params)
                    self.iam.note_assumed(params["RoleArn"], response.get_data(as_text=True))
                    return response
                case "RunInstances":
                    return self._run(params, moto)
                case "TerminateInstances":
                    return self._terminate(params, moto)
                case "DescribeInstances":
                    return self._describe(params, moto)
                case "DescribeInstanceStatus":
                    return self._statuses()
                case "GetConsoleOutput":
                    return self._console(params)
                case "AllocateHosts":
                    return self._allocate_host(params, moto)
                case "DescribeHosts" if params.get("Filter.1.Name") == "client-token":
                    return self._describe_host(params, moto)
                case _:
                    return moto(params)

    def _allocate_host(self, params: Params, moto: Callable[[Params], Response]) -> Response:
        if params["ClientToken"] not in self._allocations:
            self._allocations[params["ClientToken"]] = moto(params).get_data(as_text=True)
        return Response(self._allocations[params["ClientToken"]])

    def _describe_host(self, params: Params, moto: Callable[[Params], Response]) -> Response:
        token = params["Filter.1.Value.1"]
        if not (id := re.search(r"\bh-[0-9a-f]+", self._allocations.get(token, ""))):
            return Response(f"<DescribeHostsResponse {XMLNS}><hostSet/></DescribeHostsResponse>")
        text = moto({"Action": "DescribeHosts", "Version": "2016-11-15", "HostId.1": id[0]}).get_data(
            as_text=True
        )
        return Response(text.replace("<hostId>", f"<clientToken>{escape(token)}</clientToken><hostId>"))

    def _statuses(self) -> Response:
        items = "".join(
            f"<item><instanceId>{id}</instanceId><eventsSet><item><code>{code}</code>"
            f"<notBefore>{time}</notBefore></item></eventsSet></item>"
            for id, (code, time) in self.scheduled.items()
        )
        body = f"<instanceStatusSet>{items}</instanceStatusSet>"
        return Response(f"<DescribeInstanceStatusResponse {XMLNS}>{body}</DescribeInstanceStatusResponse>")

    def _console(self, params: Params) -> Response:
        id, is_latest = params["InstanceId"], params.get("Latest") == "true"
        if is_latest and id in self._hosts and self._hosts[id].params["InstanceType"].startswith(XEN_TYPES):
            return _error("UnsupportedOperation", "This instance type does not support the latest output.")
        text = (self.consoles | ({} if is_latest else self.saved_consoles)).get(id, "")
        output = f"<output>{base64.b64encode(text.encode()).decode()}</output>"
        return Response(f"<GetConsoleOutputResponse {XMLNS}>{output}</GetConsoleOutputResponse>")

    def _dry_run(self, params: Params) -> Response:
        """EC2 may complain of what a request names before it says that the request is allowed."""
        if params["Action"] == "RunInstances" and params.get("ImageId") not in self.backend.amis:
            return _no_such_image(params)
        if unknown := {params.get("InstanceId", ""), *_values(params, "InstanceId")} - {"", *self._hosts}:
            return _no_such_instance(min(unknown))
        return _error("DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412)

    def _run(self, params: Params, moto: Callable[[Params], Response]) -> Response:
        subnet_id = params.get("NetworkInterface.1.SubnetId") or params.get("SubnetId")
        zones = [zone for zone, subnets in self.backend.subnets.items() if subnet_id in subnets]
        for host in self._hosts.values():
            if host.params.get("ClientToken") == params.get("ClientToken") and host.zone in zones:
                if host.params != params:
                    return _error("IdempotentParameterMismatch", "The token was used with other parameters.")
                return Response(host.reply)
        if params.get("ImageId") not in self.backend.amis:
            return _no_such_image(params)
        sent = dict(params)
        if self.next_private_ip:
            sent["NetworkInterface.1.PrivateIpAddress"], self.next_private_ip = self.next_private_ip, ""
        response = moto(sent)
        if launched := re.search(r"<instanceId>(.+?)</instanceId>", response.get_data(as_text=True)):
            running = re.compile(rb"<code>16</code>\s*<name>running</name>")
            response.set_data(running.sub(b"<code>0</code><name>pending</name>", response.get_data()))
            host = Host(self.backend.get_instance(launched[1]), params, response.get_data())
            host.enter("pending", then="running", after=self.boot_seconds)
            self._hosts[host.id] = host
        return response

    def _terminate(self, params: Params, moto: Callable[[Params], Response]) -> Response:
        named = [self._hosts[each] for each in _values(params, "InstanceId") if each in self._hosts]
        before = [(host.state, host.next_state) for host in named]
        response = moto(params)
        for host, (state, next_state) in zip(named, before, strict=True):
            if state in ("shutting-down", "terminated"):
                host.enter(state)
                host.next_state = next_state
            elif response.status_code == 200:
                host.enter("shutting-down", then="terminated", after=self.stop_seconds)
        return response

    def _describe(self, params: Params, moto: Callable[[Params], Response]) -> Response:
        filters = {
            name: _values(params, key.removesuffix("Name") + "Value")
            for key, name in params.items()
            if re.fullmatch(r"Filter\.\d+\.Name", key)
        }
        if sum(map(len, filters.values())) > 200:
            return _error("FilterLimitExceeded", "The maximum number of filter values is 200.")
        if ids := _values(params, "InstanceId"):
            if unknown := ids - self._hosts.keys():
                return _no_such_instance(min(unknown))
            filters["instance-id"] = ids
        if self.disrupted_zone and (
            not ids or any(self._hosts[id].zone == self.disrupted_zone for id in ids)
        ):
            return _error("Unavailable", "The service is unavailable. Please try again shortly.", 503)
        newest = time.monotonic() - (0 if "instance-id" in filters else self.search_lag)
        found = [
            host
            for host in self._hosts.values()
            if host.id not in self.omitted
            and host.launched <= newest
            and all(_field(host, name) in values for name, values in filters.items())
        ]
        start = int(params.get("NextToken", 0))
        end = start + int(params.get("MaxResults", 1000))
        items = "".join(self._render(host, moto) for host in found[start:end])
        more = f"<nextToken>{end}</nextToken>" if end < len(found) else ""
        body = f"<reservationSet>{items}</reservationSet>{more}"
        return Response(f"<DescribeInstancesResponse {XMLNS}>{body}</DescribeInstancesResponse>")

    def _render(self, host: Host, moto: Callable[[Params], Response]) -> str:
        """moto takes 5 ms per instance, so its answer is kept until the instance changes."""
        version = (host.state, host.tags)
        if host.rendered[0] != version:
            asked = {"Action": "DescribeInstances", "Version": "2016-11-15", "InstanceId.1": host.id}
            text = moto(asked).get_data(as_text=True)
            host.rendered = version, text.partition("<reservationSet>")[2].rpartition("</reservationSet>")[0]
        return host.rendered[1]


def _values(params: Params, prefix: str) -> set[str]:
    return {value for key, value in params.items() if key.rpartition(".")[0] == prefix}


def _field(host: Host, name: str) -> str | None:
    if name.startswith("tag:"):
        return host.tags.get(name.removeprefix("tag:"))
    return {
        "instance-id": host.id,
        "instance-state-name": host.state,
        "client-token": host.params.get("ClientToken"),
    }[name]


def _no_such_image(params: Params) -> Response:
    return _error("InvalidAMIID.NotFound", f"The image id '[{params.get('ImageId')}]' does not exist")


def _no_such_instance(id: str) -> Response:
    return _error("InvalidInstanceID.NotFound", f"The instance ID '{id}' does not exist")


def _error(code: str, message: str, status: int = 400, service: str = "ec2") -> Response:
    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    if service != "ec2":
        return Response(f"<ErrorResponse>{error}</ErrorResponse>", status)
    return Response(f"<Response><Errors>{error}</Errors><RequestID>sandbox</RequestID></Response>", status)
