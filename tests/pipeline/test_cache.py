import importlib
import shutil
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from leaklab.errors import InputError
from leaklab.models.architectures.networks import Mlp
from leaklab.models.plan import Plan
from leaklab.models.store.cached_store import CachedStore
from leaklab.models.store.request import Request
from tests.helpers import QUICK, noise, people

RECORDS = noise()
PLAN = Plan(np.arange(50), 0)
REQUEST = Request(Mlp(epochs=1), RECORDS, [PLAN], RECORDS)


def test_going_from_8_to_16_shadows_trains_8_and_changes_nothing(leaklab, tmp_path):
    job = ("target.epochs=3", "adversary.meta.epochs=1", "policy=none")
    assert leaklab(*job, "shadows.count=8").result["models_trained"] == 9
    grown = leaklab(*job, "shadows.count=16")
    assert grown.result["models_trained"] == 8
    assert leaklab(*job).result["models_trained"] == 0
    shutil.rmtree(tmp_path / "cache")
    pd.testing.assert_frame_equal(leaklab(*job).scores, grown.scores, check_exact=True)


def test_adding_adversaries_changes_no_others_scores(leaklab, tmp_path):
    alone = [leaklab(*QUICK, f"adversary={name}").scores[name] for name in ("loss", "ml_leaks_1")]
    shutil.rmtree(tmp_path / "cache")
    together = leaklab(*QUICK, "adversary=[rmia,ml_leaks_1,lira,loss]")
    assert together.result["models_trained"] == 1 + 4 + 1
    for scores in alone:
        assert together.scores[scores.name].tolist() == scores.tolist()


def test_the_key_follows_a_files_content_and_not_its_name(leaklab, tmp_path):
    def trained(name, table):
        table.to_csv(tmp_path / name, index=False)
        file = ("dataset=file", f"dataset.path={name}", "dataset.label=income")
        return leaklab(*QUICK, *file, "dataset.member=in_train").result["models_trained"]

    table = people()
    assert trained("a.csv", table) == 5
    assert trained("b.csv", table) == 0
    assert trained("a.csv", table.assign(age=table["age"][::-1].to_numpy())) == 5
    # Shadows are drawn independently of the members, so only the target is new.
    assert trained("a.csv", table.assign(in_train=1 - table["in_train"])) == 1


def test_all_that_shapes_a_model_changes_its_key(model_store):
    changed = [
        replace(REQUEST, recipe=Mlp(epochs=2)),
        replace(REQUEST, recipe=Mlp(epochs=1, lr=0.002)),
        replace(REQUEST, records=noise(seed=1)),
        replace(REQUEST, records=noise(continuous=True)),
        replace(REQUEST, records=replace(RECORDS, labels=RECORDS.labels[::-1])),
        replace(REQUEST, plans=[replace(PLAN, seed=1)]),
        replace(REQUEST, plans=[replace(PLAN, rows=np.arange(1, 51))]),
        replace(REQUEST, plans=[replace(PLAN, labels=np.zeros(50, int))]),
    ]
    assert len({model_store.keys(request)[0] for request in [REQUEST, *changed]}) == 1 + len(
        changed
    )


def test_a_users_source_code_is_in_the_key(model_store, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    keys = set()
    for factor in ("1", "20"):
        (tmp_path / "own_layers.py").write_text(
            "from torch import nn\nclass Net(nn.Linear):\n"
            f"    def forward(self, x): return {factor} * super().forward(x)\n"
        )
        layers = importlib.reload(importlib.import_module("own_layers"))
        monkeypatch.setattr(Mlp, "build", lambda _, shape, n, net=layers.Net: net(shape[0], n))
        keys.update(CachedStore(model_store.cache).keys(REQUEST))
    assert len(keys) == 2


def test_new_queries_use_the_stored_model_and_damage_is_repaired(model_store):
    expected = model_store.signals(REQUEST).logits
    later = CachedStore(model_store.cache)
    fewer = later.signals(replace(REQUEST, queries=RECORDS[:100])).logits
    np.testing.assert_allclose(fewer, expected[:, :100], atol=1e-6)
    assert not later.trained
    for file in model_store.cache.root.rglob("*.safetensors"):
        file.write_bytes(file.read_bytes()[:-9])
    np.testing.assert_array_equal(later.signals(REQUEST).logits, expected)
    assert len(later.trained) == 1


def test_the_cache_is_private_and_holds_no_pickle(model_store):
    model_store.run([REQUEST])
    paths = [model_store.cache.root, *model_store.cache.root.rglob("*")]
    assert all(path.stat().st_mode & 0o077 == 0 for path in paths)
    assert {path.suffix for path in paths if path.is_file() and path.stat().st_size} == {
        ".json",
        ".safetensors",
    }


def test_too_many_answers_are_refused_before_training(model_store):
    wide = replace(RECORDS, classes=tuple(map(str, range(1000))))
    with pytest.raises(InputError, match="over the limit"):
        model_store.run([Request(Mlp(), wide, [PLAN] * 20_000, wide)])
