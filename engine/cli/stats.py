"""`machinelog stats`, as text and as JSON."""

from datetime import timedelta

from engine.cli.reading import heading, read
from engine.cli.source import Source
from engine.cli.terminal import say, say_json, say_table, warn
from engine.cli.values import Point
from projections.history.stats import By, Spread, Stats, is_from
from projections.wording import span


def stats(source: Source, since: Point, by: By | None, as_json: bool) -> None:
    found = Stats(since, by)
    origin = read(source, found.feed)
    report = found.report()
    if not is_from(since, found.fleet.seq, found.fleet.now):
        warn("warning: the log ends before --since")
    if as_json:
        say_json(report)
        return
    say(heading(found.fleet, origin))
    groups = [([each["name"]], each) for each in report["groups"]] if by else [([], report)]
    first = [by.upper()] if by else []
    say_table(
        [*first, "WHAT", "COUNT", "P50", "P95", "MAX"],
        [
            [*name, what, *_figures(spread)]
            for name, each in groups
            for what, spread in ({"joins": each["joins"], "drains": each["drains"]} | each["states"]).items()
        ],
    )
    say()
    if failures := [[*name, *one.values()] for name, each in groups for one in each["failures"]]:
        say_table([*first, "FAILED", "CAUSE", "MACHINES"], failures)
    else:
        say("No failures")
    if report["inferred"]:
        say("These times are inferred from the timestamps of the objects that were still there")


def _figures(of: Spread) -> list[object]:
    return [
        of.count,
        *(None if each is None else span(timedelta(seconds=each)) for each in (of.p50, of.p95, of.max)),
    ]
