"""What the name of a Red Hat CoreOS image says about it."""

import re
from datetime import date

from statecharts.model.evidence import ImageView

RED_HAT = "531415883065"
FIRST_WITH_SPEC_3 = 6  # each is the y of OpenShift 4.y
FIRST_WITH_IMDS_V2 = 7
OLDEST_SUPPORTED = 13
NAMED_FOR_RHEL = 19  # from here on, a name carries the version of RHEL instead


def release_of(image: ImageView | None) -> int | None:
    """rhcos-410.8.* is 4.1, whereas rhcos-410.84.* is 4.10."""
    found = re.match(r"rhcos-(\d{1,3})\.(\d+)\.", image.name) if image else None
    if found is None:
        return None
    if found.groups() == ("410", "8"):
        return 1
    return int(found[1][1:]) if found[1].startswith("4") and len(found[1]) > 1 else NAMED_FOR_RHEL


def built_on(image: ImageView) -> date | None:
    """By its name, since a copy is registered anew."""
    found = re.search(r"\.(20\d\d)(\d\d)(\d\d)", image.name)
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None


def minor(version: str) -> int | None:
    found = re.match(r"4\.(\d{1,3})\b", version)
    return int(found[1]) if found else None


def architecture_of(instance_type: str) -> str:
    """A guess from the family's name, for when EC2 cannot be asked. Graviton families have a g."""
    return "arm64" if re.match(r"a1\.|[a-z]+\d+g", instance_type) else "x86_64"
