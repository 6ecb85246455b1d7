"""The `authority` chart: whose spec counts for a Machine or a set. While it is undecided, nobody acts."""

from statecharts.chart import Chart, Edge, State
from statecharts.views import Face


def claimed(face: Face) -> str:
    """The status decides. Until something has written it, the spec's wish stands."""
    return "" if face.set_aside else face.authority or face.wanted_authority or face.api


def may_act_on(face: Face) -> bool:
    return claimed(face) == face.api and not face.other_cloud


def machine_api_is_named(face: Face) -> bool:
    return claimed(face) == "MachineAPI"


def cluster_api_is_named(face: Face) -> bool:
    return claimed(face) == "ClusterAPI"


def handover_has_begun(face: Face) -> bool:
    return claimed(face) == "Migrating"


def nobody_is_named(face: Face) -> bool:
    return claimed(face) not in ("MachineAPI", "ClusterAPI", "Migrating")


AUTHORITY: Chart[Face] = Chart(
    "authority",
    [
        State("Undecided", "a readable authoritativeAPI", 60),
        State("MachineAPI"),
        State("ClusterAPI"),
        State("Migrating", "the handover to finish", 300),
    ],
    [
        Edge("Undecided ClusterAPI Migrating", "MachineAPI", machine_api_is_named),
        Edge("Undecided MachineAPI Migrating", "ClusterAPI", cluster_api_is_named),
        Edge("Undecided MachineAPI ClusterAPI", "Migrating", handover_has_begun),
        Edge("MachineAPI ClusterAPI Migrating", "Undecided", nobody_is_named),
    ],
)
