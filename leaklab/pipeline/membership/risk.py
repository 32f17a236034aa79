"""Who is exposed: the riskiest records, and the risk by group."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field
from scipy import stats

from leaklab.data.conditions import find_column
from leaklab.data.records import Records
from leaklab.pipeline.intervals import TAIL, lower_rates, upper_rates
from leaklab.pipeline.metrics import Figures, figure
from leaklab.settings import Settings, listed

MIN_GROUP = 20
_MAX_GROUPS, _BINS = 50, 5
_POOLED = "(small groups, pooled)"


class ReportSettings(Settings):
    """`by` names the columns whose groups' risk is shown, and `records` counts the ids listed."""

    by: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    records: int = Field(20, ge=0, le=1000)

    def groupings(self, candidates: Records) -> dict[str, pd.Series]:
        """A column of many numbers is cut into fifths, named by rank so that no value shows."""
        found = {}
        if candidates.kind == "classes":
            found["class"] = pd.Series(
                pd.Categorical(np.array(candidates.classes)[candidates.labels])
            )
        for name in self.by:
            column = find_column(candidates.columns, name, "report.by").reset_index(drop=True)
            if pd.api.types.is_numeric_dtype(column):
                if column.nunique() > 2 * _BINS:
                    fifth = np.ceil(_BINS * column.rank(pct=True))
                    column = fifth.map(f"fifth {{:.0f}} of {_BINS}".format, na_action="ignore")
                else:
                    column = column.map("{:g}".format, na_action="ignore")
            found[f"column {column.name}"] = column
        return found


def risk_by_group(
    groupings: Mapping[str, pd.Series], scores: np.ndarray, is_member: np.ndarray, fpr: float
) -> dict[str, list[Figures]]:
    """Each group's TPR at the threshold for all, with that threshold's error in the interval."""
    scored = ~np.isnan(scores)
    others = np.concatenate([[np.inf], -np.sort(-scores[scored & ~is_member]), [-np.inf]])
    count = len(others) - 2
    least, most = stats.binom.ppf([TAIL, 1 - TAIL], count, fpr).astype(int)
    found = pd.DataFrame(
        {
            "members": is_member,
            "low": is_member & (scores > others[least]),
            "tpr": is_member & (scores > others[int(count * fpr + 1e-9) + 1]),
            "high": is_member & (scores >= others[most + 1]),
            "rows": True,
        }
    )[scored]
    tables = {}
    for title, column in groupings.items():
        names = column[scored].astype(object).fillna("(empty)").astype(str)
        sizes = names.value_counts().iloc[:_MAX_GROUPS]
        sums = found.groupby(
            names.where(names.isin(sizes.index[sizes >= MIN_GROUP]), _POOLED)
        ).sum()
        sums = sums[(sums["rows"] >= MIN_GROUP) & (sums["members"] > 0)]
        members = sums["members"].to_numpy()
        lows = lower_rates(sums["low"].to_numpy(), members, TAIL)
        highs = upper_rates(sums["high"].to_numpy(), members, TAIL)
        rows = [
            {"group": name, "members": int(size)} | figure("tpr", hits / size, (low, high))
            for name, size, hits, low, high in zip(
                sums.index, members, sums["tpr"], lows, highs, strict=True
            )
        ]
        tables[title] = sorted(rows, key=lambda row: -row["tpr"])
    return tables


def most_exposed(
    ids: np.ndarray, scores: np.ndarray, is_member: np.ndarray, count: int
) -> list[dict[str, Any]]:
    scored = ~np.isnan(scores)
    members, others = np.flatnonzero(scored & is_member), np.sort(scores[scored & ~is_member])
    return [
        {
            "id": ids[row],
            "score": scores[row],
            "rivals": len(others) - np.searchsorted(others, scores[row]),
        }
        for row in members[np.argsort(-scores[members], kind="stable")[:count]]
    ]
