"""What all commands share: the log on the console, and errors as one message."""

import logging
import sys
from collections.abc import Callable
from functools import wraps

from leaklab.errors import LeaklabError
from leaklab.pipeline.reporting.console import log_to_console

_INTERRUPTED = 130


def command(function: Callable[[], None]) -> Callable[[], None]:
    """Make a function a console command. An error that the user can cure has no traceback."""

    @wraps(function)
    def run() -> None:
        log_to_console()
        try:
            function()
        except LeaklabError as error:
            sys.exit(f"Error: {error}")
        except KeyboardInterrupt:
            logging.getLogger(__name__).warning("Interrupted. Finished models are cached.")
            sys.exit(_INTERRUPTED)

    return run
