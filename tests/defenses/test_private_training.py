import numpy as np
import pytest
import torch
from opacus.accountants import RDPAccountant
from torch.nn.utils import parameters_to_vector

from leaklab.data.records import Records
from leaklab.defenses import dp_sgd
from leaklab.defenses.dp_sgd import DpSgd
from leaklab.defenses.poison_filter import PoisonFilter
from leaklab.models.architectures.networks import Cnn, Mlp
from leaklab.models.plan import Plan
from leaklab.models.training.batches import Batches
from tests.helpers import noise, people


def weights(model):
    return parameters_to_vector(p.contiguous() for p in model.module.parameters()).detach()


@pytest.mark.parametrize("recipe", [Mlp(hidden=20), Cnn(hidden=20, filters=4)])
@pytest.mark.parametrize("multiplier", [0, 50])
def test_one_step_is_the_mean_of_clipped_gradients_plus_noise(monkeypatch, recipe, multiplier):
    monkeypatch.setattr(dp_sgd, "_account", lambda *_: (multiplier, 1))
    monkeypatch.setattr(type(recipe), "optimizer", lambda _, own: torch.optim.SGD(own, 1))
    records, plan, clip = noise(10, (1, 8, 8)), Plan(np.arange(10), 0), 0.5
    recipe = recipe.model_copy(update={"epochs": 1})
    start, total = recipe.untrained(records, plan), 0
    for inputs, label in zip(records.inputs, records.labels, strict=True):
        loss = -start.module(torch.tensor(inputs[None])).log_softmax(1)[0, label]
        gradient = torch.cat(
            [g.flatten() for g in torch.autograd.grad(loss, start.module.parameters())]
        )
        total += gradient * min(1, clip / gradient.norm())
    (model,) = DpSgd(clip=clip).apply(recipe).train(records, [plan])
    rest = weights(start) - weights(model) - total / 10
    assert rest.std() == pytest.approx(multiplier * clip / 10, rel=0.15, abs=1e-6)


def test_batches_are_poisson_samples():
    batches = Batches(noise(1000), [Plan(np.arange(1000), 0)], [None], 50, torch.device("cpu"))
    sizes = [labels.shape[1] for _ in range(50) for _, labels in batches.poisson_epoch()]
    assert (np.mean(sizes), np.var(sizes)) == pytest.approx((50, 47.5), rel=0.15)


@pytest.mark.parametrize("kind", [Mlp, Cnn])
def test_empty_batches_are_steps_too(kind):
    recipe = DpSgd().apply(kind(epochs=2, batch_size=1, hidden=4, filters=2))
    (model,) = recipe.train(noise(12, (1, 4, 4)), [Plan(np.arange(12), 0)])
    assert len(model.losses) == 2


def test_the_audit_reports_the_epsilon_spent_and_shares_no_shadows_between_budgets(leaklab):
    people().to_csv("people.csv", index=False)
    job = ["dataset=file", "dataset.path=people.csv", "dataset.label=income", "defense=dp_sgd"]
    job += ["target.epochs=3", "target.batch_size=10", "shadows.count=2"]
    for epsilon in (1, 4):
        run = leaklab(*job, f"defense.dp_sgd.epsilon={epsilon}")
        spent, looser = run.result["target"]["dp"], RDPAccountant()
        looser.history = [(spent["noise_multiplier"], 1 / 6, 18)]
        assert (run.result["models_trained"], spent["steps"]) == (3, 18)
        assert 0.98 * epsilon <= spent["epsilon"] <= epsilon < looser.get_epsilon(1e-5)
        assert "does not cover the means and deviations" in run.out


def test_the_filter_drops_flipped_labels():
    inputs = np.random.default_rng(0).normal(size=(500, 2)).astype(np.float32)
    records = Records(np.arange(500), inputs, (inputs[:, 0] > 0) * 1, ("a", "b"))
    flipped = np.flatnonzero(inputs[:, 0] > 1)[:10]
    plan = Plan(records.ids, 0, np.where(np.isin(records.ids, flipped), 0, records.labels))
    kept = PoisonFilter().apply(Mlp()).filtered(records, plan).rows
    assert np.setdiff1d(records.ids, kept).tolist() == flipped.tolist()
