"""What the attacks on a model's file found and left unread, held against the truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import stats

from leaklab.attacks.membership.files.attack import FileAttack
from leaklab.attacks.membership.files.stored_data.attack import StoredData
from leaklab.attacks.membership.files.stored_data.finding import Finding
from leaklab.attacks.membership.view import AttackerView

_CHANCE = 0.001
_HOLDS = {
    "rows": "the whole rows",
    "values": "rare values",
    "predictions": "the out-of-bag predictions",
}


@dataclass(frozen=True)
class HeldData:
    """An attribute of the model that holds members' data, and how many of each side it matches."""

    attribute: str
    kind: str
    members: int
    non_members: int

    def __str__(self) -> str:
        others = f", and of {self.non_members:,} non-members" if self.non_members else ""
        members = "1 member" if self.members == 1 else f"{self.members:,} members"
        return f"{self.attribute} holds {_HOLDS[self.kind]} of {members}{others}."


@dataclass(frozen=True)
class FileEvidence:
    """
    What bears on a file's verdict beside the attacks' scores.

    Attributes:
        held: The attributes that hold members' data, those with the most first.
        limits: What rules out a pass.
    """

    held: Sequence[HeldData] = field(default_factory=list)
    unexamined: Sequence[str] = field(default_factory=list)
    limits: Sequence[str] = field(default_factory=list)

    @classmethod
    def of(cls, attacks: Iterable[FileAttack], view: AttackerView, is_member: np.ndarray) -> Self:
        """From these attacks on the target's file. `is_member` is by row."""
        held: list[HeldData] = []
        unexamined: list[str] = []
        limits: list[str] = []
        for attack in attacks:
            gaps = attack.gaps(view, is_member)
            unexamined += gaps.unexamined
            limits += gaps.limits
            if isinstance(attack, StoredData):
                held += filter(None, (_held(one, view, is_member) for one in attack.findings(view)))
        return cls(sorted(held, key=lambda one: -one.members), unexamined, limits)

    @property
    def held_rows(self) -> list[str]:
        """A sentence for each attribute with whole training rows, any of which fails the file."""
        return [str(one) for one in self.held if one.kind == "rows"]


def _held(finding: Finding, view: AttackerView, is_member: np.ndarray) -> HeldData | None:
    """None if it matches non-members as often, or may have matched by chance."""
    people = view.pool.people
    matched, are_members = people.having(finding.matched), people.having(is_member)
    members, others = int((matched & are_members).sum()), int((matched & ~are_members).sum())
    chance = stats.hypergeom.sf(members - 1, len(people), are_members.sum(), members + others)
    # With no non-members there is no control, and only the shadows' files can judge values.
    is_plain = finding.is_unmistakable or (are_members.all() and finding.kind != "rows")
    if chance < _CHANCE or (is_plain and not others):
        return HeldData(finding.attribute, finding.kind, members, others)
    return None
