"""Reads the API server's audit logs as a stream, and keeps the writes to Machines, sets, Nodes and pools."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import msgspec

from engine.apis.kind import Namespaces
from engine.apis.kinds import KINDS
from engine.apis.meta import Unreadable, Wire, utc
from engine.errors import cause_of
from engine.sources.dumps import layouts, opening
from projections.history.audit import Write

LONGEST_LINE = 8 * 2**20
FILE_NAME = re.compile(r"audit[^/]*\.(?:log|jsonl?)(?:\.gz)?$")
EVENT = re.compile(rb'"apiVersion": ?"audit\.k8s\.io/|"auditID": ?"')
WRITE = re.compile(rb'"verb": ?"(?:create|update|patch|delete)')
RESOURCE = re.compile(rb'"resource": ?"(?:machine|nodes)')
VERBS = ("create", "update", "patch", "delete", "deletecollection")
COUNTS_AS = {"patch": "update", "deletecollection": "delete"}
AUDITED = {
    (kind.group, kind.plural): kind
    for kind in KINDS
    if kind.plural in ("machines", "machinesets", "nodes", "machineconfigpools")
}


class Identity(Wire, frozen=True):
    username: str = ""


class Target(Wire, frozen=True):
    resource: str = ""
    api_group: str = ""
    namespace: str = ""
    name: str = ""
    subresource: str = ""


class Response(Wire, frozen=True):
    code: int = 0


class Event(Wire, frozen=True):
    verb: str
    request_received_timestamp: datetime
    user: Identity
    object_ref: Target = Target()
    response_status: Response = Response()
    impersonated_user: Identity | None = None
    user_agent: str = ""
    uri: str = msgspec.field(default="", name="requestURI")
    request_object: msgspec.Raw = msgspec.Raw()


_decoder = msgspec.json.Decoder(Event)


class AuditReader:
    def __init__(self, namespaces: Namespaces, warn: Callable[[str], None]) -> None:
        self.writes: list[Write] = []
        self.files = 0
        self._namespaces, self._warn = namespaces, warn

    def read(self, path: Path) -> bool:
        """Says whether it holds audit logs and no objects. A pipe is left alone: it can be read only once."""
        before = self.files
        try:
            if path.is_dir():
                return not self._read_members(opening.in_folder(path)) and self.files > before
            if not path.is_file():
                return False
            with path.open("rb") as file:
                stream = opening.decompressed(file)
                if opening.is_archive(stream):
                    return not self._read_members(opening.in_archive(stream, file)) and self.files > before
                self._read_stream(stream, str(path))
        except opening.DAMAGE:  # whoever reads its objects reports that
            return False
        return self.files > before

    def _read_members(self, members: Iterator[opening.Member]) -> bool:
        has_objects = False
        for member in members:
            before = self.files
            if member.open and FILE_NAME.search(member.path):
                try:
                    with member.open() as file:
                        self._read_stream(opening.decompressed(file), member.path)
                except opening.DAMAGE as error:
                    self._warn(f"warning: cannot read the audit log {member.path}: {cause_of(error)}")
            has_objects |= self.files == before and layouts.is_worth_a_look(member.path)
        return has_objects

    def _read_stream(self, stream: opening.Stream, name: str) -> None:
        if not EVENT.search(stream.head.partition(b"\n")[0]):
            return
        self.files += 1
        broken = 0
        try:
            for line in iter(partial(stream.buffered().readline, LONGEST_LINE), b""):
                if RESOURCE.search(line) and WRITE.search(line):
                    try:  # `oc adm node-logs` puts a Node's name before each line
                        self._take(_decoder.decode(line[line.find(b"{") :]))
                    except (ValueError, OverflowError, RecursionError, Unreadable):
                        broken += 1
        except opening.DAMAGE as error:
            self._warn(f"warning: the audit log {name} is damaged or cut off ({cause_of(error)})")
        if broken:
            self._warn(f"warning: {broken} of the writes in the audit log {name} cannot be read")

    def _take(self, event: Event) -> None:
        target = event.object_ref
        kind = AUDITED.get((target.api_group, target.resource))
        if not kind or event.verb not in VERBS or target.subresource not in ("", "scale"):
            return
        query: dict[str, Any] = parse_qs(event.uri.partition("?")[2])
        is_elsewhere = kind.namespaced and target.namespace != kind.namespace(self._namespaces)
        is_dry = "dryRun" in query or (event.verb == "delete" and b'"dryRun"' in bytes(event.request_object))
        if is_elsewhere or is_dry or not 200 <= event.response_status.code < 300:
            return
        user = event.user.username
        if event.impersonated_user:
            user += f" as {event.impersonated_user.username}"
        manager = query.get("fieldManager", [event.user_agent.partition("/")[0]])[0]
        is_created = event.response_status.code == 201  # an apply may create
        verb = "create" if is_created else COUNTS_AS.get(event.verb, event.verb)
        time = utc(event.request_received_timestamp)
        self.writes.append(Write(time, kind.name, target.name, verb, user, manager, bool(target.subresource)))
