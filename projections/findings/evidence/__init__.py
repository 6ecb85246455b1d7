"""What several rules look up, and the sentences that they share."""

from statecharts.state.fleet import Fleet

MOST_NAMED = 10  # objects in one finding's evidence


def is_absence_real(fleet: Fleet) -> bool:
    """A file can lack an object that the cluster has. Only the cluster's own list shows that one is gone."""
    return not fleet.is_dump or fleet.run.is_listing
