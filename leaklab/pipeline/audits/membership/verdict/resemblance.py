"""Whether the shadows are like the target: in their losses, and in what their steps received."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from leaklab.attacks.membership.calibration import Calibration
from leaklab.data.tasks import Signals
from leaklab.models.external.users_code import GIVE_A_FUNCTION
from leaklab.pipeline.audits.membership.verdict.checks import Check

_TAIL = 0.0005
_LEAST_RATIO = 1.05
"""In a huge table, the shadows' spread would otherwise make any trifle a difference."""
_LARGEST_LOSS, _SMALLEST_MEAN = -np.log(1e-6), 1e-3
_SLACK = 0.1
_EFFECT_SLACK, _DEVIATIONS = 0.25, 4
_NOT_RUN = "Not run, as no attack used shadows that follow the model's own recipe."
_CURES = {
    "features": (
        "Give the columns the types that they had in training, which a Parquet file or a "
        "DataFrame keeps, and mark all of the training rows."
    ),
    "rows": (
        "The table must hold all of its training rows, and mark just those as members. If they "
        f"were resampled, or some were set aside for early stopping, {GIVE_A_FUNCTION}"
    ),
    "weight": (
        "The table must hold all of its training rows. If the model was fitted with sample "
        f"weights, name their column with dataset.weight. Otherwise {GIVE_A_FUNCTION}"
    ),
    "trees": f"The shadows must grow as many trees, so {GIVE_A_FUNCTION}",
    "categorical features": f"The shadows must be told the same, so {GIVE_A_FUNCTION}",
}
_UNTRAINED = (
    "The shadows trained on different rows, yet all give the same answers. The training function "
    "must fit a new model on the inputs and labels that it is given."
)
_TRAINED_OTHERWISE = (
    "It was probably trained in a way that its settings do not show, such as with sample "
    "weights, resampling or other target.training values, or its columns are in another "
    "order. Correct those settings or your training function, or name the weights with "
    f"dataset.weight. If there is no such function yet, {GIVE_A_FUNCTION}"
)
_TOLERANCE = f"the shadows' 99.9% prediction interval, or a factor of {_LEAST_RATIO} in loss"
_FEW_ANSWERS = 20

Anatomy = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class _Side:
    """The log mean loss on members or on non-members: the target's, and the shadows' range."""

    target: float
    centre: float
    reach: float

    def holds(self, value: float, allowance: float = 0.0) -> bool:
        return abs(value - self.centre) <= max(self.reach, np.log(_LEAST_RATIO)) + allowance


def resemblance(target: Signals, is_member: np.ndarray, shadows: Calibration | None) -> Check:
    """The target's loss on each side against a 99.9% prediction interval from the shadows'."""
    passed, found, cure = None, _NOT_RUN, "Use more shadows."
    if shadows is not None:
        targets, shadows_losses = _losses(target), _losses(shadows.signals)[:, shadows.candidates]
        train, test = (
            _side(targets, is_member == side, shadows_losses, shadows, side)
            for side in (True, False)
        )
        passed = bool(train.holds(train.target) and test.holds(test.target))
        losses = np.exp([train.target, train.centre, test.target, test.centre]) - _SMALLEST_MEAN
        found = (
            "Mean loss {:.3f} on members against the shadows' {:.3f}, and {:.3f} on non-members "
            "against {:.3f}."
        ).format(*np.abs(losses))
        cure = _likely_cause(train, test)
        if _ignore_their_rows(shadows_losses):
            passed, cure = False, _UNTRAINED
    return Check(
        "Do the shadows resemble the target?",
        passed,
        found,
        _TOLERANCE,
        cure,
    )


def same_effect(target: Signals, is_member: np.ndarray, shadows: Calibration) -> Check | None:
    """
    A failed check if training on a record helps the target clearly more or less than the shadows.

    A few shadows give a wide prediction interval. Comparing record by record is far sharper.
    """
    losses, is_in = _losses(shadows.signals)[:, shadows.candidates], shadows.is_in
    middle = (losses.mean(axis=0, where=is_in) + losses.mean(axis=0, where=~is_in)) / 2

    def effect(gains: np.ndarray, marks: np.ndarray) -> float:
        return float(gains[marks].mean() - gains[~marks].mean())

    gains = middle - _losses(target)
    of_shadows = [effect(middle - own, marks) for own, marks in zip(losses, is_in, strict=True)]
    own, usual = effect(gains, is_member), float(np.mean(of_shadows))
    error = np.hypot(2 * gains.std() / np.sqrt(len(gains)), np.std(of_shadows, ddof=1))
    if abs(own - usual) <= max(_EFFECT_SLACK * abs(usual), _DEVIATIONS * error):
        return None
    return Check(
        "Do the shadows resemble the target?",
        False,
        f"Training on a record lowers its loss by {own:.3g}, and in the shadows by {usual:.3g}.",
        f"{_EFFECT_SLACK:.0%} of that effect, unless chance explains it",
        "Check the member column, target.base, target.max_length and every target.training "
        "setting. transformers' Trainer has schedule=linear and max_grad_norm=1 unless told.",
    )


