"""The simulated EC2's server.

It refuses a request if a fault says so. Otherwise it answers what moto would answer wrongly or not at all,
and passes the rest on to moto, which also stands in for IAM, STS and the load balancers.
"""

import logging
import os
import re
import threading
from functools import partial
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
from engine.sandbox.ec2_protocol import API_VERSION, Moto, Params, answer, error, token_mismatch
from engine.sandbox.instances import Instances
from engine.sandbox.manifests import REGION


class Ec2:
    """A process can use only one at a time: moto's state is global, and a new one empties it."""

    def __init__(self) -> None:
        os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        BackendDict.reset()
        self.instances = Instances(ec2_backends[DEFAULT_ACCOUNT_ID][REGION])
        self.refuses_credentials = False
        self.without_capacity: set[str] = set()  # instance types; the empty name stands for all
        self._refused: dict[str, Params] = {}  # by client token, which a capacity refusal uses up
        self._allocations: dict[str, str] = {}  # by client token: the answer to AllocateHosts
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._port = reserved_port()
        self._serving: tuple[BaseWSGIServer, threading.Thread] | None = None
        self.url = f"http://127.0.0.1:{self._port}"

    def start(self, tls: tuple[str, str] | None = None) -> None:
        """`tls` is the paths of a certificate and its key."""
        app = Request.application(self._serve)
        server = make_server("127.0.0.1", self._port, app, threaded=True, ssl_context=tls)
        thread = threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True)
        thread.start()
        self._serving = server, thread

    def stop(self) -> None:
        if self._serving:
            server, thread = self._serving
            server.shutdown()
            thread.join()  # it closes the socket only after shutdown() has returned
            self._serving = None

    def _serve(self, request: Request) -> Response:
        params = request.form.to_dict()
        if refusal := self._refusal(params):
            return refusal
        with self.instances.lock:
            return self._act(params, partial(self._ask_moto, request))

    def _refusal(self, params: Params) -> Response | None:
        token = params.get("ClientToken", "")
        if self.refuses_credentials:
            return told_to_answer("AuthFailure", 401)
        if self._refused.get(token, params) != params:
            return token_mismatch()
        lacks_capacity = "" in self.without_capacity or params.get("InstanceType") in self.without_capacity
        if params.get("Action") == "RunInstances" and lacks_capacity:
            self._refused[params["ClientToken"]] = params
            return told_to_answer("InsufficientInstanceCapacity", 500)
        return None

    def _act(self, params: Params, moto: Moto) -> Response:
        self.instances.hosts()
        if params.get("DryRun") == "true":
            return self._dry_run(params)
        match params.get("Action"):
            case "RunInstances":
                return self.instances.run_instances(params, moto)
            case "TerminateInstances":
                return self.instances.terminate_instances(params, moto)
            case "DescribeInstances":
                return self.instances.describe_instances(params, moto)
            case "GetConsoleOutput":
                return self.instances.get_console_output(params)
            case "DescribeInstanceStatus":  # no event is ever scheduled
                return answer("DescribeInstanceStatus", "<instanceStatusSet/>")
            case "AllocateHosts":
                return self._allocate_host(params, moto)
            case "DescribeHosts" if params.get("Filter.1.Name") == "client-token":
                return self._describe_host(params["Filter.1.Value.1"], moto)
            case _:
                return moto(params)

    def _ask_moto(self, request: Request, params: Params) -> Response:
        headers = [(name, value) for name, value in request.headers if name != "Content-Length"]
        environ = EnvironBuilder(method="POST", headers=headers, data=urlencode(params)).get_environ()
        return Response.from_app(self._moto, environ, buffered=True)

    def _dry_run(self, params: Params) -> Response:
        """EC2 may complain of what a request names before it says that the request is allowed."""
        allowed = error("DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412)
        return self.instances.refuse_unknown(params) or allowed

    def _allocate_host(self, params: Params, moto: Moto) -> Response:
        if params["ClientToken"] not in self._allocations:
            self._allocations[params["ClientToken"]] = moto(params).get_data(as_text=True)
        return Response(self._allocations[params["ClientToken"]])

    def _describe_host(self, token: str, moto: Moto) -> Response:
        if not (id := re.search(r"\bh-[0-9a-f]+", self._allocations.get(token, ""))):
            return answer("DescribeHosts", "<hostSet/>")
        asked = {"Action": "DescribeHosts", "Version": API_VERSION, "HostId.1": id[0]}
        text = moto(asked).get_data(as_text=True)
        return Response(text.replace("<hostId>", f"<clientToken>{escape(token)}</clientToken><hostId>"))


def told_to_answer(code: str, status: int) -> Response:
    return error(code, f"The sandbox was told to answer {code}.", status)
