"""Which proxy a URL is reached through. OpenShift's NO_PROXY holds address ranges, which urllib ignores."""

from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies

DEFAULT_PORTS = {"http": 80, "https": 443}


def proxy_for(url: str, proxies: Mapping[str, str] | None = None) -> str:
    """Empty for a direct connection. `proxies` has the keys http, https and no; by default they are ours."""
    proxies = getproxies() if proxies is None else proxies
    parts = urlsplit(url)
    if not (proxy := proxies.get(parts.scheme, "").strip()):
        return ""
    host, port = (parts.hostname or "").rstrip("."), parts.port or DEFAULT_PORTS.get(parts.scheme)
    if any(_exempts(entry.strip().lower(), host, port) for entry in proxies.get("no", "").split(",")):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, host: str, port: int | None) -> bool:
    """An entry is `*`, a range, an address or a domain. The last two may name a port."""
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, only = entry.rpartition(":")
        if only != str(port):
            return False
    try:
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.removeprefix("*.").strip(".")
        return entry == "*" or (bool(domain) and (host == domain or host.endswith(f".{domain}")))
