"""A progress bar with the time that is left."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from leaklab.models.training.workers import Progress


@contextmanager
def progress_bar(title: str, delay: float = 0, is_shown: bool = True) -> Iterator[Progress]:
    """Gives what moves the bar. It appears after `delay` seconds."""
    with tqdm(
        total=1000,
        desc=title,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        delay=delay,
        smoothing=0,
        disable=not is_shown,
    ) as bar:

        def advance(share: float) -> None:
            bar.update(round(1000 * share) - bar.n)

        yield advance
