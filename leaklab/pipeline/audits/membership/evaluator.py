"""Running one attack, telling it only what it declares, and judging its scores."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from leaklab.attacks.membership.attack import Disclosure, MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView, Disclosed
from leaklab.data.people import People
from leaklab.errors import UnmetNeedError
from leaklab.hashing import stream
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal
from leaklab.pipeline.stats.flatten import IF_SET, INLINE
from leaklab.pipeline.stats.metrics import DecisionMetrics, ProbabilityMetrics, RankingMetrics

FOLDS = 5


@dataclass(frozen=True)
class ScoreMetrics:
    """
    How good an attack's scores are, and its calls and probabilities if it makes any.

    Attributes:
        samples_differ: Whether a blind control is above chance.
    """

    ranking: Annotated[RankingMetrics, INLINE]
    decisions: Annotated[DecisionMetrics | None, INLINE]
    probabilities: Annotated[ProbabilityMetrics | None, INLINE]
    controls: Annotated[Mapping[str, RankingMetrics] | None, IF_SET]
    samples_differ: Annotated[bool | None, IF_SET]

    @classmethod
    def of_ranking(cls, scores: np.ndarray, is_member: np.ndarray) -> Self:
        """The metrics of bare scores."""
        return cls(RankingMetrics.of(scores, is_member), None, None, None, None)


class Evaluator:
    """
    Holds the truth about the candidates, and joins it with attacks' scores.

    With `cross_fit`, an attack that learns from known candidates runs once per fold, so that
    every candidate is scored by a run that was not told about it.
    """

    def __init__(
        self,
        is_member: np.ndarray,
        usable: np.ndarray,
        cross_fit: bool,
        seed: int,
        people: People | None = None,
    ) -> None:
        """`is_member` and `usable` are by row. A person counts if any of their rows does."""
        self.is_member, self.usable, self.cross_fit = is_member, usable, cross_fit
        self.people = people or People(np.arange(len(is_member)))
        order = stream(seed, "disclosure").permutation(np.flatnonzero(self.people.having(usable)))
        are_members = self.people.having(is_member)[order]
        self.sides = [side for side in (order[are_members], order[~are_members]) if len(side)]

    def folds(self, disclosure: Disclosure) -> list[np.ndarray]:
        """Whom each run scores, shaped (groups, group size). No group mixes the sides."""
        share, size = disclosure.known_share, disclosure.group_size
        if size > 1 and self.people.are_declared:
            raise UnmetNeedError("it forms groups of its own. Unset dataset.person.")
        if share and self.cross_fit:
            folds = list(zip(*(np.array_split(side, FOLDS) for side in self.sides), strict=True))
        else:
            folds = [tuple(side[round(share * len(side)) :] for side in self.sides)]
        if min(len(side) for fold in folds for side in fold) < size:
            raise UnmetNeedError(
                "too few records would be left to score. Use more, or smaller groups."
            )
        return [np.vstack([_in_groups(side, size) for side in fold]) for fold in folds]

    def run(self, attack: MembershipAttack, view: AttackerView) -> tuple[Scores, np.ndarray]:
        """The scores, NaN where a record is not scored, and one row for each scored example."""
        disclosure, people = attack.disclosure(view), self.people
        folds, merged = self.folds(disclosure), None
        is_scored = np.zeros(len(self.is_member), bool)
        for groups in folds:
            if disclosure != Disclosure():
                view = replace(view, disclosed=self._disclosed(disclosure, groups))
            scores, rows = attack.score(view), people.rows_of(groups.ravel())
            merged = scores if merged is None else _merged(merged, scores, rows)
            is_scored[rows] = True
        assert merged
        if people.are_declared and not attack.scores_people:
            merged = Scores(
                self._by_person(merged.values), chosen=merged.chosen, notes=merged.notes
            )
        values = np.where(is_scored, merged.values, np.nan)
        examples = np.sort(people.first_rows[np.concatenate([groups[:, 0] for groups in folds])])
        return replace(merged, values=values), examples[~np.isnan(values[examples])]

    def rehearse(self, attack: MembershipAttack, view: AttackerView) -> Rehearsal | None:
        """The attack on the shadows, with one score per person. None if it cannot be tried."""
        if (scores := attack.rehearse(view)) is None:
            return None
        if self.people.are_declared and not attack.scores_people:
            scores = self._by_person(scores)
        return Rehearsal(scores, view.shadows.masks(len(scores))).of_records(self.people.first_rows)

    def _by_person(self, scores: np.ndarray) -> np.ndarray:
        """Σ (score − median) / √rows, so that chance alone spreads small and large people alike."""
        people = self.people
        totals = people.total(np.nan_to_num(scores - np.nanmedian(scores)))
        counts = people.total(~np.isnan(scores))
        return (totals / np.sqrt(np.where(counts, counts, np.nan)))[..., people.of_row]

    def judge(self, scores: Scores, rows: np.ndarray) -> ScoreMetrics:
        """The metrics of the scores on these rows."""
        truth, calls, chances = self.is_member[rows], scores.decisions, scores.probabilities
        controls = {
            name: RankingMetrics.of(control.values[rows], truth)
            for name, control in scores.controls.items()
        }
        blind = [controls[name] for name in controls if scores.controls[name].is_blind]
        return ScoreMetrics(
            ranking=RankingMetrics.of(scores.values[rows], truth),
            decisions=None if calls is None else DecisionMetrics.of(calls[rows], truth),
            probabilities=None if chances is None else ProbabilityMetrics.of(chances[rows], truth),
            controls=controls or None,
            samples_differ=any(control.auc.low > 0.5 for control in blind) if controls else None,
        )

    def _disclosed(self, disclosure: Disclosure, groups: np.ndarray) -> Disclosed:
        """Each group goes by its first row. Rows outside this fold may be told."""
        group_of_person = np.arange(len(self.people))
        group_of_person[groups] = groups[:, :1]
        group_of_row = self.people.first_rows[group_of_person][self.people.of_row]
        told = np.setdiff1d(np.flatnonzero(self.usable), self.people.rows_of(groups.ravel()))
        told = told if disclosure.known_share else told[:0]
        return Disclosed(told, self.is_member[told], group_of_row)


def _in_groups(rows: np.ndarray, size: int) -> np.ndarray:
    return rows[: len(rows) - len(rows) % size].reshape(-1, size)


def _merged(earlier: Any, later: Any, rows: np.ndarray) -> Any:
    """`earlier`, with these rows of every array in it taken from `later`."""
    if isinstance(earlier, np.ndarray):
        merged = earlier.copy()
        merged[rows] = later[rows]
        return merged
    if isinstance(earlier, dict):
        return {key: _merged(value, later.get(key), rows) for key, value in earlier.items()}
    if is_dataclass(earlier) and not isinstance(earlier, type):
        names = (field.name for field in fields(earlier))
        parts = {
            name: _merged(getattr(earlier, name), getattr(later, name), rows) for name in names
        }
        return replace(earlier, **parts)
    return earlier
