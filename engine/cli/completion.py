"""The names that the shell offers. They come from where the command itself would read."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import typer

from engine.cli.default_source import ClusterOnly
from engine.cli.options import Names, Source
from engine.cli.reading import clusters_in, lists_the_cluster, read, read_fleet
from statecharts.model.records import InstanceSeen, NodeSeen, Record, Transitioned
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply

PATIENCE = 2.0
# Shells expand or evaluate what they are offered, and anyone may have written a dump.
HARMLESS = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")

Finder = Callable[[Source], Iterable[str]]


def _machines_and_sets(source: Source) -> list[str]:
    fleet = read_fleet(source)[0]
    return [each.name for each in fleet.machines.values()] + [each.name for each in fleet.sets.values()]


def _sets(source: Source) -> list[str]:
    return [each.name for each in read_fleet(source)[0].sets.values()]


def _pools(source: Source) -> list[str]:
    return list(read_fleet(source)[0].pools_by_name)


def _objects(source: Source) -> set[str]:
    from projections.findings.diagnosis import known_names

    return known_names(read_fleet(source)[0])


def _past_objects(source: Source) -> set[str]:
    """Also those that have gone since the newest snapshot. To read the whole log would take too long."""
    fleet, names = Fleet(), set[str]()

    def note(record: Record) -> None:
        apply(fleet, record)
        if isinstance(record, Transitioned):
            names.add(record.name)
        elif isinstance(record, NodeSeen | InstanceSeen):
            names.add(record.view.name if isinstance(record, NodeSeen) else record.view.id)

    read(source, note, skips=True)
    names.update(fleet.nodes, fleet.instances, fleet.pools_by_name)
    names.update(each.name for each in fleet.machines.values())
    return names.union(each.name for each in fleet.sets.values())


FINDERS: dict[Names, Finder] = {
    "clusters": clusters_in,
    "machines and sets": _machines_and_sets,
    "objects": _objects,
    "past objects": _past_objects,
    "pools": _pools,
    "sets": _sets,
}


def offer(context: typer.Context, find: Finder) -> list[str]:
    """A child process looks, so that it can be silenced, and stopped wherever it waits."""
    import multiprocessing

    try:
        with multiprocessing.get_context("fork").Pool(1, _silence) as pool:
            names = pool.apply_async(_look, (find, _source(context))).get(PATIENCE)
    except Exception:  # the command itself will say what is wrong
        return []
    return sorted(filter(HARMLESS.fullmatch, names))


def _source(context: typer.Context) -> Source:
    """The options so far, whose `~` the shell has not expanded yet."""
    given = {each.name: context.params.get(each.name) for each in dataclasses.fields(Source)}
    source = Source(**{name: value for name, value in given.items() if value})
    paths = ("data_dir", "nats_creds", "nats_ca", "nats_cert", "nats_key")
    expanded: dict[str, Any] = {name: Path(path).expanduser() for name in paths if (path := given[name])}
    expanded["kubeconfig"] = source.kubeconfig and os.path.expanduser(source.kubeconfig)
    expanded["file"] = [os.path.expanduser(each) for each in source.file or ()]
    kind = Source if "nats" in context.params else ClusterOnly  # the others always ask the cluster
    return kind(**vars(source) | expanded)


def _silence() -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nothing, stream)


def _look(find: Finder, source: Source) -> set[str]:
    """A key press starts no nats-server, and takes nothing from a pipe."""
    from engine.log import server

    if source.file:
        can_read = all(Path(each).is_file() or Path(each).is_dir() for each in source.file)
    else:
        can_read = bool(source.nats) or lists_the_cluster(source) or server.is_served(source.folder)
    return set(find(source)) if can_read else set()


def rejoin_bash_words() -> None:
    """Bash splits words at `:`, `=` and `@`, so typer would take the URL's scheme for the server."""
    if os.environ.get("_MACHINELOG_COMPLETE") == "complete_bash":
        words, cursor = os.environ["COMP_WORDS"].split("\n"), int(os.environ["COMP_CWORD"])
        if len(words) > 1:
            before = re.sub(r"\n?([:=@]+)\n?", r"\1", "\n".join(words[:cursor]).removesuffix("\n="))
            os.environ["COMP_WORDS"] = "\n".join([before, *words[cursor:]])
            os.environ["COMP_CWORD"] = str(before.count("\n") + 1)
