"""Dividing the data into members, non-members and the attacker's auxiliary records."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.hashing import stream
from leaklab.settings import Settings


@dataclass(frozen=True, eq=False)
class Split:
    """
    Records that have been divided into members, non-members and auxiliary records.

    Attributes:
        records: The candidates, in an order that says nothing, and then the auxiliary records.
        rows: Where each of those records stood in the data.
        is_member: The truth about the candidates.
    """

    records: Records
    rows: np.ndarray
    is_member: np.ndarray

    def duplicated(self) -> np.ndarray:
        """Marks candidates whose input and label occur among both members and non-members."""
        duplicate_ids = self.records[: len(self.is_member)].duplicate_ids()
        return np.isin(
            duplicate_ids,
            np.intersect1d(duplicate_ids[self.is_member], duplicate_ids[~self.is_member]),
        )


class Splitter(Settings):
    """
    The `split.*` settings.

    `members` defaults to a quarter of the rows, `non_members` to as many as there is room.
    """

    members: PositiveInt | None = None
    non_members: PositiveInt | None = None
    max_members: PositiveInt | None = None
    """Caps that default, for sweeps over data sets of very different sizes."""

    def split(self, data: Data, seed: int) -> Split:
        """Divide the data at random, or as its member column says."""
        total = len(data.records)
        if data.is_member is None:
            order = stream(seed, "split").permutation(total)
            members, non_members = self._counts(total)
            is_member = np.arange(members + non_members) < members
        elif self.members or self.non_members:
            raise SettingError(
                "dataset.member already says who is a member. Unset split.members and "
                "split.non_members."
            )
        else:
            order, is_member = np.arange(total), data.is_member
        shuffle = stream(seed, "candidates").permutation(len(is_member))
        auxiliary = stream(seed, "auxiliary").permutation(order[len(is_member) :])
        rows = np.concatenate([order[shuffle], auxiliary])
        return Split(data.records[rows], rows, is_member[shuffle])

    def _counts(self, total: int) -> tuple[int, int]:
        members = self.members or min(total // 4, self.max_members or total)
        non_members = self.non_members or max(1, min(members, total - members))
        if members == 0:
            raise SettingError(f"The data has only {total} rows. An audit needs at least 4.")
        if members + non_members > total:
            raise SettingError(
                f"{members:,} members and {non_members:,} non-members do not fit in {total:,} "
                "rows. Lower split.members or split.non_members."
            )
        return members, non_members
