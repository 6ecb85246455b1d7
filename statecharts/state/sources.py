"""How complete our view of each kind is."""

from collections.abc import Iterable

from statecharts.model.records import SourceChanged

INFRA_KINDS = ("AWSMachine", "AWSMachineTemplate")
CAPI_KINDS = ("CapiMachine", "CapiMachineSet", *INFRA_KINDS, "CapiCluster", "AWSCluster")
# While the view of any of these is lost, nothing is decided.
ESSENTIAL_KINDS = ("Machine", "MachineSet", "Node", "Infrastructure", "Brakes", *CAPI_KINDS)


class Sources(dict[str, dict[str, SourceChanged]]):
    """By kind, then scope. Only EC2 has several scopes: one for each region and set of credentials.

    Every guard asks, so the answers are kept ready. Only `put` may change it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._synced: set[str] = set()
        self._missing: set[str] = set()
        self.essentials_have_answered = False

    def put(self, source: SourceChanged) -> None:
        kind = source.kind
        scopes = self.setdefault(kind, {})
        scopes[source.scope] = source
        if source.state == "retired":
            del scopes[source.scope]
        self._synced.discard(kind)
        if {scope.state for scope in scopes.values()} == {"complete"}:
            self._synced.add(kind)
        self._missing.discard(kind)
        if any(scope.lacking for scope in scopes.values()):
            self._missing.add(kind)
        self.essentials_have_answered = all(map(self.has_answered, ESSENTIAL_KINDS))

    def is_synced(self, kind: str) -> bool:
        return kind in self._synced

    def are_synced(self, kinds: Iterable[str]) -> bool:
        return self._synced.issuperset(kinds)

    def api_is_missing(self, kind: str) -> bool:
        return kind in self._missing

    def can_trust_absence(self, kind: str) -> bool:
        """Whether an object of this kind that we do not see is really absent."""
        return kind in self._synced or (kind in self._missing and f"Capi{kind}" in self._synced)

    def has_answered(self, kind: str) -> bool:
        """Whether we see all of this kind, or have learnt that we cannot."""
        return "" in self.get(kind, ()) and self[kind][""].state != "lost"
