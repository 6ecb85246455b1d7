"""`python -m tests.recorded.names FOLDER` writes down every name that this version can store.

Class names appear only as labels. What counts is the paths that lead from a record type to a field or value.
"""

import json
import sys
from pathlib import Path

from msgspec import inspect

from engine.apis.kinds import KINDS
from engine.log.exports import Header
from engine.log.messages import Message
from engine.log.snapshots import Manifest
from projections.history.diagrams import CHARTS
from statecharts.state.snapshot import Snapshot

ROOTS = {"message": Message, "export": Header, "manifest": Manifest, "snapshot": Snapshot}


def stored_names():
    structs = {}

    def shapes(type):
        """`<Label>` is a struct, `=text` a fixed value, and anything else a plain type."""
        match type:
            case inspect.StructType():
                if (label := type.cls.__name__) not in structs:
                    structs[label] = {type.tag_field: [f"={type.tag}"]} if type.tag else {}
                    structs[label] |= {each.encode_name: shapes(each.type) for each in type.fields}
                return [f"<{label}>"]
            case inspect.LiteralType():
                return [f"={each}" for each in type.values]
            case inspect.UnionType():
                return sorted(one for each in type.types for one in shapes(each))
            case inspect.TupleType():
                return [f"[{at}]{one}" for at, each in enumerate(type.item_types) for one in shapes(each)]
            case inspect.DictType():
                return [f"{{}}{one}" for one in shapes(type.value_type)]
            case inspect.CollectionType():
                return [f"[]{one}" for one in shapes(type.item_type)]
        return [type.__class__.__name__.removesuffix("Type").lower()]

    return {
        "roots": {name: shapes(inspect.type_info(type)) for name, type in ROOTS.items()},
        "structs": dict(sorted(structs.items())),
        "states": {name: sorted(chart.states) for name, chart in CHARTS.items()},
        "guards": {name: sorted({e.guard.name for e in chart.edges}) for name, chart in CHARTS.items()},
        "kinds": sorted(each.name for each in KINDS),
    }


def paths(names):
    def below(path, shapes, within):
        for shape in shapes:
            container, is_struct, label = shape.removesuffix(">").partition("<")
            if not is_struct:
                yield f"{path}: {shape}"
            elif label not in within:
                fields = names["structs"][label]
                tag = (
                    "".join(fields["type"])
                    if len(fields.get("type", ())) == 1 and "=" in fields["type"][0]
                    else ""
                )
                for field, inner in fields.items():
                    yield from below(f"{path}{container}{tag}.{field}", inner, {*within, label})

    found = {one for root, shapes in names["roots"].items() for one in below(root, shapes, ())}
    for part in ("states", "guards"):
        found |= {f"{part} of {chart}: {name}" for chart, listed in names[part].items() for name in listed}
    return found | {f"kind: {name}" for name in names["kinds"]}


def write(names, folder):
    """One struct or chart a line, so that a change is easy to review."""

    def lines(part):
        inner = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in part.items())
        return f"{{\n{inner}\n }}"

    parts = (
        f' "{key}": {lines(part) if isinstance(part, dict) else json.dumps(part)}'
        for key, part in names.items()
    )
    (folder / "names.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    write(stored_names(), Path(sys.argv[1]))
