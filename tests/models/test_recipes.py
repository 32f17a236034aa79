import os
import signal

import numpy as np
import pytest

from leaklab.data.tasks import ClassificationSignals
from leaklab.errors import TrainingError
from leaklab.models.architectures.networks import Cnn, Mlp
from leaklab.models.architectures.scikit_learn import Forest, Logistic
from leaklab.models.plan import Plan
from leaklab.models.training.preprocessing import (
    fit_preprocessing,
    preprocess,
)
from leaklab.models.training.workers import WorkItem, cores, run_all
from tests.helpers import noise

RECIPES = [Mlp(epochs=30, lr=0.01), Cnn(epochs=30, filters=4), Logistic(), Forest(trees=20)]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: type(recipe).__name__)
def test_a_recipe_learns_without_one_class_and_survives_storing(recipe):
    records = noise(400, (1, 4, 4), continuous=True)
    records.inputs[:] += 3 * records.labels[:, None, None, None]
    records.inputs[::7, 0, 0, 0] = np.nan
    seen = records.labels != 1
    (model,) = recipe.train(records, [Plan(np.flatnonzero(seen)[:150], 0)])
    signals = model.query(records)
    assert signals.logits.shape == (400, 3)
    assert signals.correct[seen].mean() > 0.95
    assert np.isfinite(signals.log_likelihood()).all()
    restored = recipe.load(model.to_bytes(), records)
    np.testing.assert_array_equal(restored.outputs(records.inputs), signals.logits)


def test_standardising_uses_the_models_own_rows():
    records = noise(continuous=True)
    records.inputs[100:] += 50
    scaled = preprocess(records.inputs[:100], fit_preprocessing(records, np.arange(100)))
    np.testing.assert_allclose([scaled.mean(axis=0), scaled.std(axis=0) - 1], 0, atol=1e-5)


def test_signals_match_their_formulas_and_do_not_saturate():
    signals = ClassificationSignals(np.log([[0.7, 0.2, 0.1]] * 2), np.array([0, 1]))
    np.testing.assert_allclose(signals.margin, np.log([7 / 3, 2 / 8]))
    np.testing.assert_allclose(signals.log_likelihood(), np.log([0.7, 0.2]))
    assert np.exp(signals.log_likelihood(2)[0]) == pytest.approx(0.52288, abs=1e-5)
    confident = ClassificationSignals(np.array([[50, 0], [60, 0]], np.float32), np.array([0, 0]))
    np.testing.assert_allclose(confident.log_likelihood(), -np.exp([-50.0, -60.0]))


def test_sigterm_during_training_is_a_failure():
    def stop(_):
        os.kill(os.getpid(), signal.SIGTERM)

    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(TrainingError, match="SIGTERM"):
        Mlp().fit(noise(), [Plan(np.arange(200), 0)], stop)
    assert signal.getsignal(signal.SIGTERM) == before


@pytest.mark.skipif(cores() < 2, reason="needs two cores")
def test_tasks_use_several_processes_and_a_killed_one_is_reported(all_cores):
    assert os.getpid() not in run_all([WorkItem(lambda _: os.getpid())] * 2)
    with pytest.raises(TrainingError, match="killed"):
        run_all([WorkItem(lambda _: os._exit(9))] * 2)
