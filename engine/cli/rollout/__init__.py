"""`machinelog rollout` and its subcommands."""

from typing import Annotated

import typer

from engine.cli import completion
from engine.cli.options import At, Output, argument, sharing
from engine.cli.source import Cluster, Source

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Replace the outdated Machines of a set.")
AnySet = Annotated[str | None, argument("Only this MachineSet.", completion.sets, "[SET]")]
Set = Annotated[str, argument("The MachineSet.", completion.sets, "SET")]
# Not from the environment, where a forgotten value would replace every Machine.
All = Annotated[bool, typer.Option("--all", help="Every Machine, whether or not it is outdated.")]


@app.command()
@sharing
def plan(source: Source, name: AnySet = None, all: All = False, output: Output = "text") -> None:
    """Show which Machines are due, why, and what would block their drains. Changes nothing."""
    from engine.cli.rollout.planning import show_plan

    show_plan(source, name, all, as_json=output == "json")


@app.command()
@sharing
def status(
    source: Source,
    name: AnySet = None,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Follow until it is complete or stalled.")
    ] = False,
    at: At = None,
    output: Output = "text",
) -> None:
    """Show the progress of rollouts."""
    from engine.cli.rollout.progress import show_progress

    show_progress(source, name, watch, at, as_json=output == "json")


@app.command()
@sharing
def start(cluster: Cluster, name: Set, all: All = False) -> None:
    """Ask for one rollout of the Machines that are due now."""
    from engine.cli.rollout import annotating

    annotating.start(cluster, name, all)


@app.command()
@sharing
def pause(cluster: Cluster, name: Set) -> None:
    """Create and remove no more Machines until it is resumed."""
    from engine.cli.rollout import annotating

    annotating.pause(cluster, name)


@app.command()
@sharing
def resume(cluster: Cluster, name: Set) -> None:
    """Go on after a pause, try again after a failure, or stop waiting for pods."""
    from engine.cli.rollout import annotating

    annotating.resume(cluster, name)


@app.command()
@sharing
def abort(cluster: Cluster, name: Set) -> None:
    """Stop, and delete the replacements that have not joined the set."""
    from engine.cli.rollout import annotating

    annotating.abort(cluster, name)
