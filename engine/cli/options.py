"""The options that several commands share. Each is also MACHINELOG_<OPTION>."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

NAMESPACE = "openshift-machine-api"


def option(name: str, help: str, metavar: str | None = None, short: str = "") -> Any:
    variable = "MACHINELOG_" + name.removeprefix("--").replace("-", "_").upper()
    return typer.Option(name, *filter(None, [short]), help=help, metavar=metavar, envvar=variable)


Files = Annotated[
    list[str] | None, option("--file", "Read an exported log; - is standard input.", "PATH", "-f")
]
Nats = Annotated[str | None, option("--nats", "The NATS server that holds the log.", "URL")]
ClusterName = Annotated[str | None, option("--cluster", "Which log, if NATS holds several.", "NAME")]
DataDir = Annotated[
    Path | None,
    option("--data-dir", "Holds the log if there is no --nats. Default: ~/.local/state/machinelog.", "DIR"),
]
Kubeconfig = Annotated[
    str | None, option("--kubeconfig", "Default: $KUBECONFIG, the Pod's account, or ~/.kube/config.", "PATH")
]
Namespace = Annotated[str, option("--namespace", "Where the Machines are.", "NAME")]
Output = Annotated[Literal["text", "json"], option("--output", "Text for people, or JSON.", short="-o")]
At = Annotated[str | None, option("--at", "As of a record, an RFC 3339 time, or 10m ago.", "SEQ|TIME")]
