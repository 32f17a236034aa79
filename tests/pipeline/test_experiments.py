"""Every ready sweep, at a tiny size on generated data, in this process and into one store."""

import math
from functools import cache

import pandas as pd
import pytest
from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from sklearn.metrics import roc_auc_score

from leaklab.conf.schema import Tracking
from leaklab.pipeline.tracking.runs import RunLogger
from tests.helpers import ROOT
from tests.sweeps.helpers import statuses

FOLDER = ROOT / "leaklab/conf/experiment"
NAMES = [f"{file.parent.name}/{file.stem}" for file in sorted(FOLDER.glob("*/*.yaml"))]
TINY = {
    "epochs": 1,
    "attack_epochs": 1,
    "trees": 3,
    "types": "[{name:mlp,epochs:1},{name:forest,trees:3},logistic]",
    "probe_count": 20,
    "targets": 2,
    "trials": 1,
    "ensemble": 2,
    "halvings": 2,
    "size": 16,
    "width": 4,
    "layers": 1,
    "length": 16,
    "steps": 3,
    "group_size": 2,
}
TINY_KEYS = {"shadows.count": 2, "adversary.mahloujifar.shadows": 4, "game.rows": "null"}
SPECIAL = {
    "gp_mia/cifar10": ["shift.kind=none,augmented,interpolated,foreign"],
    "snap/dp_adult": ["defense.dp_sgd.epsilon=0.5,1"],
    "snap/dp_census": ["defense.dp_sgd.epsilon=0.5,1"],
    "snap/existence": ["property.t1=0.05"],
    "snap/training_size": ["game.rows=50,100"],
}


@cache
def composed(*overrides):
    with initialize_config_module("leaklab.conf", version_base="1.3"):
        return compose("config", list(overrides), return_hydra_config=True)


def leaves(node, prefix=""):
    for name, value in node.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name


@cache
def axes_of(name):
    params = composed(f"experiment={name}").hydra.sweeper.params or {}
    overrides = OverridesParser.create().parse_overrides([f"{k}={v}" for k, v in params.items()])
    return {o.key_or_group: list(o.sweep_string_iterator()) for o in overrides}


@pytest.mark.parametrize("name", NAMES)
def test_it_runs_and_is_summarised(leaklab, generated_data, store, name):
    """Long axes are cut to two values, and later ones to one. Each value takes its turn."""
    turn = NAMES.index(name)
    axes = {
        key: (values * 2)[turn % len(values) :][: 1 if place else 2]
        for place, (key, values) in enumerate(reversed(axes_of(name).items()))
    }
    groups = [key for key in axes if (FOLDER.parent / key).is_dir()]
    configs = [
        composed(f"experiment={name}", *(f"{key}={axes[key][end]}" for key in groups))
        for end in (0, -1)
    ]
    first, last = (list(leaves(OmegaConf.to_container(config))) for config in configs)
    shared = [key for key in first if key in last and key not in axes]
    shared = [key for key in shared if name.startswith("snap") or not key.startswith("game.")]
    small = [
        f"{key}={value}"
        for key in shared
        if (value := TINY_KEYS.get(key) or TINY.get(key.rpartition(".")[2])) and "hydra" not in key
    ]
    if "dataset.path" in shared:
        small.append(f"dataset.path={generated_data}")
    if name.startswith("gp_mia/cifar"):
        small.append(f"shift.dataset.path={generated_data}")
    cut = [f"{key}={','.join(values)}" for key, values in axes.items()]
    run = leaklab(f"experiment={name}", *cut, *small, *SPECIAL.get(name, []))
    swept = axes | {
        key: values.split(",") for key, values in (w.split("=") for w in SPECIAL.get(name, []))
    }
    jobs = [result["overrides"] for result in run.results]
    assert len(jobs) == math.prod(map(len, swept.values()))
    for key, values in swept.items():
        assert {job[key] for job in jobs} == set(values)
    for number, result in enumerate(run.results):
        check_job(result, pd.read_csv(run.folder / f"{number}/scores.csv"))

    table = pd.read_csv(run.folder / "summary.csv")
    assert set(table["adversary"]) - {"target"} == {a for r in run.results for a in r["attacks"]}
    assert ((table["low"] <= table["mean"]) & (table["mean"] <= table["high"])).all()
    assert "<svg" in (run.folder / "summary.html").read_text()

    logger = RunLogger(Tracking(uri=store, experiment=name), run.folder, "sweep", lambda: None)
    logger.log_all()
    assert statuses(store, name) == [["FINISHED"], ["FINISHED"] * len(jobs)]


def check_job(result, scores):
    """Every chosen attack ran, and its headline figure is what its own scores give."""
    assert set(result["config"]["adversary"]) == {*result["attacks"], *result["skipped"]}
    for name, figures in result["attacks"].items():
        scored = scores.dropna(subset=name)
        if "estimate" in figures:
            assert figures["estimate"] == pytest.approx(scored[name].median())
        elif "world" in scores:
            assert figures["accuracy"] == pytest.approx((scored[name] == scored["world"]).mean())
        else:
            auc = roc_auc_score(scored["is_member"], scored[name])
            assert figures["auc"] == pytest.approx(auc)


@pytest.mark.parametrize("name", NAMES)
def test_each_published_figure_belongs_to_a_job_of_its_sweep(name):
    config, axes = composed(f"experiment={name}"), axes_of(name)
    fixed = dict(config.hydra.runtime.choices)
    for entry in config.published:
        for key, value in entry.where.items():
            if key == "adversary":
                assert value in config.adversary
            else:
                assert str(value) in axes.get(key, [fixed.get(key)])
