"""
Time and memory of `leaf_statistics` on many candidates, with 100 trees. The data is synthetic.

Each model is attacked in a process of its own, whose peak memory includes the libraries.
"""

import argparse
import multiprocessing
import resource
import time
from typing import Any

import numpy as np


def models() -> dict[str, Any]:
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from xgboost import XGBClassifier

    return {
        "XGBoost": XGBClassifier(),
        "LightGBM": LGBMClassifier(verbose=-1),
        "forest, 20 rows a leaf": RandomForestClassifier(min_samples_leaf=20, n_jobs=-1),
        "forest, fully grown": RandomForestClassifier(n_jobs=-1),
        "extra trees, 20 rows a leaf": ExtraTreesClassifier(min_samples_leaf=20, n_jobs=-1),
        "extra trees, fully grown": ExtraTreesClassifier(n_jobs=-1),
    }


def attack(name: str, rows: int) -> None:
    import leaklab

    rng = np.random.default_rng(0)
    inputs, member = rng.normal(size=(rows, 20)), np.arange(rows) % 2 == 0
    labels = (inputs[:, :3].sum(axis=1) + rng.logistic(size=rows) > 0).astype(int)
    model = models()[name].fit(inputs[member], labels[member])
    start = time.perf_counter()
    settings = {"policy": "none"}
    report = leaklab.audit(
        model, inputs, labels, member, adversary="leaf_statistics", settings=settings
    )
    whole, found = time.perf_counter() - start, report.result["attacks"]["leaf_statistics"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{name}: attack {found['seconds']:.1f} s of {whole:.1f} s, {peak:.2f} GB, "
        f"TPR {found['tpr_at_fpr_0.01']:.3f}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    count = parser.parse_args().rows
    for model_name in models():
        process = multiprocessing.get_context("spawn").Process(
            target=attack, args=(model_name, count)
        )
        process.start()
        process.join()
