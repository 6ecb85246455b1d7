"""Stands in for a terminal, and keeps what is written to it."""

import io


class Terminal(io.StringIO):
    def isatty(self):
        return True
