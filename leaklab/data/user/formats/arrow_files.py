"""Parquet and Feather files, and folders of Parquet files. They keep their columns' types."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

import pandas as pd

from leaklab.data.user.formats import capacity
from leaklab.data.user.table import Table


def read_arrow(
    path: Path, kind: Literal["parquet", "feather"], unencoded: Collection[str]
) -> Table:
    """The table as pandas reads it. In a folder, names like `year=2024` are columns too."""
    import pyarrow.dataset

    stored = pyarrow.dataset.dataset(str(path), format=kind, partitioning="hive")
    capacity.check_size(path, sum(Path(file).stat().st_size for file in stored.files))
    if rows := stored.count_rows():
        head = stored.head(capacity.SAMPLE_ROWS, batch_size=capacity.SAMPLE_ROWS)
        sample = head.to_pandas(ignore_metadata=True).select_dtypes(exclude=["number", "bool"])
        sample = sample.reindex(columns=head.schema.names).map(str, na_action="ignore")
        capacity.check_room(path, sample, unencoded, rows, head.nbytes * rows // len(head))
    return Table(path, pd.read_parquet(path) if kind == "parquet" else pd.read_feather(path))
