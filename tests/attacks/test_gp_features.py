import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from leaklab.attacks.membership.gp_mia import ntk
from leaklab.attacks.membership.gp_mia.classifier import GpClassifier, probit_probability
from leaklab.attacks.membership.gp_mia.features import FeatureExtractor
from leaklab.data.records import Records
from leaklab.data.tasks import LanguageModelling, Regression
from leaklab.models.architectures.gpt2 import Gpt2
from leaklab.models.architectures.networks import Cnn, Mlp, MlpRegressor
from leaklab.models.plan import Plan
from leaklab.models.torch_model import TorchModel
from tests.helpers import noise

PLAN = Plan(np.arange(12), 0)
VECTORS, IMAGES = noise(12), noise(12, (1, 8, 8))
NUMBERS = replace(VECTORS, labels=VECTORS.inputs[:, 0] * 2.0, classes=("y",), task=Regression())
TOKENS = np.random.default_rng(0).integers(30, size=(12, 9))
TEXT = Records(np.arange(12), TOKENS, np.zeros(12, int), ("w",) * 30, task=LanguageModelling())


class Skipping(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(12, 12), nn.Linear(12, 3)

    def forward(self, inputs):
        return self.last(self.first(inputs).tanh() + inputs)


def by_loop(module, records, last_only):
    """Each record on its own, with plain autograd and a real optimiser."""
    norms, tangents = [], []
    for inputs, label in zip(records.inputs, records.labels, strict=True):
        own = copy.deepcopy(module).double()
        if records is TEXT:
            lm, tokens = own.model, torch.tensor(inputs)
            lm.lm_head.weight = nn.Parameter(lm.lm_head.weight.detach().clone())
            x, weights = lm.transformer.wte(tokens[None]).detach(), [lm.lm_head.weight]

            def outputs(lm=lm, tokens=tokens, x=x):
                return -functional.cross_entropy(lm(inputs_embeds=x).logits[0, :-1], tokens[1:])[
                    None
                ]
        else:
            x, weights = torch.tensor(inputs[None]).double(), [*own.parameters()][-last_only:]

            def outputs(own=own, x=x):
                return own(x)[0]

        def scalar_and_loss(label=label):
            out = outputs()
            if records.class_names:
                p = out.softmax(0)[label]
                return (p / (1 - p)).log(), -p.log()
            return out[0], (out[0] - label) ** 2 if records is NUMBERS else -out[0]

        def gradient(value, of):
            return torch.cat(
                [g.flatten() for g in torch.autograd.grad(value, of, retain_graph=True)]
            )

        x.requires_grad_()
        row = [torch.cat([gradient(o, of) for o in outputs()]).norm() for of in (weights, [x])]
        row.append(gradient(scalar_and_loss()[1], weights).norm())
        tangents.append(gradient(scalar_and_loss()[0], weights))
        start, optimizer = torch.cat([w.flatten() for w in weights]), torch.optim.SGD(weights, 0.01)
        for _ in range(5):
            optimizer.zero_grad()
            scalar_and_loss()[1].backward()
            optimizer.step()
        row.append((torch.cat([w.flatten() for w in weights]) - start).norm().detach())
        norms.append(row)
    return np.array(norms), torch.stack(tangents).numpy()


@pytest.mark.parametrize(
    ("recipe", "records", "scope", "last_only"),
    [
        (Mlp(hidden=(7, 5), hidden_dropout=0.5), VECTORS, "auto", 0),
        (MlpRegressor(hidden=7), NUMBERS, "auto", 0),
        (Cnn(hidden=5, filters=2), IMAGES, "all", 0),
        (Cnn(hidden=5, filters=2), IMAGES, "last", 4),
        (None, VECTORS, "all", 0),
        (None, VECTORS, "last", 2),
        (Gpt2(layers=1, width=8), TEXT, "auto", 0),
    ],
)
def test_features_match_a_plain_loop_and_leave_the_model_alone(recipe, records, scope, last_only):
    torch.manual_seed(0)
    model = recipe.untrained(records, PLAN) if recipe else TorchModel(Skipping(), None, "cpu")
    before, (norms, tangents) = model.to_bytes(), by_loop(model.module, records, last_only)
    extractor = FeatureExtractor(model, records, scope, memory=30_000)
    table = extractor.record_features(records, model.query(records), ["common", "gradient"])
    names = ["parameter_sensitivity", "input_sensitivity", "loss_gradient", "perturbation"]
    np.testing.assert_allclose(table[names], norms, rtol=2e-4)

    found = extractor.ntk_features(records[:4], records[4:])
    reference, own = tangents[4:], tangents[:4]
    lengths = np.linalg.norm(tangents, axis=1)
    similarity = own @ reference.T / np.outer(lengths[:4], lengths[4:])
    if records is TEXT:
        np.testing.assert_allclose(found["similarity_mean"], similarity.mean(axis=1), atol=0.12)
    else:
        ridge = 0.01 * (reference**2).sum() / 8
        primal = np.linalg.solve(reference.T @ reference + ridge * np.eye(own.shape[1]), own.T)
        np.testing.assert_allclose(found["leverage"], (own * primal.T).sum(axis=1), rtol=1e-3)
        np.testing.assert_allclose(found["similarity_max"], similarity.max(axis=1), rtol=1e-4)
    assert model.to_bytes() == before
    assert all(parameter.grad is None for parameter in model.module.parameters())


def test_the_closed_forms_of_a_linear_model():
    model = Mlp(hidden=()).untrained(VECTORS, PLAN)
    length = np.sqrt((VECTORS.inputs**2).sum(axis=1) + 1)
    error = model.query(VECTORS).probabilities - np.eye(3)[VECTORS.labels]
    weight = model.module[-1].weight.norm().item()
    expected = [3**0.5 * length, weight + 0 * length, np.linalg.norm(error, axis=1) * length]
    np.testing.assert_allclose(
        FeatureExtractor(model, VECTORS).gradients.norms(VECTORS).T, expected, 1e-5
    )


def test_a_confident_record_keeps_its_gradient():
    model = Mlp(hidden=()).untrained(VECTORS, PLAN)
    model.module[-1].bias.data[0] = 60
    sure = replace(VECTORS, labels=np.zeros(12, int))
    of_loss = FeatureExtractor(model, sure).gradients.norms(sure)[:, 2]
    assert ((of_loss > 1e-30) & (of_loss < 1e-20)).all()


def test_the_identities_of_the_tangent_kernel():
    rows = torch.from_numpy(np.random.default_rng(0).normal(size=(8, 20)))

    def factors(part):
        return [(part, torch.ones_like(part[:, :1]))]

    whole, gram = ntk.Reference([factors(rows)]), rows @ rows.T
    inverse = torch.linalg.inv(gram + whole.ridge * torch.eye(8))
    hat, (leverage, _, h_max, closest, _) = gram @ inverse, whole.features(factors(rows)).T
    for same in (hat.diag(), 1 - whole.ridge * inverse.diag(), h_max):
        torch.testing.assert_close(leverage, same)
    eigenvalues = torch.linalg.eigvalsh(gram)
    torch.testing.assert_close(leverage.sum(), (eigenvalues / (eigenvalues + whole.ridge)).sum())
    torch.testing.assert_close(closest, torch.ones_like(closest))

    without = ntk.Reference([factors(rows[1:])], whole.ridge).features(factors(rows[:1]))[0]
    torch.testing.assert_close(without[0], hat[0, 0] / (1 - hat[0, 0]))
    torch.testing.assert_close(without[1], (inverse[1:, 0] / inverse[0, 0]).norm())


def test_the_gp_recovers_known_probabilities_and_is_unsure_far_away():
    assert probit_probability(1, 4) == pytest.approx(0.673, abs=1e-3)
    rng = np.random.default_rng(0)
    is_member = np.arange(3000) % 2 == 0
    features = rng.normal(np.where(is_member, 1, -1))[:, None]
    process = GpClassifier.fit(features, is_member, 16, 100, rng)
    points = np.array([-1, 0, 0.5, 1, 9])
    probability, variance = process.predict(points[:, None])
    assert probability[:4] == pytest.approx(1 / (1 + np.exp(-2 * points[:4])), abs=0.05)
    assert variance[4] > 5 * variance[1]
