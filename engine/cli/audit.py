"""Finds the audit logs among what `-f` names."""

from dataclasses import replace
from pathlib import Path

from engine.cli.source import Source
from engine.cli.terminal import warn
from engine.sources.audit_logs import AuditReader
from projections.history.audit import Audit


def take_audit_logs(source: Source) -> tuple[Source, Audit]:
    """The source without the paths that hold nothing else."""
    reader = AuditReader(source.namespaces, warn)
    rest = [path for path in dict.fromkeys(source.file or ()) if path == "-" or not reader.read(Path(path))]
    return replace(source, file=rest or None), Audit(reader.writes, reader.files)
