"""The power that the documentation claims, on the real data."""

import numpy as np


def test_ml_leaks_adversary_1_on_location(leaklab, real_data):
    run = leaklab("dataset=location", "adversary=ml_leaks_1", f"data_dir={real_data}")
    figures = run.result["attacks"]["ml_leaks_1"]
    assert min(figures["macro_precision"], figures["macro_recall"]) >= 0.85


def test_lira_and_rmia_on_the_membership_workload(leaklab, real_data):
    workload = [
        "dataset=location",
        "split.members=2000",
        "target.epochs=30",
        "target.batch_size=64",
    ]
    results = [leaklab(*workload, f"seed={s}", f"data_dir={real_data}").result for s in range(3)]
    for name in ("lira", "rmia"):
        assert np.mean([r["attacks"][name]["auc"] for r in results]) >= 0.95
        assert np.mean([r["attacks"][name]["tpr_at_fpr_0.01"] for r in results]) >= 0.45
