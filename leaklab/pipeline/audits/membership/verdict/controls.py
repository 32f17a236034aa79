"""Two control experiments: an attack with no model, and the attacks on a model that memorises."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.calibration import ShadowSettings
from leaklab.attacks.membership.pool import RecordPool
from leaklab.attacks.membership.shadow_models import ShadowModels
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.embedding import embed
from leaklab.data.people import People
from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.models.architectures.scikit_learn import SklearnRecipe
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model
from leaklab.models.store.request import Request
from leaklab.models.target import Target
from leaklab.models.training.workers import ignore_progress, one_thread
from leaklab.pipeline.audits.membership.verdict.checks import BlindResult
from leaklab.pipeline.stats import intervals
from leaklab.pipeline.stats.estimate import Estimate
from leaklab.pipeline.stats.metrics import tpr_at_fpr

_BLIND_ROWS, _MEMORISER_ROWS = 20_000, 2000


@one_thread()
def blind_attack(
    candidates: Records, is_member: np.ndarray, usable: np.ndarray, fpr: float
) -> BlindResult:
    """
    Boosted trees, fitted on each half of the rows and tested on the other, with no model.

    A person counts once, with the mean of their rows and their number.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    people = People.of(candidates)
    is_member, usable = people.having(is_member), people.having(usable)
    sides = [np.flatnonzero(usable & side)[: _BLIND_ROWS // 2] for side in (is_member, ~is_member)]
    if min(map(len, sides)) < 4:
        return BlindResult(Estimate(0.5, 0, 1), None)
    chosen = np.concatenate(sides)
    records = candidates[people.rows_of(chosen)]
    features, truth, half = embed(records), is_member[chosen], np.arange(len(chosen)) % 2
    if people.are_declared:
        features = np.column_stack([People.of(records).mean(features.T).T, people.sizes[chosen]])
    is_known = ~np.isnan(features)
    features = features[:, is_known[::2].any(axis=0) & is_known[1::2].any(axis=0)]
    trees = HistGradientBoostingClassifier(
        max_iter=30, max_leaf_nodes=15, max_bins=63, early_stopping=False, random_state=0
    )
    scores = cross_val_predict(
        trees, features, truth, cv=PredefinedSplit(half), method="decision_function"
    )
    members, others = np.sort(scores[truth]), np.sort(scores[~truth])
    auc = Estimate.within(roc_auc_score(truth, scores), intervals.auc(members, others))
    return BlindResult(auc, tpr_at_fpr(members, others, fpr))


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

    def measurements(self, request: Request) -> np.ndarray:
        return np.stack([model.query(request.queries).outputs for model in self.models(request)])

    def signals(self, request: Request) -> Signals:
        if (key := "".join(plan.digest for plan in request.plans)) not in self.fitted:
            self.fitted[key] = request.queries.signals(self.measurements(request))
        return self.fitted[key]


def memoriser_aucs(view: AttackerView, attacks: Iterable[MembershipAttack]) -> Iterator[float]:
    """
    Each attack's AUC in turn, against fully grown trees on some of these rows.

    Half of the labels are redrawn, so that even easy data has something to memorise. Where the
    labels are not classes, all are.
    """
    sample, rng = view.candidates[:_MEMORISER_ROWS], view.generator("memoriser")
    count, classes = len(sample), max(2, len(sample.class_names))
    is_redrawn = (rng.random(count) < 0.5) | (not sample.class_names)
    labels = np.where(is_redrawn, rng.integers(classes, size=count), sample.class_numbers)
    records = Records(sample.ids, np.nan_to_num(embed(sample)[:, :-1]), labels, ("",) * classes)
    is_member, store, recipe = rng.permutation(count) < count // 2, _UncachedStore(), _Memoriser()
    (model,) = store.models(Request(recipe, records, [Plan(np.flatnonzero(is_member), 0)], records))
    pool = RecordPool(records, candidate_count=count, training_size=count // 2)
    shadows = ShadowModels(pool, recipe, store, ShadowSettings(count=4), view.shadows.seed)
    control = AttackerView(Target(recipe.offers, model.query, lambda: model), shadows)
    for attack in attacks:
        yield float(roc_auc_score(is_member, attack.score(control).values))
