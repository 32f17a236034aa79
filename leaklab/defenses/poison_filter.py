"""Drop the rows whose labels look flipped, as SNAP's authors propose."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field
from sklearn.exceptions import ConvergenceWarning

from leaklab.data.records import Records
from leaklab.data.tasks import ClassificationSignals
from leaklab.defenses.defense import Defense, Stage, require_classifier
from leaklab.defenses.wrapped import Wrapped
from leaklab.hashing import stream
from leaklab.models.architectures.scikit_learn import Logistic
from leaklab.models.plan import Plan
from leaklab.models.recipe import Guarantee, Model, Recipe, guarantee_of
from leaklab.models.training.workers import Progress, ignore_progress

_JUDGE = Logistic(max_iter=100)


class PoisonFilter(Defense):
    """
    Drops the training rows whose labels look flipped.

    A logistic regression fitted on each half of the rows judges the other half's labels. The
    least likely `share` of all rows is dropped, poisoned or not.
    """

    stage = Stage.ROWS

    share: float = Field(0.02, gt=0, le=0.5)

    def apply(self, recipe: Recipe) -> Recipe:
        require_classifier(recipe, "defense=poison_filter")
        return Filtered(inner=recipe, share=self.share)


class Filtered(Wrapped):
    """A recipe that trains on the rows that the poison filter keeps."""

    share: float

    def guarantee(self, records: Records, rows: int) -> Guarantee | None:
        """The inner recipe's guarantee on the rows that are kept, if it has one."""
        inner = guarantee_of(self.inner, records, self._kept(rows))
        return inner and replace(inner, uncovered=(*inner.uncovered, "the filter's choice of rows"))

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> Sequence[Model]:
        return self.inner.fit(records, [self.filtered(records, plan) for plan in plans], progress)

    def filtered(self, records: Records, plan: Plan) -> Plan:
        """The plan without its least likely rows."""
        halves = np.array_split(stream(plan.seed, "filter").permutation(len(plan.rows)), 2)
        likelihood = np.zeros(len(plan.rows))
        for seen, unseen in (halves, halves[::-1]):
            if len(seen) and len(unseen):
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    (judge,) = _JUDGE.fit(records, [plan.part(seen)], ignore_progress)
                logits = judge.outputs(records.inputs[plan.rows[unseen]])
                likelihood[unseen] = ClassificationSignals(
                    logits, plan.training_labels(records)[unseen]
                ).margin
        likeliest = np.argsort(-likelihood, kind="stable")[: self._kept(len(plan.rows))]
        return plan.part(np.sort(likeliest))

    def _kept(self, rows: int) -> int:
        return rows - int(self.share * rows)
