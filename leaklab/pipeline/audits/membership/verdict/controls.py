"""Two control experiments: an attack with no model, and the attacks on a model that memorises."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.shadows import ShadowSettings
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.embedding import embed
from leaklab.data.records import Records
from leaklab.models.architectures.scikit_learn import SklearnRecipe
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model
from leaklab.models.signals import Signals
from leaklab.models.store.request import Request
from leaklab.models.training.workers import ignore_progress, one_thread
from leaklab.pipeline.stats import intervals
from leaklab.pipeline.stats.metrics import Figures, figure, tpr_figure

_BLIND_ROWS, _MEMORISER_ROWS = 20_000, 2000


@one_thread()
def blind_figures(
    view: AttackerView, is_member: np.ndarray, usable: np.ndarray, fpr: float
) -> Figures:
    """Boosted trees, fitted on each half of the rows and tested on the other, with no model."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    sides = [np.flatnonzero(usable & (is_member == side))[: _BLIND_ROWS // 2] for side in (1, 0)]
    if min(map(len, sides)) < 4:
        return figure("auc", 0.5, (0, 1)) | figure("tpr", None, None)
    rows = np.concatenate(sides)
    features, truth = embed(view.candidates[rows]), is_member[rows]
    scores, half = np.zeros(len(rows)), np.arange(len(rows)) % 2 == 0
    for seen in (half, ~half):
        used = ~np.isnan(features[seen]).all(axis=0)
        model = HistGradientBoostingClassifier(
            max_iter=30, max_leaf_nodes=15, max_bins=63, early_stopping=False, random_state=0
        ).fit(features[seen][:, used], truth[seen])
        scores[~seen] = model.decision_function(features[~seen][:, used])
    members, others = np.sort(scores[truth]), np.sort(scores[~truth])
    auc = figure("auc", roc_auc_score(truth, scores), intervals.auc(members, others))
    return auc | tpr_figure("tpr", members, others, fpr)


class _Memoriser(SklearnRecipe):
    def build(self, seed: int, rows: int) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier

        return ExtraTreesClassifier(10, random_state=seed)


class _UncachedStore:
    """For models that are quicker to fit than to cache, and are not the audit's shadows."""

    def __init__(self) -> None:
        self.fitted: dict[str, Signals] = {}

    def run(self, requests: Sequence[Request]) -> None:
        pass

    def models(self, request: Request) -> list[Model]:
        return [*request.recipe.fit(request.records, request.plans, ignore_progress)]

    def signals(self, request: Request) -> Signals:
        if (key := "".join(plan.digest for plan in request.plans)) not in self.fitted:
            logits = [model.logits(request.queries.inputs) for model in self.models(request)]
            self.fitted[key] = Signals(np.stack(logits), request.queries.labels)
        return self.fitted[key]


def memoriser_auc(view: AttackerView, attacks: Iterable[MembershipAttack]) -> float:
    """
    The attacks' best AUC against fully grown trees on some of these rows.

    Half of the labels are redrawn, so that even easy data has something to memorise.
    """
    sample, rng = view.candidates[:_MEMORISER_ROWS], view.generator("memoriser")
    count, classes = len(sample), max(2, len(sample.classes) * (sample.kind == "classes"))
    redrawn = (rng.random(count) < 0.5) | (sample.kind != "classes")
    labels = np.where(redrawn, rng.integers(classes, size=count), sample.labels).astype(int)
    records = Records(sample.ids, np.nan_to_num(embed(sample)[:, :-1]), labels, ("",) * classes)
    is_member, store, recipe = rng.permutation(count) < count // 2, _UncachedStore(), _Memoriser()
    (target,) = store.models(
        Request(recipe, records, [Plan(np.flatnonzero(is_member), 0)], records)
    )
    game = AttackerView(
        target, records, count, count // 2, recipe, store, ShadowSettings(count=4), view.seed
    )
    return float(max(roc_auc_score(is_member, a.score(game).values) for a in attacks))
