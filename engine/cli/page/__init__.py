"""`machinelog replay -o html`: one page that needs no network."""

import sys
from importlib.resources import files

import msgspec

from engine.cli.replay import chosen
from projections.history.subjects import SubjectIndex
from projections.history.timeline import timeline
from statecharts.model.records import Record


def write_page(records: list[Record], name: str | None, origin: str) -> None:
    index = SubjectIndex()
    for record in records:
        index.feed(record)
    data = timeline(records, chosen(index, name), name) | {"origin": origin.encode(errors="replace").decode()}
    page, style, script = (
        files(__name__).joinpath(f"page.{each}").read_bytes() for each in ("html", "css", "js")
    )
    # With no `<` in it, nothing from the cluster can end the element that holds it.
    embedded = msgspec.json.encode(data).replace(b"<", b"\\u003c")
    sys.stdout.buffer.write(
        page.replace(b"{style}", style).replace(b"{script}", script).replace(b"{data}", embedded)
    )
