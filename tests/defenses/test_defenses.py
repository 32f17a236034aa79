import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import roc_auc_score

from leaklab.attacks.membership.calibration import shadow_masks
from leaklab.attacks.membership.lira import Lira
from leaklab.data.tasks import ClassificationSignals
from leaklab.data.tasks.classification import softmax
from leaklab.defenses.defense import defend
from leaklab.defenses.dropout import Dropout
from leaklab.defenses.l2 import L2
from leaklab.defenses.label_only import LabelOnly
from leaklab.defenses.output import OutputFilter
from leaklab.defenses.rounding import Rounding
from leaklab.defenses.stacking import Stacking
from leaklab.defenses.top_k import TopK
from leaklab.models.architectures.networks import Mlp
from leaklab.models.plan import Plan
from tests.helpers import QUICK, noise

RECORDS = noise(600, (40,), classes=10)
PLAN = Plan(np.arange(300), 0)
MEMORISER = Mlp(epochs=40, lr=0.01)


def test_what_each_output_defense_shows():
    probabilities = np.array([[0.104, 0.6, 0.246, 0.05]])
    np.testing.assert_allclose(TopK(k=2).show(probabilities), [[0.077, 0.6, 0.246, 0.077]])
    np.testing.assert_allclose(Rounding(digits=1).show(probabilities), [[0.1, 0.6, 0.2, 0]])
    assert LabelOnly().show(probabilities).tolist() == [[0, 1, 0, 0]]


@given(arrays(np.int8, (3, 5), elements=st.integers(-60, 60), unique=True))
def test_output_defenses_keep_the_predicted_class(steps):
    logits = steps / 10
    for defense in (TopK(k=1), TopK(k=9), Rounding(digits=0), LabelOnly()):
        shown = OutputFilter((defense,)).shown(ClassificationSignals(logits, np.zeros(3, int)))
        assert (shown.predictions == logits.argmax(axis=1)).all()


@pytest.mark.parametrize("defense", [Dropout(), L2(strength=0.02), Stacking(trees=10)])
def test_training_defenses_lower_the_confidence_on_members(defense):
    def confidence(recipe):
        (model,) = recipe.train(RECORDS, [PLAN])
        again = recipe.load(model.to_bytes(), RECORDS)
        np.testing.assert_allclose(again.outputs(RECORDS.inputs), model.outputs(RECORDS.inputs))
        return softmax(model.outputs(RECORDS.inputs))[PLAN.rows, RECORDS.labels[PLAN.rows]].mean()

    assert confidence(defense.apply(MEMORISER)) < 0.5 < 0.9 < confidence(MEMORISER)


def test_defenses_compose_by_stage_whatever_their_order():
    defenses = [TopK(), Stacking(), L2(), Dropout(hidden_rate=0.25)]
    recipe = defend(MEMORISER, defenses)
    assert recipe == defend(MEMORISER, defenses[::-1])
    base = recipe.base
    assert (base.input_dropout, base.hidden_dropout, base.weight_decay) == (0.5, 0.25, 0.01)


def test_stacking_reports_each_third(leaklab):
    run = leaklab(*QUICK, "defense=stacking", "defense.stacking.trees=5", "adversary=loss")
    parts = run.result["attacks"]["loss"]["parts"]
    assert [parts[name]["members"] for name in ("base", "forest", "combiner")] == [150, 150, 149]


def test_output_defenses_share_the_undefended_models(leaklab):
    assert leaklab(*QUICK).result["models_trained"] == 5
    assert leaklab(*QUICK, "defense=[top_k,rounding]").result["models_trained"] == 0


def test_against_labels_alone_the_default_audit_adapts(leaklab):
    result = leaklab(*QUICK, "adversary=default", "defense=label_only").result
    assert set(result["skipped"]) == {"loss", "rmia", "meta"}
    assert result["attacks"]["lira"]["chosen"]["signal"] == "correctness"


def test_calibrated_correctness_ignores_records_that_every_model_gets_right():
    is_in = shadow_masks(400, 200, 16, seed=0)
    is_member, easy = np.arange(400) % 2 == 0, np.arange(400) < 200
    scores = Lira().compare_correctness(easy | is_member, easy | is_in, is_in)
    assert roc_auc_score(is_member, easy | is_member) == 0.75
    assert roc_auc_score(is_member, scores) == 0.875


def test_an_unsupported_pair_is_refused_before_training(leaklab, tmp_path):
    run = leaklab("target=forest", "defense=dropout")
    assert (run.status, "needs a packaged network" in run.err) == (1, True)
    assert not list(tmp_path.glob("cache/*"))
