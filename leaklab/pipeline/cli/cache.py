"""The `leaklab-cache` command: show the cache's size, and prune it."""

import argparse
import logging
import math
import time
from pathlib import Path

from leaklab.conf.schema import Options
from leaklab.models.store.cache import Cache
from leaklab.pipeline.cli.command import command

log = logging.getLogger(__name__)


def _amount(text: str) -> float:
    if not 0 <= (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError("it should be zero or more")
    return value


@command
def main() -> None:
    """Run `leaklab-cache`."""
    parser = argparse.ArgumentParser(
        "leaklab-cache", description="Show the size of the model cache, and prune it."
    )
    parser.add_argument("folder", nargs="?", metavar="cache_dir=…", help="default: the jobs'")
    parser.add_argument("--max-gb", type=_amount, help="drop the least recently used, down to this")
    parser.add_argument("--max-days", type=_amount, help="drop what was not used for so long")
    parser.add_argument(
        "--answers", action="store_true", help="also drop the saved answers of HTTP services"
    )
    arguments = parser.parse_args()
    given = arguments.folder and Path(arguments.folder.removeprefix("cache_dir="))
    cache = Cache(Options(cache_dir=given).cache_folder)
    everything = sorted(cache.entries(), key=lambda entry: entry.used)
    entries = [entry for entry in everything if arguments.answers or not entry.is_paid]
    size, dropped = sum(entry.size for entry in entries), 0
    for entry in entries:
        large = arguments.max_gb is not None and size > 1e9 * arguments.max_gb
        old = (
            arguments.max_days is not None
            and entry.used < time.time() - 86_400 * arguments.max_days
        )
        if (large or old) and cache.drop(entry.key):
            size, dropped = size - entry.size, dropped + 1
    if arguments.max_gb is not None or arguments.max_days is not None:
        log.info(f"Dropped {dropped:,} models.")
    log.info(f"{cache.root}: {len(entries) - dropped:,} models, {size / 1e9:.3f} GB")
    if kept := len(everything) - len(entries):
        log.info(f"It also holds {kept:,} sets of paid answers, which only --answers drops.")
