"""Dividing the data into members, non-members and the attacker's auxiliary records."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from leaklab.data.dataset import Data
from leaklab.data.people import People
from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.hashing import stream
from leaklab.settings import Settings

_FEW = 1000


@dataclass(frozen=True, eq=False)
class Split:
    """
    Records that have been divided into members, non-members and auxiliary records.

    Attributes:
        records: The candidates, in an order that says nothing, and then the auxiliary records.
        rows: Where each of those records stood in the data.
        is_member: The truth about the candidates.
        left_out: The truth about any last records, which were candidates but are not scored.
    """

    records: Records
    rows: np.ndarray
    is_member: np.ndarray
    left_out: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))

    @property
    def auxiliary_count(self) -> int:
        """How many records lie between the candidates and those that are left out."""
        return len(self.records) - len(self.is_member) - len(self.left_out)

    @property
    def stated(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the candidates and then of those left out, and the truth about them."""
        last = np.arange(len(self.records) - len(self.left_out), len(self.records))
        return np.append(np.arange(len(self.is_member)), last), np.append(
            self.is_member, self.left_out
        )

    def scoring_only(self, is_kept: np.ndarray) -> "Split":
        """The same, with the other candidates left out."""
        if is_kept.all():
            return self
        others = np.arange(len(is_kept), len(self.records))
        order = np.concatenate([np.flatnonzero(is_kept), others, np.flatnonzero(~is_kept)])
        left_out = np.append(self.left_out, self.is_member[~is_kept])
        return Split(self.records[order], self.rows[order], self.is_member[is_kept], left_out)

    def balanced(self) -> "Split":
        """
        The same with as many members as non-members among the candidates' people.

        Where all are members, a fifth of them stay, so that half of those make a tenth.
        """
        people, are_members = self.people, self.people.having(self.is_member)
        members = int(are_members.sum())
        count = (
            min(members, len(people) - members) or max(members // 5, min(members, _FEW)) // 2 * 2
        )
        # The candidates are in a random order already.
        ranks = np.where(are_members, are_members.cumsum(), (~are_members).cumsum())
        return self.scoring_only((ranks <= count)[people.of_row])

    @cached_property
    def candidates(self) -> Records:
        """The records whose membership is in question."""
        return self.records[: len(self.is_member)]

    @cached_property
    def people(self) -> People:
        """The people of the candidates."""
        return People.of(self.candidates)

    @property
    def people_on_both_sides(self) -> int:
        """How many people have rows among both the members and the non-members."""
        return int((self.people.having(self.is_member) & self.people.having(~self.is_member)).sum())

    def duplicated(self) -> np.ndarray:
        """
        Marks candidates whose input and label occur among both members and non-members.

        If all are members, the shadows divide them, so any other person's equal row counts.
        """
        duplicate_ids = self.candidates.duplicate_ids()
        if self.is_member.all():
            owners = pd.Series(self.people.of_row).groupby(duplicate_ids).transform("nunique")
            return owners.to_numpy() > 1
        return np.isin(
            duplicate_ids,
            np.intersect1d(duplicate_ids[self.is_member], duplicate_ids[~self.is_member]),
        )


class Splitter(Settings):
    """
    The `split.*` settings.

    `members` defaults to a quarter of the rows, `non_members` to as many as there is room.
    With `dataset.person`, they count people.
    """

    members: PositiveInt | None = None
    non_members: PositiveInt | None = None
    max_members: PositiveInt | None = None
    """Caps that default, for sweeps over data sets of very different sizes."""

    def split(self, data: Data, seed: int) -> Split:
        """Divide the data at random, or as its member column says."""
        if data.is_member is None:
            people = People.of(data.records)
            drawn = stream(seed, "split").permutation(len(people))
            members, non_members = self._counts(people)
            order, sizes = people.rows_of(drawn), people.sizes[drawn]
            is_member = np.arange(sizes[: members + non_members].sum()) < sizes[:members].sum()
        elif self.members or self.non_members:
            raise SettingError(
                "dataset.member, or your own model, already says who is a member. Unset "
                "split.members and split.non_members."
            )
        else:
            order, is_member = np.arange(len(data.records)), data.is_member
        shuffle = stream(seed, "candidates").permutation(len(is_member))
        auxiliary = stream(seed, "auxiliary").permutation(order[len(is_member) :])
        rows = np.concatenate([order[shuffle], auxiliary])
        return Split(data.records[rows], rows, is_member[shuffle])

    def _counts(self, people: People) -> tuple[int, int]:
        total, what = len(people), people.plural
        members = self.members or min(total // 4, self.max_members or total)
        non_members = self.non_members or max(1, min(members, total - members))
        if members == 0:
            raise SettingError(f"The data has only {total} {what}. An audit needs at least 4.")
        if members + non_members > total:
            raise SettingError(
                f"{members:,} members and {non_members:,} non-members do not fit in {total:,} "
                f"{what}. Lower split.members or split.non_members."
            )
        return members, non_members
