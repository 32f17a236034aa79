"""A job's life in its output folder: the lock, older results, its files, failure and upload."""

import logging
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from leaklab.conf.schema import Tracking
from leaklab.errors import LeaklabError, shareable_reason
from leaklab.files import read_json, shown
from leaklab.pipeline.runs.output_folder import (
    FAILURE,
    JOB,
    RECORDS_PAGE,
    REPORT,
    RESULT,
    SCORES,
    File,
    OutputFolder,
)
from leaklab.pipeline.tracking.client import Upload, serialise_tracking

if TYPE_CHECKING:
    from leaklab.pipeline.job import Job
    from leaklab.pipeline.job_result import JobResult

_LISTED_FILES = {
    REPORT: "Report: ",
    RESULT: "Figures:",
    SCORES: "Scores: ",
    RECORDS_PAGE: "Records:",
}
log = logging.getLogger(__name__)


class FolderRun:
    """
    One job in its folder. It needs none of the heavy libraries until it is given the job.

    Args:
        metadata: The job's `names`, `overrides` and `started`, for `job.json`.
        sweep: The plan of the sweep that it belongs to, whose launcher does the uploading.
        arguments: The command's, so that none of its inputs is moved.
    """

    def __init__(
        self,
        folder: OutputFolder,
        metadata: Mapping[str, Any],
        sweep: Mapping[str, Any] | None = None,
        arguments: Sequence[str] = (),
    ) -> None:
        self.folder, self.arguments, self.in_sweep = folder, arguments, sweep is not None
        tracking = sweep["tracking"] if sweep else serialise_tracking(Tracking())
        self.metadata = {"sweep": sweep and sweep["id"], **metadata, "tracking": tracking}
        self._upload: Upload | None = None
        self._earlier: dict[str, Any] | None = None
        self._is_claimed = False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other jobs out of the folder until this one is uploaded, and record any failure."""
        with self.folder.held():
            try:
                self._earlier = self._earlier_result()
                yield
            except Exception as error:
                self._record_failure(error)
                raise
            finally:
                if self._upload:
                    self._upload.cancel()

    def start(self, tracking: Tracking) -> None:
        """Claim the folder. MLflow's store opens in another process while this one trains."""
        if not self.in_sweep:
            self.metadata["tracking"] = serialise_tracking(tracking)
        if self._earlier is None:
            self._claim()
        if not self.in_sweep:
            self._upload = Upload(tracking, self.folder.path, "job")

    def finish(self, job: "Job") -> "JobResult | None":
        """Run the job and write its files. None if a sweep has finished this very job before."""
        prepared, earlier = job.prepare(), self._earlier
        has_same_inputs = earlier and prepared.inputs and earlier["inputs"] == prepared.inputs
        if earlier and has_same_inputs and earlier["config"] == prepared.config:
            log.info("Already finished, with the same data, settings and code.")
            return None
        self._claim()
        result = prepared.run()
        self.folder.write(*result.files())
        written = [name for name in _LISTED_FILES if (self.folder.path / name).exists()]
        places = [f"{_LISTED_FILES[name]} {shown(self.folder.path) / name}" for name in written]
        log.info("%s\n\n%s", result, "\n".join(places))
        if self._upload:
            self._upload.finish()
        return result

    def _earlier_result(self) -> dict[str, Any] | None:
        """What this same job of this same sweep left, before the sweep was taken up again."""
        earlier = self.folder.metadata() or {}
        is_same = all(earlier.get(key) == self.metadata[key] for key in ("sweep", "overrides"))
        return read_json(self.folder.path / RESULT) if self.in_sweep and is_same else None

    def _claim(self) -> None:
        if not self._is_claimed:
            self.folder.retire_results(self.arguments)
            self.folder.write(File.of_json(JOB, self.metadata))
            self._is_claimed = True

    def _record_failure(self, error: Exception) -> None:
        is_curable = isinstance(error, LeaklabError)
        reason = str(error) if is_curable else "".join(traceback.format_exception(error))
        with suppress(LeaklabError, OSError):
            self._claim()
            metadata = File.of_json(JOB, self.metadata | {"failure": shareable_reason(error)})
            self.folder.write(metadata, File(FAILURE, reason.rstrip() + "\n", private=True))
