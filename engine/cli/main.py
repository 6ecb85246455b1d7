"""The commands and their options. Each imports what it needs, so that the light ones start quickly."""

import gc
import sys
from collections.abc import Callable
from typing import Annotated, Literal, NoReturn

import typer

from engine.cli import completion, rollout, values
from engine.cli.options import (
    AllClusters,
    At,
    Cluster,
    Output,
    Replicas,
    Servers,
    Source,
    names,
    option,
    sharing,
)
from engine.cli.reading import point_in, read, read_fleet
from engine.cli.terminal import say, say_json, start_logging, warn
from engine.errors import UserError
from statecharts.model.records import Record, Settings, Transitioned
from statecharts.state.fleet import Fleet

Since = Annotated[str | None, option("--since", "Begin at a record, a time, or 10m ago.", "SEQ|TIME")]

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(rollout.app, name="rollout")


def _show_version(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        from importlib.metadata import version

        say(f"machinelog {version('machinelog')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Explains and manages the Machines of an OpenShift or Kubernetes cluster on AWS.

    Start with `machinelog diagnose -f must-gather.tar.gz`, or with `machinelog demo`.
    """


@app.command()
@sharing
def run(
    servers: Servers,
    manage: Annotated[
        str, option("--manage", "What to change: all, or duties with commas. Default: nothing.", "DUTIES")
    ] = "",
    listen: Annotated[
        str, option("--listen", "The address of /healthz, /readyz and /metrics.", "HOST:PORT")
    ] = "127.0.0.1:8480",
    join_deadline: Annotated[
        str, option("--join-deadline", "How long an instance may take to become a Node.", "DURATION")
    ] = "15m",
    ec2_poll: Annotated[
        str, option("--ec2-poll", "How often EC2 is polled for all instances.", "DURATION")
    ] = "45s",
    removal_limit: Annotated[
        str, option("--removal-limit", "How many Machines machinelog may delete unasked.", "N/DURATION")
    ] = "20/1h",
    max_draining_sets: Annotated[
        int, option("--max-draining-sets", "In how many MachineSets rollouts may drain at once.", "N")
    ] = 1,
    retain: Annotated[str, option("--retain", "How much history the log keeps.", "DURATION")] = "30d",
    snapshot_every: Annotated[int, option("--snapshot-every", "Records between snapshots.", "N")] = 50_000,
    nats_replicas: Replicas = None,
    watch_timeout: Annotated[
        str, option("--watch-timeout", "How long a Kubernetes watch lasts before it is renewed.", "DURATION")
    ] = "2m",
    startup_timeout: Annotated[
        str, option("--startup-timeout", "How long to wait for NATS and the API server.", "DURATION")
    ] = "30s",
    log_format: Annotated[
        Literal["text", "json"], option("--log-format", "The format of the messages on standard error.")
    ] = "text",
) -> None:
    """Watch and record a cluster; with --manage, also act."""
    import asyncio

    from engine.apis.kind import Namespaces
    from engine.daemon.options import Options
    from engine.daemon.process import serve
    from engine.log.connection import Security
    from engine.processes import exit_now

    options = Options(
        duties=values.duties(manage),
        nats=servers.nats,
        data_dir=servers.folder,
        kubeconfig=servers.kubeconfig,
        namespaces=Namespaces(*servers.namespaces),
        listen=values.address(listen, "--listen"),
        settings=Settings(
            values.duration(join_deadline, "--join-deadline"),
            *values.limit(removal_limit, "--removal-limit"),
            max_draining_sets=values.count(max_draining_sets, "--max-draining-sets", 1000) or 1,
        ),
        startup_timeout=values.duration(startup_timeout, "--startup-timeout"),
        ec2_poll=values.lasting(ec2_poll, "--ec2-poll"),
        watch_timeout=values.lasting(watch_timeout, "--watch-timeout"),
        retain=values.lasting(retain, "--retain"),
        snapshot_every=values.count(snapshot_every, "--snapshot-every", 10**9) or 1,
        cluster=servers.cluster,
        nats_replicas=values.count(nats_replicas, "--nats-replicas", 5),
        nats_security=Security(*servers.nats_files),
    )
    start_logging(as_json=log_format == "json")
    with asyncio.Runner() as runner:
        runner.run(serve(options))
        exit_now()  # while the loop still takes signals, so that a second Ctrl-C does no harm


@app.command()
def demo(
    story: Annotated[
        str,
        typer.Argument(
            help="scale, rollout, custom-dhcp, old-boot-image, pool-move, double-machine "
            "or undeletable-machine."
        ),
    ] = "scale",
    keep: Annotated[bool, option("--keep", "Leave the sandbox up to try things in, until Ctrl-C.")] = False,
    capi: Annotated[
        str | None, option("--capi", "Install the Cluster API too, as v1beta1 or v1beta2.", "VERSION")
    ] = None,
) -> None:
    """Start a sandbox cluster and the daemon, and run a demo story."""
    try:
        from engine.demo.stories import play
    except ModuleNotFoundError as error:
        raise UserError(f"The demo needs {error.name}: install machinelog with its extra [sandbox]") from None
    play(story, keep, capi)


@app.command()
@sharing
def status(
    source: Source,
    pool: Annotated[
        str | None, typer.Argument(help="Only this MachineConfigPool.", autocompletion=names("pools"))
    ] = None,
    nodes: Annotated[bool, option("--nodes", "Show each Node's step in its pool's update.")] = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date, until Ctrl-C.")] = False,
    all_clusters: AllClusters = False,
    at: At = None,
    output: Output = "text",
) -> None:
    """Show Machines, sets, pools and sync, now or in the past."""
    from engine.cli.all_clusters import show_each
    from engine.cli.status import Status, Watcher
    from engine.cli.watching import watch_fleet

    values.refuse_path(pool, source.file)
    point, as_json = point_in(source, at, "--at"), output == "json"
    wanted = Status(pool, nodes, as_json, is_live=not source.file and at is None)
    if watch and all_clusters:
        raise UserError("--watch follows one log, so it does not go with --all-clusters")
    if watch:
        watch_fleet(source, at, Watcher(wanted).show)
    if all_clusters:
        raise typer.Exit(show_each(source, point, wanted.show, pool, as_json))
    wanted.show(*read_fleet(source, point))


@app.command()
@sharing
def diagnose(
    source: Source,
    name: Annotated[
        str | None,
        typer.Argument(
            help="Only this Machine, set, pool, Node, CSR or instance.", autocompletion=names("objects")
        ),
    ] = None,
    all_clusters: AllClusters = False,
    at: At = None,
    output: Output = "text",
) -> None:
    """Say what is wrong, the evidence, and what to do."""
    from engine.cli.all_clusters import show_each
    from engine.cli.diagnose import diagnose

    values.refuse_path(name, source.file)
    point, as_json = point_in(source, at, "--at"), output == "json"

    def show(fleet: Fleet, origin: str, write: Callable[[object], None] = say_json) -> bool:
        return diagnose(fleet, origin, name, as_json, not source.file and at is None, write)

    if all_clusters:
        raise typer.Exit(show_each(source, point, show, name, as_json))
    raise typer.Exit(0 if show(*read_fleet(source, point)) else 1)


@app.command()
@sharing
def preflight(
    cluster: Cluster,
    manage: Annotated[
        str, option("--manage", "The duties to check for: all, or some with commas. Default: none.", "DUTIES")
    ] = "",
    as_user: Annotated[
        str, option("--as", "Check this user or service account in place of yourself, as with oc.", "USER")
    ] = "",
    output: Output = "text",
) -> None:
    """Say what would not work in this cluster, and how to fix it. Changes nothing."""
    from engine.cli.preflight import preflight

    is_fine = preflight(cluster, values.duties(manage), as_user, as_json=output == "json")
    raise typer.Exit(0 if is_fine else 1)


@app.command()
@sharing
def replay(
    source: Source,
    name: Annotated[
        str | None,
        typer.Argument(
            help="A Machine, set, pool, Node or instance id.", autocompletion=names("past objects")
        ),
    ] = None,
    until: Annotated[
        str | None, option("--until", "Stop at a record, a time, or 10m ago.", "SEQ|TIME")
    ] = None,
    since: Since = None,
    changes: Annotated[
        bool, option("--changes", "Show only what people and other controllers changed.")
    ] = False,
    verify: Annotated[bool, option("--verify", "Decide again, and compare with the log.")] = False,
    follow: Annotated[bool, option("--follow", "Keep printing as the daemon writes, until Ctrl-C.")] = False,
    output: Annotated[
        Literal["text", "json", "html"],
        option("--output", "Text, JSON lines, or a page to step through.", short="-o"),
    ] = "text",
) -> None:
    """Show the history from the log, step by step."""
    from engine.cli import replay
    from engine.cli.audit import take_audit_logs
    from engine.cli.changes import ChangePrinter

    values.refuse_path(name, source.file)
    point = point_in(source, until, "--until")
    if follow and (source.file or until or verify or output == "html"):
        raise UserError(
            "--follow tails the live log, so it does not go with -f, --until, --verify or -o html"
        )
    if (since or changes) and (verify or output == "html"):
        raise UserError("--since and --changes do not go with --verify or -o html, which take the whole log")
    if verify or output == "html":
        from engine.cli.page import write_page

        records: list[Record] = []
        origin = read(source, records.append, point, as_stored=verify, corrections=[] if verify else None)
        if verify:
            raise typer.Exit(0 if replay.verify(records, len(records)) else 1)
        write_page(records, name, origin)
        return
    start = point_in(source, since, "--since")
    values.in_order(start, point)
    printer: ChangePrinter | replay.ReplayPrinter
    if changes:
        source, audit = take_audit_logs(source)
        printer = ChangePrinter(name, output == "json", follow, start, audit)
    else:
        printer = replay.ReplayPrinter(name, output == "json", follow, start)
    printer.flush(read(source, printer.feed, point, printer.flush if follow else None))


@app.command()
@sharing
def why(
    source: Source,
    name: Annotated[
        str,
        typer.Argument(
            help="A Machine, set, Node or instance id, even a deleted one.",
            autocompletion=names("past objects"),
        ),
    ],
    at: At = None,
    output: Output = "text",
) -> None:
    """Say why a Machine came, went or changed, and who asked."""
    from engine.cli.why import why

    why(source, name, point_in(source, at, "--at"), as_json=output == "json")


@app.command()
@sharing
def stats(
    source: Source,
    since: Since = None,
    by: Annotated[
        Literal["set", "type", "zone", "image"] | None, option("--by", "Give the figures for each of these.")
    ] = None,
    output: Output = "text",
) -> None:
    """Show how long joins and drains took, and what failed."""
    from engine.cli.stats import stats

    stats(source, point_in(source, since, "--since"), by, as_json=output == "json")


@app.command()
@sharing
def export(source: Source) -> None:
    """Write the log to standard output as JSON Lines."""
    from engine.cli.export import export

    export(source)


@app.command()
@sharing
def restore(
    servers: Servers,
    path: Annotated[str | None, typer.Argument(help="An exported log; - is standard input.")] = None,
    file: Annotated[str | None, option("--file", "The same as PATH.", "PATH", "-f")] = None,
    nats_replicas: Replicas = None,
) -> None:
    """Load an export into NATS or a data directory.

    It must have no log of that cluster yet.
    """
    import asyncio

    from engine.cli.restore import restore

    start_logging()
    if not (path or file) and sys.stdin.isatty():
        raise UserError("Name the export to restore: machinelog restore FILE")
    asyncio.run(restore(servers, path or file or "-", values.count(nats_replicas, "--nats-replicas", 5)))


@app.command()
def schema(
    of: Annotated[Literal["transitions", "inbox", "log"], typer.Argument(help="Which schema to write.")],
) -> None:
    """Write the JSON Schema of NATS messages or log records."""
    import msgspec

    from engine.sources.notices import Notice

    shapes: dict[str, object] = {"transitions": Transitioned, "inbox": Notice, "log": Record}
    say_json({"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(shapes[of]))


@app.command()
@sharing
def diagram(
    source: Source,
    chart: Annotated[str, typer.Argument(help="machine, launch, authority or rollout.")] = "machine",
    format: Annotated[
        Literal["mermaid", "dot", "svg"], option("--format", "svg needs Graphviz.")
    ] = "mermaid",
    machine: Annotated[
        str | None,
        option(
            "--machine",
            "Highlight the states that this Machine or set went through.",
            "NAME",
            offers="machines and sets",
        ),
    ] = None,
    counts: Annotated[bool, option("--counts", "Show how many Machines are in each state.")] = False,
    at: At = None,
) -> None:
    """Draw a statechart."""
    from engine.cli.diagram import diagram

    diagram(source, chart, format, machine, counts, point_in(source, at, "--at"))


def main() -> NoReturn:
    gc.set_threshold(20_000, 20, 20)  # by default, a large fleet is walked again and again as it is built
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    completion.rejoin_bash_words()
    try:
        app(prog_name="machinelog")
    except UserError as error:
        warn(str(error))
    except MemoryError:
        warn("There is not enough memory for this input. Give less of it at a time, or allow more memory.")
    sys.exit(2)
