"""How EC2's query protocol writes requests, answers and errors."""

from collections.abc import Callable
from xml.sax.saxutils import escape

from werkzeug.wrappers import Response

API_VERSION = "2016-11-15"

Params = dict[str, str]
Moto = Callable[[Params], Response]  # passes a request on to moto


def listed(params: Params, name: str) -> set[str]:
    """A list is sent as `name.1`, `name.2` and so on."""
    return {value for key, value in params.items() if key.rpartition(".")[0] == name}


def answer(action: str, body: str) -> Response:
    namespace = f"http://ec2.amazonaws.com/doc/{API_VERSION}/"
    return Response(f'<{action}Response xmlns="{namespace}">{body}</{action}Response>')


def error(code: str, message: str, status: int = 400) -> Response:
    errors = f"<Errors><Error><Code>{code}</Code><Message>{escape(message)}</Message></Error></Errors>"
    return Response(f"<Response>{errors}<RequestID>sandbox</RequestID></Response>", status)


def token_mismatch() -> Response:
    return error("IdempotentParameterMismatch", "The token was used with other parameters.")
