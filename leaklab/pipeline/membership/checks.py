"""The audit's checks of itself. Each tolerance is on the size of an effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.shadows import ShadowSettings
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.compact import compact
from leaklab.data.records import Records
from leaklab.models.lab import Request
from leaklab.models.parallel import ignore_progress
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model
from leaklab.models.signals import Signals
from leaklab.models.sklearn_recipes import SklearnRecipe
from leaklab.pipeline import intervals
from leaklab.pipeline.metrics import Figures, figure, tpr_figure

_ACCURACY_GAP, _LOSS_RATIO = 0.05, 1.25
_BLIND_AUC, _BLIND_ROWS = 0.55, 20_000
_MEMORISER_AUC, _MEMORISER_ROWS = 0.7, 2000
_DUPLICATES = 0.25
_MEMBERS = 100


@dataclass(frozen=True)
class Check:
    """`passed` is None where the check was not run."""

    question: str
    passed: bool | None
    found: str
    tolerance: str
    cure: str


def resemblance(view: AttackerView, is_member: np.ndarray, ran: bool) -> Check:
    passed, found = None, "No attack used calibrating shadows."
    if ran:
        shadows = view.calibration()
        known = shadows.signals.records(shadows.candidates).utility
        name = next(name for name in ("loss", "error", "accuracy") if name in known)
        own = view.signals.utility[name]
        pairs = [
            (own[is_member == side].mean(), known[name][shadows.is_in == side].mean())
            for side in (True, False)
        ]
        if name == "accuracy":
            passed = all(abs(a - b) <= _ACCURACY_GAP for a, b in pairs)
        else:
            passed = all(max(pair) <= _LOSS_RATIO * min(pair) for pair in pairs)
        found = "Train {} {:.3f} against the shadows' {:.3f}, test {:.3f} against {:.3f}.".format(
            name, *pairs[0], *pairs[1]
        )
    return Check(
        "Do the shadows resemble the target?",
        passed,
        found,
        f"{_ACCURACY_GAP} in accuracy, or a factor of {_LOSS_RATIO} in loss",
        "Check the member column, and that the recipe and the features are the model's own.",
    )


def blind_figures(
    view: AttackerView, is_member: np.ndarray, usable: np.ndarray, fpr: float
) -> Figures:
    """Boosted trees, fitted on each half of the rows and tested on the other, with no model."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    sides = [np.flatnonzero(usable & (is_member == side))[: _BLIND_ROWS // 2] for side in (1, 0)]
    if min(map(len, sides)) < 4:
        return figure("auc", 0.5, (0, 1)) | figure("tpr", None, None)
    rows = np.concatenate(sides)
    features, truth = compact(view.candidates[rows]), is_member[rows]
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


def same_population(blind: Figures | None, fpr: float, max_tpr: float) -> Check:
    tail = (fpr + max_tpr) / 2
    passed, found = True, "The split was drawn at random."
    if blind:
        overall = blind["auc"] >= _BLIND_AUC and blind["auc_low"] > 0.5
        at_the_top = blind["tpr"] is not None and blind["tpr"] >= tail and blind["tpr_low"] > fpr
        passed = not (overall or at_the_top)
        found = f"A blind classifier reaches an AUC of {blind['auc']:.3f}"
        found += "." if blind["tpr"] is None else f" and a TPR of {blind['tpr']:.3f}."
    return Check(
        "Are members and non-members alike, without the model?",
        passed,
        found,
        f"AUC {_BLIND_AUC} and TPR {tail:g}, unless chance explains it",
        "Use non-members that were held out at random from the same rows as the members.",
    )


class _Memoriser(SklearnRecipe):
    def build(self, seed: int, rows: int) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier

        return ExtraTreesClassifier(10, random_state=seed)


class _PlainLab:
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


def memoriser_auc(view: AttackerView, attacks: Mapping[str, MembershipAttack]) -> float:
    """
    The attacks' best AUC against fully grown trees on some of these rows.

    Half of the labels are redrawn, so that even easy data has something to memorise.
    """
    sample, rng = view.candidates[:_MEMORISER_ROWS], view.generator("memoriser")
    count, classes = len(sample), max(2, len(sample.classes) * (sample.kind == "classes"))
    redrawn = (rng.random(count) < 0.5) | (sample.kind != "classes")
    labels = np.where(redrawn, rng.integers(classes, size=count), sample.labels).astype(int)
    records = Records(sample.ids, np.nan_to_num(compact(sample)[:, :-1]), labels, ("",) * classes)
    is_member, lab, recipe = rng.permutation(count) < count // 2, _PlainLab(), _Memoriser()
    (target,) = lab.models(Request(recipe, records, [Plan(np.flatnonzero(is_member), 0)], records))
    game = AttackerView(
        target, records, count, count // 2, recipe, lab, ShadowSettings(count=4), view.seed
    )
    return max(roc_auc_score(is_member, a.score(game).values) for a in attacks.values())


def finds_a_leak(auc: float | None) -> Check:
    return Check(
        "Do the attacks find the leak in a model that memorises these rows?",
        None if auc is None else auc >= _MEMORISER_AUC,
        "Not run, as no pass rests on it."
        if auc is None
        else f"Their best AUC on it is {auc:.3f}.",
        f"AUC at least {_MEMORISER_AUC}",
        "Use lira or rmia with their defaults, on rows that differ from each other.",
    )


def few_duplicates(usable: np.ndarray) -> Check:
    share = 1 - usable.mean()
    return Check(
        "Are few rows duplicated across the split?",
        bool(share <= _DUPLICATES),
        f"{(~usable).sum():,} rows ({share:.1%}) are, and are not scored.",
        f"{_DUPLICATES:.0%}",
        "Remove repeated rows before training, or keep the columns that tell them apart.",
    )


def few_ties(share: float, max_tpr: float) -> Check:
    return Check(
        "Are the scores fine enough to place the threshold?",
        bool(share <= max_tpr),
        f"Up to {share:.1%} of the members tie at an attack's threshold.",
        f"{100 * max_tpr:g}%",
        "Give unrounded probabilities or logits.",
    )


def enough_records(members: int, non_members: int, fpr: float) -> Check:
    needed = int(np.ceil(round(10 / fpr, 6)))
    return Check(
        "Are there enough records?",
        members >= _MEMBERS and non_members >= needed,
        f"{members:,} members and {non_members:,} non-members are scored.",
        f"{_MEMBERS} members and {needed:,} non-members",
        f"Audit at least {_MEMBERS} members and {needed:,} non-members.",
    )
