"""Stacked models match models trained alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from leaklab.errors import TrainingError
from leaklab.hashing import stream
from leaklab.models.architectures.networks import Cnn, Mlp
from leaklab.models.plan import Plan
from leaklab.models.torch_recipe import TorchRecipe
from leaklab.models.training import workers
from leaklab.models.training.preprocessing import (
    fit_preprocessing,
    preprocess,
)
from leaklab.models.training.stacks import DenseStack, MappedStack, SingleStack
from tests.helpers import noise


class Normalised(TorchRecipe):
    def build(self, shape, classes):
        hidden = nn.Linear(shape[0], 8, bias=False)
        return nn.Sequential(hidden, nn.BatchNorm1d(8), nn.GELU(), nn.Linear(8, classes))


class Branching(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs if inputs.sum() > 0 else -inputs)


class Unstackable(TorchRecipe):
    def build(self, shape, classes):
        return Branching(shape[0], classes)


class Dropping(TorchRecipe):
    dense: bool

    def build(self, shape, classes):
        layers = [nn.Dropout(0.3), nn.Linear(shape[0], 9), nn.Dropout(0.5), nn.Linear(9, classes)]
        return nn.Sequential(*[nn.Flatten()] * self.dense, *layers)


class Noisy(TorchRecipe):
    def build(self, shape, classes):
        return nn.Sequential(nn.AlphaDropout(0.2), nn.Linear(shape[0], classes))


SHORT = {"epochs": 3, "batch_size": 16, "lr": 0.01, "weight_decay": 1e-3, "device": "cpu"}
CASES = {
    "mlp": (Mlp(hidden=(9, 5), **SHORT), (13,), DenseStack),
    "linear": (Mlp(hidden=(), **SHORT), (13,), DenseStack),
    "cnn": (Cnn(filters=3, hidden=6, stack_size=3, **SHORT), (2, 8, 8), MappedStack),
    "batch norm": (Normalised(**SHORT), (13,), MappedStack),
    "branching": (Unstackable(**SHORT), (13,), SingleStack),
}


def plans(count, size=53):
    rng = np.random.default_rng(1)
    return [Plan(rng.integers(200, size=size), seed) for seed in range(count)]


def plain_loop(recipe, records, plan):
    module = recipe.start(records, plan.seed)
    optimizer = torch.optim.Adam(module.parameters(), recipe.lr, weight_decay=recipe.weight_decay)
    inputs = torch.from_numpy(preprocess(records.inputs, fit_preprocessing(records, plan.rows)))
    labels, order = torch.from_numpy(plan.training_labels(records)), stream(plan.seed, "batches")
    for _ in range(recipe.epochs):
        for batch in torch.from_numpy(order.permutation(len(labels))).split(recipe.batch_size):
            optimizer.zero_grad()
            logits = module(inputs[torch.from_numpy(plan.rows)[batch]])
            nn.functional.cross_entropy(logits, labels[batch]).backward()
            optimizer.step()
    return module.eval()(inputs).detach().numpy()


def answers(recipe, records, wanted):
    return np.stack([model.outputs(records.inputs) for model in recipe.train(records, wanted)])


@pytest.mark.parametrize("case", CASES)
def test_stacked_models_match_a_plain_loop(case):
    recipe, shape, kind = CASES[case]
    records = noise(shape=shape, continuous=True)
    wanted = [*plans(4), *plans(1, size=40), replace(plans(1)[0], labels=np.arange(53) % 3)]
    assert recipe.layout(records).kind is kind
    expected = [plain_loop(recipe, records, plan) for plan in wanted]
    np.testing.assert_allclose(answers(recipe, records, wanted), expected, atol=2e-4)


def test_dropout_is_the_same_in_every_kind_of_stack():
    records = noise()
    recipes = [Dropping(dense=True, **SHORT), Dropping(dense=False, **SHORT)]
    recipes.append(Dropping(dense=False, stack_size=1, **SHORT))
    assert [r.layout(records).kind for r in recipes] == [DenseStack, MappedStack, SingleStack]
    dense, mapped, alone = (answers(recipe, records, plans(5)) for recipe in recipes)
    np.testing.assert_allclose(dense, alone, atol=1e-4)
    np.testing.assert_allclose(mapped, alone, atol=1e-4)
    assert np.abs(dense[0] - plain_loop(recipes[0], records, plans(1)[0])).max() > 0.01


@settings(max_examples=15)
@given(st.integers(1, 40), st.lists(st.integers(1, 40), max_size=2), st.integers(1, 60))
def test_a_dense_model_has_the_same_bits_in_any_stack(features, hidden, batch_size):
    recipe = Mlp(hidden=hidden, epochs=1, batch_size=batch_size, device="cpu")
    records, wanted = noise(shape=(features,), classes=2), plans(5)

    def fit(part):
        with workers.one_thread():
            return [model.to_bytes() for model in recipe.fit(records, wanted[part], lambda _: None)]

    assert fit(slice(None)) == fit(slice(1)) + fit(slice(1, 3)) + fit(slice(3, 5))


@pytest.mark.parametrize("case", [*CASES, "global randomness"])
def test_a_model_does_not_depend_on_its_company(case, all_cores):
    recipe, shape, _ = CASES.get(case, (Noisy(**SHORT), (13,), None))
    records, wanted = noise(shape=shape), plans(7)
    together = answers(recipe, records, wanted)
    np.testing.assert_array_equal(answers(recipe, records, wanted[5:6])[0], together[5])


def test_spawned_workers_give_what_forked_ones_do(monkeypatch, all_cores):
    recipe, records = Mlp(**SHORT), noise()
    expected = answers(recipe, records, plans(4))
    monkeypatch.setattr(workers, "_can_fork", lambda: False)
    np.testing.assert_array_equal(answers(recipe, records, plans(4)), expected)


def test_training_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    Noisy(**SHORT).train(noise(), plans(1))
    assert torch.equal(torch.get_rng_state(), before)


def test_divergence_is_an_error():
    with pytest.raises(TrainingError, match=r"Lower target\.lr"):
        Mlp(lr=1e38, epochs=5, activation="relu").train(noise(), plans(3))


@pytest.mark.cuda
@pytest.mark.parametrize("case", CASES)
def test_cuda_matches_cpu(case):
    recipe, shape, _ = CASES[case]
    records, on_gpu = noise(shape=shape), recipe.model_copy(update={"device": "cuda"})
    found = answers(on_gpu, records, plans(5))
    np.testing.assert_allclose(found, answers(recipe, records, plans(5)), atol=5e-3)
    np.testing.assert_allclose(answers(on_gpu, records, plans(5)[3:]), found[3:], atol=1e-5)


@pytest.mark.cuda
def test_cuda_dropout_does_not_depend_on_the_stack():
    on_gpu = SHORT | {"device": "cuda"}
    stacked = answers(Dropping(dense=True, **on_gpu), noise(), plans(3))
    alone = answers(Dropping(dense=False, stack_size=1, **on_gpu), noise(), plans(3))
    np.testing.assert_allclose(stacked, alone, atol=1e-3)


def test_a_batch_in_pieces_gives_the_same_model(monkeypatch):
    records, plans = noise(50, (1, 8, 8)), [Plan(np.arange(50), 0)]
    recipe = Cnn(epochs=2, batch_size=16, filters=4, device="cpu")
    (whole,) = recipe.train(records, plans)
    monkeypatch.setattr(Cnn, "micro_batches", lambda *_: 3)
    (pieced,) = recipe.train(records, plans)
    np.testing.assert_allclose(
        pieced.outputs(records.inputs), whole.outputs(records.inputs), atol=1e-4
    )
    np.testing.assert_allclose(pieced.losses, whole.losses, rtol=1e-5)
