"""
Faults that other auditing tools have had. The rest are tested beside their features:

- a loss score with its sign flipped: `attacks/test_controls.py`;
- old shadows after the split changed: `external/test_estimators.py`;
- a model with a single logit: `external/test_networks.py`;
- ties at the top score, and an ε bound on pure noise: `pipeline/test_verdict.py`;
- scores in another order than the records: `pipeline/test_cli.py`;
- shadows shared between values of ε: `defenses/test_private_training.py`.
"""

import json

import numpy as np

from tests.helpers import QUICK


def shadows_of(run):
    return json.loads((run.folder / "stages/shadows/training.json").read_text())


def test_no_old_result_is_returned_after_the_epochs_changed(leaklab):
    first = leaklab("-m", *QUICK)
    before = first.results[0]["target"]["train_accuracy"]
    (after,) = leaklab("-m", *QUICK, "target.epochs=30", folder=first.folder).results
    assert (after["models_trained"], after["target"]["train_accuracy"] > before + 0.1) == (5, True)


def test_as_many_shadows_as_named_train_as_long_as_the_target(leaklab):
    run = leaklab("target.epochs=13", "shadows.count=7", "adversary=lira")
    assert [len(shadow["losses"]) for shadow in shadows_of(run)] == [13] * 7


def test_an_fpr_is_a_fraction_everywhere(leaklab):
    run = leaklab(*QUICK, "adversary=loss", "policy.fpr=0.01")
    scores, figures = run.scores, run.result["attacks"]["loss"]
    others = np.sort(scores.loc[scores["is_member"] == 0, "loss"])
    tpr = (scores.loc[scores["is_member"] == 1, "loss"] > others[-5]).mean()  # 4 of 449 lie above
    assert figures["tpr_at_fpr_0.01"] == run.result["assessment"]["tpr"] == tpr
    assert "wrongly accusing 1% of the others" in run.out
    assert "policy.fpr=1 is not allowed" in leaklab("policy.fpr=1").err
