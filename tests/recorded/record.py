"""`python -m tests.recorded.record FOLDER [STORY...]` plays the demo's stories, and keeps their logs.

Record into a new folder when the format is raised. The files of a released format are never changed.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from rich.console import Console

from engine.demo.stage import Stage
from engine.demo.stories import STORIES, capi_version_for
from engine.log.exports import read_export, writer
from engine.sandbox.cluster import Sandbox
from engine.sandbox.daemon import Daemon
from engine.sources.dumps.opening import decompressed
from statecharts.state import snapshot
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply


def records_in(path):
    with open(path, "rb") as file:
        return list(read_export(decompressed(file).buffered(), path.name, print))


def record(story, folder):
    with (
        tempfile.TemporaryDirectory() as scratch,
        Sandbox(Path(scratch), capi_version=capi_version_for(story)) as sandbox,
    ):
        if capi_version_for(story):
            sandbox.install_capi_cluster()
        daemon = Daemon(Path(scratch) / "daemon", sandbox.env())
        STORIES[story](Stage(sandbox, daemon, Console()))
        daemon.stop()
        text, status = daemon.read("export"), daemon.read("status", "-o", "json")
    text = text.replace(json.loads(text.splitlines()[1])["writer"], "recorder")  # it holds a host name
    (folder / f"{story}.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    (folder / f"{story}.status.json").write_text(status)

    records, fleet = records_in(folder / f"{story}.jsonl.gz"), Fleet()
    middle = [each for each in records if each.time <= records[len(records) * 2 // 3].time]
    for each in middle:
        apply(fleet, each)
    with gzip.GzipFile(folder / f"{story}.from-snapshot.jsonl.gz", "wb", mtime=0) as file:
        write = writer(file)
        for each in [snapshot.take(fleet), *records[len(middle) :]]:
            write(each)


if __name__ == "__main__":
    for name in sys.argv[2:] or STORIES:
        record(name, Path(sys.argv[1]))
