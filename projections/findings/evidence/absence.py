"""A file can lack an object that the cluster has, so only the cluster's own list shows that one is gone."""

from statecharts.state.fleet import Fleet


def is_absence_real(fleet: Fleet) -> bool:
    return not fleet.is_dump or fleet.run.is_listing
