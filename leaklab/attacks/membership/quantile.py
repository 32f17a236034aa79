"""Membership by quantile regression (Bertran et al., 2023), which needs no shadows."""

from typing import Any

import numpy as np
from pydantic import Field

from leaklab.access import Access
from leaklab.attacks.membership.attack import Disclosure, MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.embedding import embed
from leaklab.data.tasks.base import finite
from leaklab.errors import UnmetNeedError
from leaklab.models.training.workers import one_thread

_LEAST, _PLENTY, _MOST = 20, 200, 20_000


class Quantile(MembershipAttack):
    """
    The quantile-regression attack (Bertran et al., 2023), which needs no shadows.

        score = (φ(x, y) − m(x, y)) / d(x, y)

    Boosted trees learn from known non-members the mean m of the target's signal φ, and its mean
    absolute deviation d. The threshold is passed by a share `fpr` of other known non-members.
    Without auxiliary records it learns from candidates that are declared to it.
    """

    needs = Access.LOSSES

    fpr: float = Field(0.05, gt=0, lt=1)

    def disclosure(self, view: AttackerView) -> Disclosure:
        return Disclosure(
            0 if len(view.pool.queries) - view.pool.candidate_count >= _PLENTY else 0.5
        )

    def requests(self, view: AttackerView) -> list[Any]:
        non_members = view.pool.non_member_count
        if self.disclosure(view).known_share and non_members < 2 * _LEAST:
            raise UnmetNeedError(f"it needs {2 * _LEAST} non-members to learn from. Add more rows.")
        return []

    def score(self, view: AttackerView) -> Scores:
        features, signal = view.remembered(
            self, lambda: (embed(view.pool.queries), finite(view.answers.margin))
        )
        count = view.pool.candidate_count
        told = view.disclosed
        known_non_members = told.rows[~told.is_member] if told else np.arange(count, len(signal))
        known_non_members = view.generator("quantile").permutation(known_non_members)[:_MOST]
        # Each part is judged by models that it did not train.
        for_mean, for_spread, for_cut = np.split(
            known_non_members, [len(known_non_members) * 6 // 10, len(known_non_members) * 9 // 10]
        )
        residual = signal - _boosted(features, for_mean, signal[for_mean], "squared_error")
        size = np.abs(residual[for_spread]) + 1e-9
        scores = residual / np.maximum(
            _boosted(features, for_spread, size, "gamma"), size.mean() / 20
        )
        threshold = float(np.quantile(scores[for_cut], 1 - self.fpr))
        return Scores(scores[:count], scores[:count] > threshold, {"threshold": threshold})


@one_thread()
def _boosted(features: np.ndarray, rows: np.ndarray, values: np.ndarray, loss: str) -> np.ndarray:
    """Fitted on `rows`, stopping on held-out loss, and applied to all."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    used = ~np.isnan(features[rows]).all(axis=0)
    model = HistGradientBoostingRegressor(
        loss, max_leaf_nodes=15, max_bins=63, early_stopping=len(rows) > 50, random_state=0
    )
    return model.fit(features[rows][:, used], values).predict(features[:, used])
