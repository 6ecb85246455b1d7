"""The options that several commands share. Each is also MACHINELOG_<OPTION>."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from engine.cli import values

Names = Literal["clusters", "machines and sets", "objects", "past objects", "pools", "sets"]


def names(which: Names) -> Callable[[typer.Context], list[str]]:
    """What the shell offers for a parameter: a function of `completion`, which itself needs this module."""

    def offer(context: typer.Context) -> list[str]:
        from engine.cli import completion

        return completion.offer(context, completion.FINDERS[which])

    return offer


def option(
    name: str, help: str, metavar: str | None = None, short: str = "", offers: Names | None = None
) -> Any:
    variable = "MACHINELOG_" + name.removeprefix("--").replace("-", "_").upper()
    return typer.Option(
        name,
        *filter(None, [short]),
        help=help,
        metavar=metavar,
        envvar=variable,
        autocompletion=names(offers) if offers else None,
    )


Output = Annotated[Literal["text", "json"], option("--output", "Text for people, or JSON.", short="-o")]
Replicas = Annotated[
    int | None, option("--nats-replicas", "Copies of the log, in a NATS cluster. Default: 1.", "N")
]
AllClusters = Annotated[bool, option("--all-clusters", "Every log that NATS holds, one after another.")]
At = Annotated[str | None, option("--at", "As of a record, an RFC 3339 time, or 10m ago.", "SEQ|TIME")]


@dataclasses.dataclass(frozen=True)
class Cluster:
    """Where the cluster is."""

    kubeconfig: Annotated[
        str | None,
        option("--kubeconfig", "Default: $KUBECONFIG, the Pod's account, or ~/.kube/config.", "PATH"),
    ] = None
    namespace: Annotated[str, option("--namespace", "The Machine API's namespace.", "NAME", "-n")] = (
        "openshift-machine-api"
    )
    capi_namespace: Annotated[str, option("--capi-namespace", "The Cluster API's namespace.", "NAME")] = (
        "openshift-cluster-api"
    )

    @property
    def namespaces(self) -> tuple[str, str]:
        return values.namespace(self.namespace, "--namespace"), values.namespace(
            self.capi_namespace, "--capi-namespace"
        )


@dataclasses.dataclass(frozen=True)
class Servers(Cluster):
    """Where the log and the cluster are."""

    nats: Annotated[str | None, option("--nats", "The NATS server that holds the log.", "URL")] = None
    cluster: Annotated[
        str | None, option("--cluster", "The log's name, if NATS holds several.", "NAME", offers="clusters")
    ] = None
    nats_creds: Annotated[Path | None, option("--nats-creds", "A NATS credentials file.", "PATH")] = None
    nats_ca: Annotated[Path | None, option("--nats-ca", "The CA of NATS's certificate.", "PATH")] = None
    nats_cert: Annotated[Path | None, option("--nats-cert", "A client certificate for NATS.", "PATH")] = None
    nats_key: Annotated[Path | None, option("--nats-key", "That certificate's key.", "PATH")] = None
    data_dir: Annotated[
        Path | None,
        option(
            "--data-dir", "Holds the log if there is no --nats. Default: ~/.local/state/machinelog.", "DIR"
        ),
    ] = None

    @property
    def nats_files(self) -> tuple[Path | None, ...]:
        return self.nats_creds, self.nats_ca, self.nats_cert, self.nats_key

    @property
    def folder(self) -> Path:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        return self.data_dir or state / "machinelog"


@dataclasses.dataclass(frozen=True)
class Source(Servers):
    """What a command reads."""

    file: Annotated[
        list[str] | None,
        option("--file", "An exported log or a dump. Repeatable; - is standard input.", "PATH", "-f"),
    ] = None
    now: Annotated[str | None, option("--now", "When the dump was taken.", "TIME")] = None


def sharing(command: Callable[..., None]) -> Callable[..., None]:
    """A command's first parameter is one of the classes above, whose fields become its last options."""
    signature = inspect.signature(command)
    first, *own = signature.parameters.values()
    shared = [
        inspect.Parameter(
            each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.type
        )
        for each in dataclasses.fields(first.annotation)
    ]

    @functools.wraps(command)
    def call(**given: object) -> None:
        command(first.annotation(**{each.name: given.pop(each.name) for each in shared}), **given)

    call.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return call
