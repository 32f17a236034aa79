"""
The audit of a logistic pipeline on a synthetic CSV with a high-cardinality column, by size.

    python benchmarks/own_model.py [ROWS …]
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from processes import measure
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ROLES = "dataset=file dataset.label=outcome dataset.member=trained dataset.id=person"


def fit(inputs: pd.DataFrame, labels: Any) -> Pipeline:
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["plan", "postcode"]), remainder=StandardScaler()
    )
    return make_pipeline(encoder, LogisticRegression()).fit(inputs, labels)


def customers(rows: int) -> tuple[pd.DataFrame, Pipeline]:
    """A table with one postcode per 25 rows, and a model fitted on half of it."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 8)).round(4)).add_prefix("x")
    outcome = table.to_numpy() @ rng.normal(size=8) + 2 * rng.logistic(size=rows) > 0
    table["plan"] = rng.choice(["basic", "plus", "pro"], rows)
    table["postcode"] = np.char.add("P", rng.integers(rows // 25, size=rows).astype(str))
    trained = rng.random(rows) < 0.5
    model = fit(table[trained], outcome[trained])
    return table.assign(outcome=outcome, trained=trained, person=range(rows)), model


def main() -> None:
    for rows in map(int, sys.argv[1:] or (50_000, 500_000)):
        with tempfile.TemporaryDirectory() as folder:
            table, model = customers(rows)
            table.to_csv(data := Path(folder, "table.csv"), index=False)
            joblib.dump(model, saved := Path(folder, "model.joblib"))
            job = measure(
                f"{ROLES} dataset.path={data} target=file target.path={saved} target.trusted=true"
            )
        print(f"{rows:,} rows: {job}, {job.result['verdict']}", flush=True)


if __name__ == "__main__":
    main()