def fit_on_members(
    target: Signals, is_member: np.ndarray, shadows: Calibration, size_ratio: float = 1.0
) -> Check:
    """
    The target's loss on its members, against the shadows' on those of them that they trained on.

    The shadows had `size_ratio` of its rows. A model with a fixed capacity fits fewer rows more
    closely, in proportion to its gap between the two sides, so twice that much is allowed for.
    """
    targets, losses = _losses(target), _losses(shadows.signals)[:, shadows.candidates]
    of_members = replace(shadows, is_in=shadows.is_in & is_member)
    train = _side(targets, is_member, losses, of_members, True)
    gap = _side(targets, is_member, losses, shadows, False).centre - train.centre
    allowance = 2 * (1 / size_ratio - 1) * abs(gap)
    passed = train.holds(train.target, allowance)
    means = np.abs(np.exp([train.target, train.centre]) - _SMALLEST_MEAN)
    cure = _TRAINED_OTHERWISE
    if train.target > train.centre:
        cure = f"Check that it was trained on every row that counts as a member. {cure}"
    if _ignore_their_rows(losses):
        passed, cure = False, _UNTRAINED
    return Check(
        "Does the target fit its training rows as the shadows fit theirs?",
        bool(passed),
        "Mean loss {:.3f} on members against the shadows' {:.3f}.".format(*means),
        f"{_TOLERANCE}, and an allowance for their size" if allowance else _TOLERANCE,
        cure,
    )


def same_inputs(target: Anatomy, shadows: Sequence[Anatomy], size_ratio: float = 1.0) -> Check:
    """Each step of a user's estimator against the same step of its clones, of that share of it."""
    question = "Did the shadows' steps receive the features and rows that the model's did?"
    tolerance = f"the shadows' range, widened by itself or by {_SLACK:.0%}"
    if not target:
        return Check(question, True, "All are given the same inputs.", tolerance, "")
    if not (shadows := [shadow for shadow in shadows if shadow]):
        return Check(question, None, _NOT_RUN, tolerance, "")
    found, cure = next(_differences(target, shadows, size_ratio), (None, ""))
    all_agree = f"All {len(target):,} steps agree."
    return Check(question, found is None, found or all_agree, tolerance, cure)


def _losses(signals: Signals) -> np.ndarray:
    """Capped, so that one probability of zero does not decide."""
    return np.minimum(-signals.log_likelihood(), _LARGEST_LOSS)


def _side(
    targets: np.ndarray,
    rows: np.ndarray,
    shadows_losses: np.ndarray,
    shadows: Calibration,
    is_in: bool,
) -> _Side:
    means = np.log(shadows_losses.mean(axis=1, where=shadows.is_in == is_in) + _SMALLEST_MEAN)
    # The shadows of a block divide the same rows among them, so each block costs one degree.
    freedom = max(1, len(means) - max(1, len(means) // shadows.block))
    spread = means.std(ddof=1) * np.sqrt(1 + 1 / len(means))
    reach = special.stdtrit(freedom, 1 - _TAIL) * spread
    return _Side(np.log(targets[rows].mean() + _SMALLEST_MEAN), means.mean(), reach)


def _likely_cause(train: _Side, test: _Side) -> str:
    """From where the target's two losses lie between the shadows' on members and on others."""
    gap, target_gap = test.centre - train.centre, test.target - train.target
    if gap > np.log(_LEAST_RATIO) and target_gap < -gap / 2:
        return "It fits the non-members better, so the member column is probably inverted."
    if gap > np.log(_LEAST_RATIO) and target_gap < gap / 4:
        place = ((train.target + test.target) / 2 - train.centre) / gap
        if place < 0.4:
            return (
                "It fits the non-members as it would its training rows, so it was probably "
                "refitted on all rows. If so, mark every row as a member, or give no "
                "dataset.member and no dataset.test_path."
            )
        if place < 0.9:
            return (
                "It fits some rows of each side, so the member column probably comes from another "
                "split. Mark the rows that this very model was fitted on."
            )
        return (
            "It fits no rows as it would its training rows. It is probably another model's file, "
            "or the columns are in another order than in training, or the member column is wrong."
        )
    return _TRAINED_OTHERWISE


def _ignore_their_rows(losses: np.ndarray) -> bool:
    """Only a model with few different answers, such as a stump, can be the same on other rows."""
    return len(np.unique(losses[0])) > _FEW_ANSWERS and all(
        np.allclose(losses[0], other, rtol=1e-9, atol=0) for other in losses[1:]
    )


def _differences(
    target: Anatomy, shadows: Sequence[Anatomy], size_ratio: float
) -> Iterator[tuple[str, str]]:
    """What differs and its cure. A search may choose other steps, so only shared ones count."""
    for path, facts in target.items():
        step = path.rpartition(":")[2]
        for name, targets in facts.items():
            theirs: list[Any] = [shadow.get(path, {}).get(name) for shadow in shadows]
            if None in theirs:
                continue
            if name == "columns":
                if all(columns == theirs[0] for columns in theirs[1:]) and targets != theirs[0]:
                    found = (
                        f"{len(targets)} of the table's columns, and the shadows' {len(theirs[0])}"
                    )
                    yield f"Its {step} got {found} or others.", _CURES["features"]
                continue
            low, high = min(theirs), max(theirs)
            margin = max(high - low, _SLACK * high, 2)
            if not low - margin <= targets <= high / size_ratio + margin:
                span = f"{low:,.0f}" if round(low) == round(high) else f"{low:,.0f} to {high:,.0f}"
                what = "a weight of {:,.0f}" if name == "weight" else f"{{:,.0f}} {name}"
                yield (
                    f"Its {step} records {what.format(targets)}, and the shadows' {span}.",
                    _CURES[name],
                )
