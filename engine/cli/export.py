"""`machinelog export`."""

import sys

from engine.cli.options import Source
from engine.cli.reading import read
from engine.log.exports import writer
from statecharts.model.records import ClockCorrected


def export(source: Source) -> None:
    corrections: list[ClockCorrected] = []
    read(source, writer(sys.stdout.buffer, corrections), corrections=corrections)
