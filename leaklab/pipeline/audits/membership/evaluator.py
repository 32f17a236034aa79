"""Running one attack, telling it only what it declares, and judging its scores."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from leaklab.attacks.membership.attack import Disclosure, MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView, DeclaredMembers
from leaklab.errors import UnmetNeedError
from leaklab.hashing import stream
from leaklab.pipeline.stats.metrics import (
    Figures,
    decision_figures,
    probability_figures,
    ranking_figures,
)

FOLDS = 5
DIFFERENT_SAMPLES = (
    "a control that cannot know the members scores above chance. So this score measures a "
    "difference between the two samples, not leakage."
)


class Evaluator:
    """
    Holds the truth.

    With `cross_fit`, an attack that learns from known candidates runs once per fold, so that
    every candidate is scored by a run that was not told about it.
    """

    def __init__(
        self, is_member: np.ndarray, usable: np.ndarray, cross_fit: bool, seed: int
    ) -> None:
        self.is_member, self.usable, self.cross_fit = is_member, usable, cross_fit
        order = stream(seed, "disclosure").permutation(np.flatnonzero(usable))
        self.sides = [order[is_member[order]], order[~is_member[order]]]

    def folds(self, disclosure: Disclosure) -> list[np.ndarray]:
        """The rows that each run scores, shaped (groups, group size). No group mixes the sides."""
        share, size = disclosure.known_share, disclosure.group_size
        if share and self.cross_fit:
            parts = list(zip(*(np.array_split(side, FOLDS) for side in self.sides), strict=True))
        else:
            parts = [tuple(side[round(share * len(side)) :] for side in self.sides)]
        if min(len(side) for part in parts for side in part) < size:
            raise UnmetNeedError(
                "too few records would be left to score. Use more, or smaller groups."
            )
        return [np.vstack([s[: len(s) // size * size].reshape(-1, size) for s in p]) for p in parts]

    def run(self, attack: MembershipAttack, view: AttackerView) -> tuple[Scores, np.ndarray]:
        """The scores, NaN where a record is not scored, and one row for each scored example."""
        disclosure, count = attack.disclosure(view), len(self.is_member)
        folds, merged = self.folds(disclosure), None
        scored = np.zeros(count, bool)
        for groups in folds:
            names, rows = np.arange(count), groups.ravel()
            names[groups] = groups[:, :1]
            known = None
            if disclosure.known_share:
                told = np.setdiff1d(np.flatnonzero(self.usable), rows)
                known = DeclaredMembers(told, self.is_member[told])
            plain = disclosure == Disclosure()
            guess = attack.score(view if plain else replace(view, known=known, grouping=names))
            merged = guess if merged is None else _merged(merged, guess, rows)
            scored[rows] = True
        assert merged
        values = np.where(scored, merged.values, np.nan)
        examples = np.sort(np.concatenate([groups[:, 0] for groups in folds]))
        return replace(merged, values=values), examples[~np.isnan(values[examples])]

    def judge(self, guess: Scores, rows: np.ndarray) -> Figures:
        truth = self.is_member[rows]
        figures = ranking_figures(guess.values[rows], truth)
        if guess.decisions is not None:
            figures |= decision_figures(guess.decisions[rows], truth)
        if guess.probabilities is not None:
            figures |= probability_figures(guess.probabilities[rows], truth)
        if guess.controls:
            controls = {n: ranking_figures(v[rows], truth) for n, v in guess.controls.items()}
            blind = [controls[name] for name in ("blind", "untrained") if name in controls]
            figures["controls"] = controls
            figures["samples_differ"] = any(control["auc_low"] > 0.5 for control in blind)
        return figures


def _merged(earlier: Scores, later: Scores, rows: np.ndarray) -> Scores:
    def merge(old: Any, new: Any) -> Any:
        if isinstance(old, np.ndarray):
            old = old.copy()
            old[rows] = new[rows]
        elif isinstance(old, dict):
            old = {key: merge(value, new[key]) for key, value in old.items()}
        return old

    return Scores(*(merge(*(getattr(s, f.name) for s in (earlier, later))) for f in fields(Scores)))
