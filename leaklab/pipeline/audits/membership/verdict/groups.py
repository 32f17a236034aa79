"""The classes, and the groups of `report.by`, that are judged one by one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from leaklab.data.conditions import find_column
from leaklab.data.people import People
from leaklab.data.records import Records
from leaklab.settings import Settings, listed

MIN_GROUP = 20
POOLED = "(small groups, pooled)"
_BINS = 5


class ReportSettings(Settings):
    """
    The `report.*` settings.

    `by` names the columns whose groups are judged, and `records` counts the ids listed.
    """

    by: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    records: int = Field(20, ge=0, le=1000)

    def groupings(self, candidates: Records) -> dict[str, pd.Series]:
        """
        Each candidate's class, and its value in each column of `by`, by title.

        A column of many numbers, and a regressor's label, is cut into fifths. They are named by
        rank, so that no value shows.
        """
        found = {}
        if candidates.class_names:
            found["class"] = pd.Series(
                pd.Categorical(np.array(candidates.classes)[candidates.labels])
            )
        elif candidates.task.predicts_a_number:
            found["the label"] = _fifths(pd.Series(candidates.labels))
        for name in self.by:
            column = find_column(candidates.columns, name, "report.by").reset_index(drop=True)
            if pd.api.types.is_numeric_dtype(column):
                if column.nunique() > 2 * _BINS:
                    column = _fifths(column)
                else:
                    column = column.map("{:g}".format, na_action="ignore")
            found[f"column {column.name}"] = column
        people = People.of(candidates)
        if len(np.unique(people.bands)) > 1:
            least = 2 ** pd.Series(people.bands[people.of_row])
            found["rows per person"] = least.map(lambda n: f"{n} to {2 * n - 1}" if n > 1 else "1")
        return found


def _fifths(column: pd.Series) -> pd.Series:
    fifth = np.ceil(_BINS * column.rank(pct=True))
    return fifth.map(f"fifth {{:.0f}} of {_BINS}".format, na_action="ignore")


@dataclass(frozen=True, eq=False)
class Group:
    """
    Candidates that are judged against their own non-members.

    Attributes:
        title: `class`, `the label`, `rows per person`, or `column` and its name.
        rows: Its candidates or, where people are declared, the people who have a row in it.
        pooled: For the pool of small groups, each one's name and number of rows.
    """

    title: str
    name: str
    rows: np.ndarray
    pooled: Mapping[str, int]

    @property
    def shareable_pooled(self) -> list[str]:
        """The names of the pooled groups, but for those so small that one could be a person's."""
        return [name for name, rows in self.pooled.items() if rows >= MIN_GROUP]

    def __str__(self) -> str:
        if self.name != POOLED:
            is_class = self.title == "class"
            return f"class '{self.name}'" if is_class else f"group '{self.name}' of {self.title}"
        names = ", ".join(f"'{name}'" for name in self.shareable_pooled[:5])
        what = "classes" if self.title == "class" else f"groups of {self.title}"
        return f"the pool of small {what}" + (f" ({names})" if names else "")


def split_into_groups(
    groupings: Mapping[str, pd.Series], is_member: np.ndarray | None, people: People | None = None
) -> list[Group]:
    """
    The groups of each grouping. Those with under 20 members or non-members are pooled.

    Without `is_member` the shadows divide the people, so a group needs 40 in all.
    """
    groups = []
    for title, column in groupings.items():
        codes, values = pd.factorize(column, use_na_sentinel=False)
        names = ["(empty)" if pd.isna(value) else str(value) for value in values]
        owners = people.of_row if people else np.arange(len(codes))
        # One row for each person in each group, in the order of the groups.
        _, rows = np.unique(codes * len(codes) + owners, return_index=True)
        codes, owners, sizes = codes[rows], owners[rows], np.bincount(codes[rows])
        members = sizes / 2 if is_member is None else np.bincount(codes, is_member[rows])
        is_small = np.minimum(members, sizes - members) < MIN_GROUP
        parts = np.split(owners, np.cumsum(sizes)[:-1])
        groups += [Group(title, names[code], parts[code], {}) for code in np.flatnonzero(~is_small)]
        if is_small.any():
            pooled = {names[code]: int(sizes[code]) for code in np.flatnonzero(is_small)}
            groups.append(Group(title, POOLED, np.unique(owners[is_small[codes]]), pooled))
    return groups
