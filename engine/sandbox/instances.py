"""The instances of the simulated EC2.

moto creates and describes them. This adds what it lacks: idempotent client tokens and their filter, the time
spent `pending` and `shutting-down`, console output, and the refusal of unknown images.
"""

import base64
import re
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from werkzeug.wrappers import Response

from engine.sandbox.ec2_protocol import API_VERSION, Moto, Params, answer, error, listed, token_mismatch

STATE_CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopped": 80}
XEN_TYPES = ("m4.", "c4.", "r4.", "t2.")


@dataclass
class Host:
    """An instance, as its kubelet sees it."""

    model: Any  # moto's
    params: Params
    reply: bytes
    launched: float = field(default_factory=time.monotonic)
    next_state: tuple[float, str] | None = None
    description: tuple[object, str] = (None, "")  # its state and tags when moto described it, and the XML

    def __post_init__(self) -> None:
        self.id: str = self.model.id
        self.ip: str = self.model.private_ip
        self.zone: str = self.model.availability_zone
        self.provider_id = f"aws:///{self.zone}/{self.id}"
        self.user_data = base64.b64decode(self.params.get("UserData", ""))

    @property
    def tags(self) -> dict[str, str]:
        return dict(self.model.ec2_backend.tags.get(self.id, {}))

    @property
    def state(self) -> str:
        return str(self.model.state)

    @property
    def age(self) -> float:
        return time.monotonic() - self.launched

    def enter(self, state: str, then: str = "", after: float = 0) -> None:
        self.model._state.name, self.model._state.code = state, STATE_CODES[state]
        self.next_state = (time.monotonic() + after, then) if then else None

    def filter_value(self, name: str) -> str | None:
        if name.startswith("tag:"):
            return self.tags.get(name.removeprefix("tag:"))
        return {
            "instance-id": self.id,
            "instance-state-name": self.state,
            "client-token": self.params.get("ClientToken"),
        }[name]


class Instances:
    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self.lock = threading.RLock()  # moto is not thread-safe
        self.boot_seconds = 0.5
        self.stop_seconds = 0.5
        self.consoles: dict[str, str] = {}  # by instance
        self._hosts: dict[str, Host] = {}

    def hosts(self) -> list[Host]:
        """Each has first moved on to the state that is due."""
        with self.lock:
            for host in self._hosts.values():
                if host.next_state and host.next_state[0] <= time.monotonic():
                    host.enter(host.next_state[1])
            return list(self._hosts.values())

    def living(self) -> list[Host]:
        return [host for host in self.hosts() if host.state != "terminated"]

    def terminate(self, ids: Iterable[str]) -> None:
        """Ends instances at once, as a spot interruption or a person would."""
        with self.lock:
            for id in ids:
                host = self._hosts[id]
                self.backend.terminate_instances([id])
                host.enter("terminated")
                self.backend.get_subnet(host.model.subnet_id).del_subnet_ip(host.ip)

    def refuse_unknown(self, params: Params) -> Response | None:
        """The error for a request that names an image or an instance that does not exist."""
        image = params.get("ImageId")
        if params["Action"] == "RunInstances" and image not in self.backend.amis:
            return error("InvalidAMIID.NotFound", f"The image id '[{image}]' does not exist")
        named = {params.get("InstanceId", ""), *listed(params, "InstanceId")}
        if unknown := named - {"", *self._hosts}:
            return error("InvalidInstanceID.NotFound", f"The instance ID '{min(unknown)}' does not exist")
        return None

    def run_instances(self, params: Params, moto: Moto) -> Response:
        subnet_id = params.get("NetworkInterface.1.SubnetId") or params.get("SubnetId")
        zones = [zone for zone, subnets in self.backend.subnets.items() if subnet_id in subnets]
        for host in self._hosts.values():
            if host.params.get("ClientToken") == params.get("ClientToken") and host.zone in zones:
                return Response(host.reply) if host.params == params else token_mismatch()
        response = self.refuse_unknown(params) or moto(params)
        if launched := re.search(r"<instanceId>(.+?)</instanceId>", response.get_data(as_text=True)):
            running = re.compile(rb"<code>16</code>\s*<name>running</name>")
            response.set_data(running.sub(b"<code>0</code><name>pending</name>", response.get_data()))
            host = Host(self.backend.get_instance(launched[1]), params, response.get_data())
            host.enter("pending", then="running", after=self.boot_seconds)
            self._hosts[host.id] = host
        return response

    def terminate_instances(self, params: Params, moto: Moto) -> Response:
        """moto terminates at once, so each instance's state is set again afterwards."""
        named = [self._hosts[id] for id in listed(params, "InstanceId") if id in self._hosts]
        before = [(host.state, host.next_state) for host in named]
        response = moto(params)
        for host, (state, next_state) in zip(named, before, strict=True):
            if state in ("shutting-down", "terminated"):
                host.enter(state)
                host.next_state = next_state
            elif response.status_code == 200:
                host.enter("shutting-down", then="terminated", after=self.stop_seconds)
        return response

    def describe_instances(self, params: Params, moto: Moto) -> Response:
        filters = {
            name: listed(params, key.removesuffix("Name") + "Value")
            for key, name in params.items()
            if re.fullmatch(r"Filter\.\d+\.Name", key)
        }
        if sum(map(len, filters.values())) > 200:
            return error("FilterLimitExceeded", "The maximum number of filter values is 200.")
        if refusal := self.refuse_unknown(params):
            return refusal
        if ids := listed(params, "InstanceId"):
            filters["instance-id"] = ids
        found = self._search(filters)
        start = int(params.get("NextToken", 0))
        end = start + int(params.get("MaxResults", 1000))
        items = "".join(_describe(host, moto) for host in found[start:end])
        more = f"<nextToken>{end}</nextToken>" if end < len(found) else ""
        return answer("DescribeInstances", f"<reservationSet>{items}</reservationSet>{more}")

    def get_console_output(self, params: Params) -> Response:
        host = self._hosts.get(params["InstanceId"])
        if params.get("Latest") == "true" and host and host.params["InstanceType"].startswith(XEN_TYPES):
            return error("UnsupportedOperation", "This instance type does not support the latest output.")
        text = self.consoles.get(params["InstanceId"], "")
        return answer("GetConsoleOutput", f"<output>{base64.b64encode(text.encode()).decode()}</output>")

    def _search(self, filters: dict[str, set[str]]) -> list[Host]:
        found = self.hosts()
        for name, values in filters.items():
            found = [host for host in found if host.filter_value(name) in values]
        return found


def _describe(host: Host, moto: Moto) -> str:
    """moto takes 5 ms per instance, so its answer is kept until the instance changes."""
    version = (host.state, host.tags)
    if host.description[0] != version:
        asked = {"Action": "DescribeInstances", "Version": API_VERSION, "InstanceId.1": host.id}
        text = moto(asked).get_data(as_text=True)
        host.description = version, text.partition("<reservationSet>")[2].rpartition("</reservationSet>")[0]
    return host.description[1]
