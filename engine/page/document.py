"""Puts the page's markup, style, script and data into one file."""

from base64 import b64encode
from functools import cache
from importlib.resources import files

import msgspec

from projections.history.timeline import Batch


def document(batch: Batch, origin: str, is_live: bool) -> bytes:
    data = msgspec.json.encode({"origin": origin, "isLive": is_live, "batch": batch})
    # With no `<` in it, nothing from the cluster can end the element that holds it.
    return _template(is_live).replace(b"{data}", data.replace(b"<", b"\\u003c"))


@cache
def _template(is_live: bool) -> bytes:
    """An import map of data: URLs lets the modules import each other by name within one file."""
    folder = files("engine.page")
    modules = {}
    for script in folder.joinpath("script").iterdir():
        encoded = b64encode(script.read_bytes()).decode()
        modules[script.name.removesuffix(".js")] = f"data:text/javascript;base64,{encoded}"
    return (
        folder.joinpath("page.html")
        .read_bytes()
        .replace(b"{connect}", b"'self'" if is_live else b"'none'")
        .replace(b"{style}", folder.joinpath("page.css").read_bytes())
        .replace(b"{modules}", msgspec.json.encode({"imports": modules}, order="sorted"))
    )
