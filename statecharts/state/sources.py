"""How complete our view of each kind is."""

from statecharts.model.records import SourceChanged

CAPI_KINDS = (
    "CapiMachine",
    "CapiMachineSet",
    "AWSMachine",
    "AWSMachineTemplate",
    "CapiCluster",
    "AWSCluster",
)
# While the view of any of these is lost, nothing is decided.
ESSENTIAL_KINDS = ("Machine", "MachineSet", "Node", "Infrastructure", "Brakes", *CAPI_KINDS)


class Sources(dict[str, dict[str, SourceChanged]]):
    """By kind, then scope. Only EC2 has several scopes: one for each region and set of credentials."""

    def is_synced(self, kind: str) -> bool:
        return {each.state for each in self.get(kind, {}).values()} == {"complete"}

    def api_is_missing(self, kind: str) -> bool:
        return any(each.lacking for each in self.get(kind, {}).values())

    def can_trust_absence(self, kind: str) -> bool:
        """Whether an object of this kind that we do not see is really absent."""
        return self.is_synced(kind) or (self.api_is_missing(kind) and self.is_synced(f"Capi{kind}"))

    def has_answered(self, kind: str) -> bool:
        """Whether we see all of this kind, or have learnt that we cannot."""
        return "" in self.get(kind, ()) and self[kind][""].state != "lost"
