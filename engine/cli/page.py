"""`machinelog replay -o html`: one page that needs no network."""

import sys

from engine.cli.replay import chosen
from engine.page.document import document
from projections.history.subjects import SubjectIndex
from projections.history.timeline import timeline
from statecharts.model.records import Record


def write_page(records: list[Record], name: str | None, origin: str) -> None:
    index = SubjectIndex()
    for record in records:
        index.feed(record)
    batch = timeline(records, chosen(index, name), name)
    sys.stdout.buffer.write(document(batch, origin.encode(errors="replace").decode(), is_live=False))
