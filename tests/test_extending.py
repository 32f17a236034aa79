"""The examples of docs/extending.md, from a user's folder. Nothing in the package is edited."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import leaklab as package
from leaklab.models import ObjectModel, RawOutput
from tests.helpers import ROOT, fitted, people
from tests.released import unpack_released

PAGE = (ROOT / "docs/extending.md").read_text()


@pytest.fixture(autouse=True)
def forget_the_users_modules():
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def follow(page):
    """Write the page's files, and return the arguments of each of its commands."""
    for name, content in re.findall(r"```\w+\n# (mine/\S+)\n(.*?)```", page, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].replace("\\\n", "")
    return [shlex.split(line)[1:] for line in commands.splitlines()]


@pytest.mark.parametrize("manual", ["current", "released"])
def test_an_attack_a_data_set_an_architecture_and_a_defense(leaklab, tmp_path, manual):
    root = ROOT if manual == "current" else unpack_released(tmp_path, "docs/extending.md")
    words = follow((root / "docs/extending.md").read_text())[0]
    result = leaklab(*words).result
    assert (result["data"]["name"], result["names"]["defense"]) == ("synthetic coin flips", "cool")
    assert result["attacks"]["gap"]["auc"] > 0.7
    Path("mine/target/mlp.yaml").write_text("epochs: 1")
    assert "would be ignored" in leaklab(*words).err


def test_a_task(leaklab):
    words = follow(PAGE)[1]
    attacks = ("adversary=[loss,lira,rmia,meta,gp_mia]", "adversary.gp_mia.steps=20")
    run = leaklab(*words, *attacks, "adversary.meta.epochs=2")
    target = run.result["target"]
    assert target["train_error"] < target["test_error"] / 5
    assert min(run.result["attacks"][name]["auc"] for name in ("lira", "rmia", "meta")) > 0.7
    assert "ntk" in run.result["attacks"]["gp_mia"]["chosen"]["families"]
    assert (run.result["verdict"], "Train error" in run.out) == ("fail", True)
    assert "Try target=counter" in leaklab(*words, "target=mlp").err
    assert "it needs probabilities" in leaklab(*words, "adversary=shokri").err


def test_a_format_of_model_files(leaklab):
    (table := people()).to_csv("people.csv", index=False)
    Path("points.json").write_text(json.dumps({"age": 0.05, "monthly pay": -0.001}))
    run = leaklab(*follow(PAGE)[2], "adversary=loss")
    odds_of_low = 0.05 * table["age"] - 0.001 * table["monthly pay"]
    margin = odds_of_low * np.where(table["income"] == "low", 1, -1)
    np.testing.assert_allclose(run.scores["loss"], -np.logaddexp(0, -margin))
    assert (run.result["verdict"], run.result["shadows"]["own_recipe"]) == ("inconclusive", False)


def test_a_format_of_model_objects():
    class Cut:
        pay = 2500

    class CutModel(ObjectModel):
        @classmethod
        def accepts(cls, model):
            return isinstance(model, Cut)

        def predict(self, records):
            return RawOutput(np.where(records.raw["monthly pay"] > self.model.pay, "high", "low"))

    table = people()
    report = package.audit(Cut(), table, "income", "in_train", adversary="correctness")
    is_right = (table["monthly pay"] > 2500) == (table["income"] == "high")
    assert report.scores["correctness"].tolist() == is_right.tolist()


def test_a_kind_of_audit(leaklab):
    words = follow(PAGE)[3]
    run = leaklab(*words, "sample.targets=5")
    result, errors = run.result, run.scores["mean_answer"]
    assert (result["audit"], result["models_trained"]) == ("class share", 5)
    assert result["config"]["sample"] == {"rows": 30, "targets": 5}
    assert result["attacks"]["mean_answer"]["error"] == pytest.approx(errors.mean())
    assert errors.mean() < 0.15  # Guessing even shares errs by 0.21 on average.
    assert "Class shares: mlp on digits" in (run.folder / "report.html").read_text()
    assert f"mean_answer  {errors.mean():.3f} [" in run.out
    for wrong, message in (
        ("sample.rows=x", "sample.rows=x is not allowed"),
        ("split.members=9", "no use in a class share audit"),
        ("adversary=[mean_answer,lira]", "infers membership"),
        ("gate=true", "needs a verdict"),
    ):
        assert message in leaklab(*words, wrong).err


def test_a_sweep_of_a_new_kind_of_audit_is_summarised_and_logged(leaklab):
    run = leaklab("-m", *follow(PAGE)[3], "sample.rows=20,40", "target.epochs=2", tracked=True)
    table = pd.read_csv(run.folder / "summary.csv").query("metric == 'error'")
    errors = [result["attacks"]["mean_answer"]["error"] for result in run.results]
    assert table["mean"].tolist() == pytest.approx(errors)
    assert ("<svg" in (run.folder / "summary.html").read_text(), "MLflow:" in run.out) == (
        True,
    ) * 2


def test_the_python_example(monkeypatch):
    follow(PAGE)
    monkeypatch.syspath_prepend("mine")
    table = people()
    names = {"table": table, "model": fitted(LogisticRegression(), table, ["age"])}
    exec(re.search(r"```python\n(import leaklab.*?)```", PAGE, re.DOTALL)[1], names)
    assert list(names["report"].result["attacks"]) == ["lira", "gap"]
