"""Failures that the user can cure. The command line prints them without a traceback."""

import sys
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import wraps


class LeaklabError(Exception):
    """Its message names the cause and the cure."""


class InputError(LeaklabError):
    """A setting or a file is wrong."""


class UnmetNeedError(InputError):
    """An adversary needs something that the target or the data does not offer."""


class TrainingError(LeaklabError):
    """A model could not be trained or queried as configured."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to `word`, or else lists some."""
    options = list(known)
    if nearest := get_close_matches(word, options, n=1):
        return f"Did you mean '{nearest[0]}'?"
    more = ", …" if len(options) > 30 else ""
    return f"Choose from: {', '.join(options[:30])}{more}."


def without_traceback(command: Callable[[], None]) -> Callable[[], None]:
    @wraps(command)
    def run() -> None:
        try:
            command()
        except LeaklabError as error:
            sys.exit(f"Error: {error}")
        except KeyboardInterrupt:
            print("Interrupted. Finished models are cached.", file=sys.stderr)
            sys.exit(130)

    return run
