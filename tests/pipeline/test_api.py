"""`leaklab.audit` and `Job`, as a notebook calls them."""

import re
import sys
import types

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import leaklab as package
from leaklab.attacks import Lira, Loss, Snap
from leaklab.conf.schema import Options
from leaklab.data.named.digits import Digits
from leaklab.defenses import Rounding, TopK
from leaklab.errors import InputError
from leaklab.models import Mlp
from leaklab.pipeline import Job
from tests.helpers import ROOT, fitted, people

TABLE = people().drop(columns=["person", "joined"])
MODEL = fitted(LogisticRegression(), TABLE, ["age", "monthly pay"])
CELL = """
import leaklab
from leaklab.attacks import Lira, MembershipAttack, Scores

class MyAttack(MembershipAttack):
    sign: float = 1.0

    def score(self, view):
        return Scores(self.sign * view.signals.probabilities.max(axis=1))

attacks = [Lira(mode="offline"), MyAttack(), MyAttack(sign=-1), "loss"]
report = leaklab.audit(model, table, "income", "in_train", adversary=attacks, output_dir=folder)
"""


def audit(**arguments):
    given = {"model": MODEL, "data": TABLE, "label": "income", "member": "in_train"}
    return package.audit(**given | arguments)


@pytest.mark.parametrize("folder", [None, "out"])
def test_attack_objects_from_a_main_module_without_a_file(monkeypatch, all_cores, folder):
    notebook = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    vars(notebook).update(model=MODEL, table=TABLE, folder=folder)
    exec(CELL, vars(notebook))
    scores, config = notebook.report.scores, notebook.report.result["config"]["adversary"]
    confidence = MODEL.predict_proba(TABLE[["age", "monthly pay"]]).max(axis=1)
    np.testing.assert_allclose(scores["my_attack"], confidence)
    np.testing.assert_allclose(scores["my_attack_2"], -confidence)
    by_name = audit(adversary="lira", settings={"adversary.lira.mode": "offline"})
    pd.testing.assert_series_equal(scores["lira"], by_name.scores["lira"])
    assert (config["lira"]["mode"], config["my_attack_2"]["sign"]) == ("offline", -1)
    assert "my_attack" in notebook.report.html


def test_a_defense_may_be_an_object_too():
    scores = audit(adversary=Loss(), settings={"defense": Rounding(digits=1)}).scores
    assert set(np.exp(scores["loss"]).round(6)) <= {tenths / 10 for tenths in range(11)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": "incme"}, "no column 'incme' (the label argument)"),
        ({"member": "age"}, "A member column holds"),
        ({"id": "city"}, "in place of the id argument"),
        ({"adversary": Lira}, "as in Lira()"),
        ({"adversary": [Lira(), 3]}, "int is neither"),
        ({"adversary": TopK()}, "TopK is no Attack"),
        ({"adversary": "lra"}, "Did you mean 'lira'?"),
        ({"adversary": [Lira(), Snap()]}, 'adversary="snap" infers property'),
        ({"adversary": "ml_leaks_1"}, 'use adversary="lira"'),
        ({"settings": {"shadows.count": 0}}, 'settings={"shadows.count": 0} is not allowed'),
        ({"settings": {"shadow.count": 8}}, "Did you mean 'shadows.count'?"),
        ({"settings": {"policy": "none", "gate": True}}, 'settings={"gate": True} needs'),
    ],
)
def test_errors_speak_of_the_arguments(arguments, message):
    with pytest.raises(InputError) as raised:
        audit(**arguments)
    assert message in str(raised.value)
    assert "command" not in str(raised.value)


def test_the_example_of_the_architecture_page(capsys):
    page = (ROOT / "docs/architecture.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert re.fullmatch(r"0\.\d+ \[0\.\d+, 0\.\d+\]\n", capsys.readouterr().out)


def test_a_job_of_objects_gives_what_the_command_gives_and_writes_nothing(leaklab, tmp_path):
    options = Options(seed=3, cache_dir=tmp_path / "models")
    job = Job(Digits(), Mlp(epochs=2), {"lira": Lira()}, options=options).run()
    assert [path.name for path in tmp_path.iterdir()] == ["models"]
    run = leaklab("target.epochs=2", "adversary=lira", "seed=3")
    np.testing.assert_allclose(job.result.scores()["lira"], run.scores["lira"], rtol=1e-12)
    auc = job.result.attacks["lira"].overall.ranking.auc
    assert (auc.low, auc.value) == tuple(map(run.result["attacks"]["lira"].get, ("auc_low", "auc")))
