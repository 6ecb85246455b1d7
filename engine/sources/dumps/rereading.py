"""Opens a folder or an archive once more, for files whose worth shows only when all objects are known."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from engine.sources.dumps import opening


def members(paths: Iterable[Path]) -> Iterator[opening.Member]:
    for path in paths:
        with contextlib.suppress(*opening.DAMAGE):  # the first reading has warned of it
            if path.is_dir():
                yield from opening.in_folder(path)
            else:
                with path.open("rb") as file:
                    yield from opening.in_archive(opening.decompressed(file), file)
