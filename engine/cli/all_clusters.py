"""`--all-clusters`: one command's answer for each log that a NATS server holds."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from engine.cli.reading import read_fleet
from engine.cli.source import Source
from engine.cli.terminal import say, say_json, warn
from engine.cli.values import Point
from engine.errors import NoSuchName, UserError
from statecharts.model.faults import fault_in
from statecharts.state.fleet import Fleet

# Prints text, or hands its JSON to the third argument. Says whether all is well.
Show = Callable[[Fleet, str, Callable[[object], None]], bool]


def show_each(source: Source, until: Point, show: Show, name: str | None, as_json: bool) -> int:
    """Gives the exit status. A cluster that has nothing called `name` is left out."""
    from engine.cli.live import clusters_in

    if source.file or source.cluster:
        raise UserError("--all-clusters reads every log in NATS, so it does not go with -f or --cluster")
    if isinstance(until, int):
        raise UserError("Each log numbers its own records, so with --all-clusters give --at a time")
    clusters, status = clusters_in(source), 0
    entries: list[dict[str, object]] = []
    for cluster in clusters:
        answers: list[object] = []
        try:
            fleet, origin = read_fleet(replace(source, cluster=cluster), until)
            if fleet.run.cluster != cluster:
                origin += f" (--cluster {cluster})"
            if not show(fleet, origin, answers.append):
                status = max(status, 1)
        except NoSuchName:
            continue
        except Exception as error:  # whatever is wrong with one log, the others are still shown
            why = str(error) if isinstance(error, UserError) else f"It cannot be read: {fault_in(error)}"
            warn(f"The log of {cluster} is not shown. {why}")
            status = 2
            entries.append({"cluster": cluster, "error": why})
            continue
        entries.append({"cluster": cluster, "error": None})
        if as_json:
            entries[-1] |= msgspec.to_builtins(answers[0])
        elif cluster != clusters[-1]:
            say()
    if not entries:
        raise UserError(f"There is no {name} to show in any of the logs of {', '.join(clusters)}.")
    if as_json:
        say_json({"clusters": entries})
    return status
