"""The options that several commands share. Each is also MACHINELOG_<OPTION>."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from engine.cli import completion


def option(
    name: str, help: str, metavar: str | None = None, *short: str, offer: completion.Finder | None = None
) -> Any:
    variable = "MACHINELOG_" + name.removeprefix("--").replace("-", "_").upper()
    names = offer and completion.offering(offer)
    return typer.Option(name, *short, help=help, metavar=metavar, envvar=variable, autocompletion=names)


def argument(help: str, offer: completion.Finder | None = None, metavar: str | None = None) -> Any:
    return typer.Argument(help=help, metavar=metavar, autocompletion=offer and completion.offering(offer))


Output = Annotated[Literal["text", "json"], option("--output", "Text for people, or JSON.", None, "-o")]
Replicas = Annotated[
    int | None, option("--nats-replicas", "Copies of the log, in a NATS cluster. Default: 1.", "N")
]
At = Annotated[str | None, option("--at", "As of a record, an RFC 3339 time, or 10m ago.", "SEQ|TIME")]

SOURCE_OPTIONS = {
    "kubeconfig": option(
        "--kubeconfig", "Default: $KUBECONFIG, the Pod's account, or ~/.kube/config.", "PATH"
    ),
    "namespace": option("--namespace", "The Machine API's namespace.", "NAME", "-n"),
    "capi_namespace": option("--capi-namespace", "The Cluster API's namespace.", "NAME"),
    "nats": option("--nats", "The NATS server that holds the log.", "URL"),
    "cluster": option("--cluster", "The log's name, if NATS holds several.", "NAME", offer=completion.logs),
    "nats_creds": option("--nats-creds", "A NATS credentials file.", "PATH"),
    "nats_ca": option("--nats-ca", "The CA of NATS's certificate.", "PATH"),
    "nats_cert": option("--nats-cert", "A client certificate for NATS.", "PATH"),
    "nats_key": option("--nats-key", "That certificate's key.", "PATH"),
    "data_dir": option(
        "--data-dir", "Holds the log if there is no --nats. Default: ~/.local/state/machinelog.", "DIR"
    ),
    "file": option("--file", "An exported log or a dump. Repeatable; - is standard input.", "PATH", "-f"),
    "now": option("--now", "When the dump was taken.", "TIME"),
}


def sharing(command: Callable[..., None]) -> Callable[..., None]:
    """A command's first parameter is one of the classes in `source.py`, whose fields become its last options.

    Typer reads a command's options from its signature, so the wrapper gets one that lists the fields.
    """
    signature = inspect.signature(command)
    first, *own = signature.parameters.values()
    shared = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Annotated[field.type, SOURCE_OPTIONS[field.name]],
        )
        for field in dataclasses.fields(first.annotation)
        if field.name in SOURCE_OPTIONS
    ]

    @functools.wraps(command)
    def call(**given: object) -> None:
        command(first.annotation(**{field.name: given.pop(field.name) for field in shared}), **given)

    call.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
    return call
