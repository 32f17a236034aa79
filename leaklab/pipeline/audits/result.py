"""What every audit's result holds, and how it is shown unless the audit knows better."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from leaklab.data.dataset import Data
from leaklab.models.external.provenance import Provenance
from leaklab.models.recipe import Guarantee
from leaklab.models.store.cache import TrainingRecord
from leaklab.models.store.cached_store import CachedStore
from leaklab.pipeline.reporting.pages import render_page
from leaklab.pipeline.reporting.spreadsheet import to_csv
from leaklab.pipeline.reporting.wording import figure, measure_name, metric_name
from leaklab.pipeline.runs.output_folder import REPORT, SCORES, File
from leaklab.pipeline.runs.stored_jobs import SummaryMetrics
from leaklab.pipeline.stats.flatten import IF_SET, INLINE, NOT_STORED, named_values

Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class DataSummary:
    """What was audited on. `split` holds any counts that are particular to the kind of audit."""

    name: str
    digest: str
    records: int
    features: int
    classes: int
    notes: Sequence[str]
    split: Annotated[Any, INLINE] = None

    @classmethod
    def of(cls, data: Data, split: Any = None, notes: Sequence[str] = ()) -> Self:
        """The summary of a data set, with further notes after its own."""
        return cls(
            name=data.name,
            digest=data.records.digest,
            records=len(data.records),
            features=int(np.prod(data.records.shape)),
            classes=len(data.records.classes),
            notes=[*data.notes, *data.encoding_notes, *notes],
            split=split,
        )


@dataclass(frozen=True)
class ModelsSummary:
    """
    The targets, or the shadows.

    Attributes:
        utility: Estimates by name, such as `test_accuracy`.
        trained: How many of them this job trained, in `seconds` of one core or device.
        own_recipe: For shadows, whether they are trained as the target was.
    """

    utility: Annotated[Mapping[str, Any], INLINE] = field(default_factory=dict)
    count: int = 0
    trained: int = 0
    learned_nothing: int = 0
    seconds: float = 0.0
    dp: Annotated[Guarantee | None, IF_SET] = None
    own_recipe: Annotated[bool | None, IF_SET] = None
    trainings: Annotated[Sequence[TrainingRecord], NOT_STORED] = ()

    @classmethod
    def of(cls, trainings: Mapping[str, TrainingRecord], store: CachedStore, **more: Any) -> Self:
        """The summary of these models, which are keyed as in the store."""
        trained = [record for key, record in trainings.items() if key in store.trained]
        return cls(
            count=len(trainings),
            trained=len(trained),
            learned_nothing=sum(not record.learned for record in trainings.values()),
            seconds=sum(record.seconds for record in trained),
            trainings=list(trainings.values()),
            **more,
        )

    def utility_in_words(self) -> str:
        """A sentence for each measure that is known on the training rows."""
        values: dict[str, Any] = {
            name: getattr(one, "value", None) for name, one in self.utility.items()
        }
        measures = [name.removeprefix("train_") for name in values if name.startswith("train_")]
        if "rmse" in measures:
            measures.remove("error")  # It is the same figure, squared.
        sentences = []
        for name in measures:
            train, test = values[f"train_{name}"], values.get(f"test_{name}")
            if train is not None:
                on_others = "" if test is None else f", test {figure(test)}"
                sentences.append(f"Train {measure_name(name)} {figure(train)}{on_others}.")
        return " ".join(sentences)


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditResult(ABC):
    """
    An audit's part of `result.json`, and the files that show it.

    Attributes:
        title: The kind of audit, as a report's heading.
        table_metrics: The attacks' metrics in the console's table.
        summary_metrics: Those that a sweep's summary draws and lists.
        attacks: By name, a dataclass of each attack's metrics.
        skipped: By name, why an attack did not run.
        provenance: What identifies a user's model.
    """

    title: ClassVar[str]
    table_metrics: ClassVar[tuple[str, ...]]
    summary_metrics: ClassVar[SummaryMetrics | None] = None

    verdict: Verdict | None = None
    data: DataSummary
    target: ModelsSummary = ModelsSummary()
    shadows: ModelsSummary = ModelsSummary()
    attacks: Mapping[str, Any]
    skipped: Mapping[str, str] = field(default_factory=dict)
    device: str = "cpu"
    provenance: Annotated[Provenance | None, NOT_STORED] = None

    @abstractmethod
    def headline(self) -> str:
        """One line on what was asked."""

    @abstractmethod
    def scores(self) -> pd.DataFrame:
        """The content of `scores.csv`."""

    def conclusion(self) -> list[str]:
        """The verdict and its reasons, as lines for the console."""
        return [f"Verdict: {self.verdict}."] if self.verdict else []

    def table_rows(self) -> Iterator[tuple[str, Any]]:
        """The name and the metrics of each row of the console's table."""
        yield from self.attacks.items()

    def table(self) -> list[list[str]]:
        """A header, then the table's rows, as text."""
        rows = [(name, named_values(metrics)) for name, metrics in self.table_rows()]
        columns = [key for key in self.table_metrics if any(key in values for _, values in rows)]
        cells = [[name, *(str(values.get(key, "n/a")) for key in columns)] for name, values in rows]
        return [["Adversary", *map(metric_name, columns)], *cells]

    def notes(self) -> Iterator[str]:
        """What a reader must know before trusting the figures."""
        target, shadows = self.target, self.shadows
        if target.learned_nothing and target.count == 1:
            yield "The target learned nothing: it is no better than a constant guess."
        elif target.learned_nothing:
            yield f"{target.learned_nothing} of {target.count} targets learned nothing."
        if shadows.learned_nothing:
            yield f"{shadows.learned_nothing} of {shadows.count} shadows learned nothing."
        if dp := target.dp:
            yield (
                f"DP-SGD spent ε = {dp.epsilon:.3g} at δ = {dp.delta:g} per row. That does not "
                f"cover {'; '.join(dp.uncovered)}. Its noise is seeded: for study only."
            )
        yield from (f"Skipped {name}: {why}" for name, why in self.skipped.items())
        yield from self.data.notes

    def report(self, job: Any) -> str:
        """The content of `report.html`. `job` is the `JobResult` that holds this result."""
        return render_page("audit.html", job=job, result=self, title=job.title)

    def more_files(self, job: Any, report: str) -> Iterator[File]:
        """Any files beside the scores and the report."""
        yield from ()

    def files(self, job: Any) -> list[File]:
        """All of this audit's files."""
        report, scores = self.report(job), File(SCORES, to_csv(self.scores()), private=True)
        return [scores, File(REPORT, report), *self.more_files(job, report)]
