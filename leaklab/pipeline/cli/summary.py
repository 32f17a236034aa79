"""The commands that act on a folder of results: `leaklab-summary` and `leaklab-upload`."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from leaklab.conf.schema import Tracking
from leaklab.errors import InputError
from leaklab.files import shown
from leaklab.pipeline.cli.command import command
from leaklab.pipeline.runs.output_folder import (
    SUMMARY_OUTPUTS,
    SUMMARY_PAGE,
    SUMMARY_TABLE,
    File,
    OutputFolder,
)
from leaklab.pipeline.runs.stored_jobs import StoredJob, read_jobs
from leaklab.pipeline.tracking.client import Upload, given_tracking

log = logging.getLogger(__name__)


def summarise(folder: Path, jobs: Sequence[StoredJob]) -> None:
    """Write the jobs' table and page, and say which of them have no result."""
    from leaklab.pipeline.reporting.spreadsheet import to_csv
    from leaklab.pipeline.summary.page import render_summary
    from leaklab.pipeline.summary.table import Summary

    summary = Summary.of(jobs)
    page = render_summary(summary, jobs, folder.resolve().name)
    OutputFolder(folder).write(File(SUMMARY_TABLE, to_csv(summary.table)), File(SUMMARY_PAGE, page))
    unfinished = [job for job in jobs if job.result is None]
    log.info("\n%d of %d jobs finished.", len(jobs) - len(unfinished), len(jobs))
    for job in unfinished[:20]:
        log.info("  %s: %s: %s", job.state, job.settings, _last_words(job))
    log.info(
        "Summary: %s\nTable:   %s", shown(folder / SUMMARY_PAGE), shown(folder / SUMMARY_TABLE)
    )


def _last_words(job: StoredJob) -> str:
    """For the owner's console: the whole message, or the end of a traceback."""
    return job.reason.splitlines()[-1] if job.reason.startswith("Traceback") else job.reason


@command
def main() -> None:
    """Run `leaklab-summary`."""
    folder, jobs, tracking = _read("leaklab-summary", "Tables and figures of a sweep.")
    OutputFolder(folder).refuse_obstacles(SUMMARY_OUTPUTS)
    upload = Upload(tracking, folder, "all")
    summarise(folder, jobs)
    upload.finish()


@command
def upload_main() -> None:
    """Run `leaklab-upload`."""
    folder, _, tracking = _read("leaklab-upload", "Log to MLflow the results that it lacks.")
    upload = Upload(tracking.model_copy(update={"enabled": True}), folder, "all")
    sys.exit(0 if upload.finish() else 1)


def _read(name: str, description: str) -> tuple[Path, list[StoredJob], Tracking]:
    parser = argparse.ArgumentParser(name, description=description)
    parser.add_argument("folder", type=Path, help="a sweep's or a job's folder, or one above them")
    parser.add_argument("settings", nargs="*", metavar="tracking.uri=…", help="default: the jobs'")
    arguments = parser.parse_args()
    jobs = read_jobs(arguments.folder)
    all_metadata = [job.metadata for job in jobs if "tracking" in job.metadata]
    if not all_metadata:
        raise InputError(
            f"There are no jobs under {arguments.folder}. Give a sweep's folder, such as "
            "multirun/DATE/TIME."
        )
    # Records leave the machine only if every job, or this command, allows it.
    earlier = all_metadata[0]["tracking"] | {
        "records": all(metadata["tracking"]["records"] for metadata in all_metadata)
    }
    return arguments.folder, jobs, given_tracking(arguments.settings, earlier)
