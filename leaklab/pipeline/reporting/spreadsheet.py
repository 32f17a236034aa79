"""CSV in which text stays text when a spreadsheet opens it."""

import pandas as pd


def to_csv(table: pd.DataFrame) -> str:
    """The table as CSV. Text that starts like a formula gets an apostrophe in front."""
    safe = table.rename(columns=lambda name: _as_text(pd.Series([name]))[0])
    for name, column in safe.select_dtypes(exclude=["number", "bool"]).items():
        safe[name] = _as_text(column)
    return safe.to_csv(index=False, lineterminator="\n")


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype("string").fillna("")
    formula = text.str.match(r"\s*[=+\-@]") & ~text.str.fullmatch(r"-[\d.]+")
    return text.mask(formula, "'" + text)
