"""Each set-up's figures against those of the model itself."""

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score, root_mean_squared_error

from tests.setups.catalogue import IS_MEMBER, SETUPS


@pytest.mark.parametrize("name", SETUPS)
def test_the_figures_are_the_models_own_and_the_shadows_resemble_it(name, leaklab):
    outcome = SETUPS[name](leaklab)
    result, answers, truth = outcome.result, np.asarray(outcome.answers), np.asarray(outcome.truth)
    target = result["target"]
    if len(np.unique(truth)) > 3:
        fit = -((answers - truth) ** 2)
        for side, rows in {"train": IS_MEMBER, "test": ~IS_MEMBER}.items():
            rmse = root_mean_squared_error(truth[rows], answers[rows])
            assert target[f"{side}_rmse"] == pytest.approx(rmse, rel=1e-5)
            assert target[f"{side}_error"] == pytest.approx(rmse**2, rel=1e-5)
            assert target[f"{side}_r2"] == pytest.approx(
                r2_score(truth[rows], answers[rows]), abs=1e-5
            )
    else:
        answers = np.column_stack([1 - answers, answers]) if answers.ndim == 1 else answers
        fit = answers[np.arange(len(truth)), truth]
        accuracy = (answers.argmax(axis=1) == truth)[IS_MEMBER].mean()
        assert target["train_accuracy"] == pytest.approx(accuracy)
    is_scored = outcome.is_scored
    assert result["data"]["duplicates_across_split"] == (~is_scored).sum()
    auc = roc_auc_score(IS_MEMBER[is_scored], fit[is_scored])
    assert result["attacks"]["loss"]["auc"] == pytest.approx(auc, abs=1e-3)
    checks = result["assessment"]["checks"]
    assert result["shadows"]["own_recipe"]
    assert checks["resemblance"]["passed"], checks["resemblance"]
    assert checks["same_inputs"]["passed"], checks["same_inputs"]
    assert not [reason for reason in result["assessment"]["reasons"] if "function" in reason]
