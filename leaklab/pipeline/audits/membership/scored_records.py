"""Every candidate's scores, for the owner's files and for the charts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from leaklab.attacks.membership.attack import Scores
from leaklab.data.splits.membership import Split
from leaklab.pipeline.audits.membership.evidence import AttackRun
from leaklab.pipeline.stats.metrics import Roc

Sample = tuple[np.ndarray, np.ndarray]
"""Scores, and whether each is a member's."""


@dataclass(frozen=True, eq=False)
class ScoredRecords:
    """
    The shuffled candidates, with the truth and every attack's scores.

    Attributes:
        people: Each one's person, if they are declared.
        data_order: Puts them in the order of the data.
        examples: By attack, one row for each record, person or group that it scored.
        retrained: By attack, its scores on the shadows, if the target has no non-members.
    """

    ids: np.ndarray
    people: np.ndarray | None
    is_member: np.ndarray
    data_order: np.ndarray
    scores: Mapping[str, Scores]
    examples: Mapping[str, np.ndarray]
    retrained: Mapping[str, Sample]

    @classmethod
    def of(
        cls, split: Split, runs: Mapping[str, AttackRun], retrained: Mapping[str, Sample]
    ) -> Self:
        """With `retrained`, the runs scored the split's members alone."""
        rows, is_member = split.stated
        scores = {name: run.scores for name, run in runs.items()}
        examples = {name: run.examples for name, run in runs.items()}
        scored = np.flatnonzero(split.is_member) if retrained else np.arange(len(split.is_member))
        for name in runs if retrained or len(split.left_out) else ():
            values = np.full(len(rows), np.nan)
            values[scored] = scores[name].values
            whole = (
                Scores(values)
                if retrained
                else replace(scores[name], values=values, uncertainty=None)
            )
            scores[name], examples[name] = whole, scored[examples[name]]
        ids, people = split.records.ids[rows], split.records.people
        people = None if people is None else people[rows]
        return cls(
            ids, people, is_member, np.argsort(split.rows[rows]), scores, examples, retrained
        )

    def scored(self, attack: str, part: str = "values") -> Sample:
        """One part of an attack's `Scores` on the examples that it scored, and their truth."""
        if attack in self.retrained:
            return self.retrained[attack]
        rows = self.examples[attack]
        return getattr(self.scores[attack], part)[rows], self.is_member[rows]

    @cached_property
    def curves(self) -> dict[str, Roc]:
        """Each attack's ROC, for drawing."""
        return {name: Roc.of(*self.scored(name)).thinned() for name in self.scores}

    def most_exposed(self, attack: str, count: int) -> list[dict[str, Any]]:
        """The members with the highest scores, and how many non-members score as high."""
        values, rows = self.scores[attack].values, self.examples[attack]
        members, (sample, is_member) = rows[self.is_member[rows]], self.scored(attack)
        others, names = (
            np.sort(sample[~is_member]),
            self.ids if self.people is None else self.people,
        )
        return [
            {
                "id": names[row],
                "score": values[row],
                "rivals": len(others) - np.searchsorted(others, values[row]),
            }
            for row in members[np.argsort(-values[members], kind="stable")[:count]]
        ]
