"""The console: where leaklab's log goes in a command, and plain tables for it."""

import io
import logging
import sys
from collections.abc import Sequence


class _ConsoleHandler(logging.Handler):
    """Progress goes to standard output, and warnings to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        stream = sys.stdout if record.levelno < logging.WARNING else sys.stderr
        print(self.format(record), file=stream, flush=True)


_HANDLER = _ConsoleHandler()


def log_to_console() -> None:
    """Show leaklab's log. Commands call this; a program that imports leaklab sets up its own."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console whose encoding lacks a character such as ε would otherwise crash on it.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("leaklab")
    logger.addHandler(_HANDLER)
    logger.setLevel(logging.INFO)
    logger.propagate = False


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows as lines, with their columns lined up."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
