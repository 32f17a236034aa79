"""Regurgitation: the texts whose continuation a language model gives word for word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import stats

from leaklab.access import Access
from leaklab.attacks.membership.calibration import Calibration
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.people import People
from leaklab.pipeline.audits.membership.audit_target import AuditTarget
from leaklab.pipeline.reporting.wording import percent
from leaklab.pipeline.stats.estimate import Estimate
from leaklab.pipeline.stats.flatten import NOT_STORED
from leaklab.pipeline.stats.metrics import rate_of

_CHANCE = 0.001


@dataclass(frozen=True, eq=False)
class Extraction:
    """
    The share of texts, or of people with any text, that the model reproduces from their opening.

    Attributes:
        non_members: Without a hold-out, the share that the shadows reproduce of texts they lack.
        base: The share of the scored members that the base model reproduces already.
        is_excess: Whether the members' share is above the base's and, beyond chance, the others'.
        ids: Of the members' texts that are reproduced, for the owner alone.
    """

    members: Estimate
    non_members: Estimate | None
    base: Estimate | None
    is_excess: bool
    ids: Annotated[Sequence[str], NOT_STORED]

    @classmethod
    def of(cls, whole: AuditTarget, view: AttackerView, shadows: Calibration | None) -> Self | None:
        """Over all the rows, scored or not. `shadows` stand for a missing hold-out."""
        if view.signals.is_reproduced is None:
            return None
        rows, is_member = whole.split.stated
        records = whole.split.records[rows]
        is_reproduced = np.asarray(whole.target.query(records).is_reproduced)
        members, others = (
            _by_person(People.of(records[side]), is_reproduced[side])
            for side in (np.flatnonzero(is_member), np.flatnonzero(~is_member))
        )
        if shadows:
            of_shadows = np.asarray(shadows.signals.records(shadows.candidates).is_reproduced)
            first_without = (~shadows.is_in).argmax(axis=0), np.arange(shadows.is_in.shape[1])
            others = view.pool.people.having(of_shadows[first_without])
        base = _of_the_base(whole, view)
        found, everyone = members.sum() + others.sum(), len(members) + len(others)
        chance = stats.hypergeom.sf(members.sum() - 1, everyone, len(members), found)
        # If the two sides differ, the members may hold more boilerplate that the base knew.
        is_new = base is None or members.mean() > base.value
        return cls(
            members=rate_of(members),
            non_members=rate_of(others) if len(others) else None,
            base=base,
            is_excess=bool(chance < _CHANCE and is_new),
            ids=list(records.ids[is_reproduced & is_member]),
        )

    @property
    def failures(self) -> list[str]:
        """Why it fails the gate, if it does."""
        cure = "Remove repeated texts, and fine-tune for fewer epochs or at a lower rate."
        return [f"{self} That is a clear excess. {cure}"] if self.is_excess else []

    def __str__(self) -> str:
        share = percent(self.members.value)
        words = f"Given their opening, the model continues {share} of the members word for word"
        if self.non_members:
            words += f", and {percent(self.non_members.value)} of the non-members"
        if self.base:
            words += f". Its base does so for {percent(self.base.value)} of the members"
        return f"{words}."


def _by_person(people: People, marks: np.ndarray) -> np.ndarray:
    return people.having(marks) if len(marks) else marks


def _of_the_base(whole: AuditTarget, view: AttackerView) -> Estimate | None:
    if Access.BASE_MODEL not in view.target.offers:
        return None
    people, is_member = view.pool.people, whole.split.is_member
    of_people = people.having(np.asarray(view.base_signals.is_reproduced))
    has_non_members = len(is_member) == view.pool.candidate_count
    return rate_of(of_people[people.having(is_member)] if has_non_members else of_people)
