"""How host names and IPs are compared."""

import ipaddress


def normal(name: str) -> str:
    """Hosts lower their name's case and drop its last dot, whatever DHCP said."""
    return name.lower().removesuffix(".")


def first_label(name: str) -> str:
    return name.lower().partition(".")[0]


def normal_ip(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return text
