"""Failures that the user can cure. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import ClassVar


class LeaklabError(Exception):
    """
    A failure whose message names the cause and the cure.

    The message is for the data's owner, and may quote a cell. Summaries, logs and MLflow get
    `shareable` instead, which holds only what the code that raised the error declared safe.
    """

    may_quote_data: ClassVar[bool] = True

    def __init__(self, message: str, shareable: str | None = None) -> None:
        super().__init__(message)
        self.shareable = shareable or (None if self.may_quote_data else message)


class InputError(LeaklabError):
    """A file, a model or a setting is wrong."""


class SettingError(InputError):
    """An input error that quotes settings, paths and counts alone, so all of it can be shared."""

    may_quote_data = False


class UnmetNeedError(SettingError):
    """An adversary needs something that the target or the data does not offer."""


class TrainingError(LeaklabError):
    """A model could not be trained or queried as configured."""

    may_quote_data = False


class StorageError(LeaklabError):
    """The output folder, the cache or the MLflow store cannot be used."""

    may_quote_data = False


def data_error(found: str, advice: str) -> InputError:
    """An error in two sentences: what was `found` is private, and the `advice` can be shared."""
    return InputError(f"{found} {advice}", shareable=advice)


@contextmanager
def wrap_user_errors(doing: str, cure: str) -> Iterator[None]:
    """Turn whatever a user's code raises into one message. Its own words stay private."""
    try:
        yield
    except LeaklabError:
        raise
    except Exception as error:
        cause = f"{doing}: {type(error).__name__}"
        raise InputError(f"{cause}: {str(error)[:600]}\n{cure}", f"{cause}. {cure}") from error


def shareable_reason(error: BaseException) -> str:
    """What may be said of any failure outside the owner's console and private files."""
    if isinstance(error, LeaklabError) and error.shareable:
        return error.shareable
    return f"It stopped with {type(error).__name__}. Its message is in the job's failure.txt."


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to `word`, or else lists some."""
    options = list(valid)
    if nearest := get_close_matches(word, options, n=1):
        return f"Did you mean '{nearest[0]}'?"
    more = ", …" if len(options) > 30 else ""
    return f"Choose from: {', '.join(options[:30])}{more}."
