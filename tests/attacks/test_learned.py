"""The maths of `meta` and `quantile`, against plain loops and known answers."""

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

from leaklab.attacks import AttackerView, Meta, Quantile
from leaklab.attacks.membership.calibration import ShadowSettings, shadow_masks
from leaklab.attacks.membership.meta.features import InOutStatistics, Neighbours, ShadowOutputs
from leaklab.attacks.membership.pool import RecordPool
from leaklab.attacks.membership.shadow_models import ShadowModels
from leaklab.data.tasks import Classification
from leaklab.models import Logistic, Target
from tests.helpers import noise


def test_metas_features_match_their_formulas():
    records, rng = noise(120, (4,)), np.random.default_rng(0)
    logits, is_in = rng.normal(0, 2, (7, 120, 3)), shadow_masks(120, 60, 7, seed=0)
    used, model, row = np.arange(7) < 6, 6, 5
    outputs = ShadowOutputs.of(records.signals(logits), records.labels)
    found = InOutStatistics(outputs, is_in, used, Neighbours.of(records)).features(model)

    def probability(temperature=1):
        return special.softmax(logits / temperature, axis=2)[:, range(120), records.labels]

    def mean(values, side):
        masks = is_in if side == "in" else ~is_in
        return np.array([values[used & masks[:, r], r].mean(axis=0) for r in range(120)])

    def nearest(count, among):
        points = records.inputs / np.maximum(spread := records.inputs.std(0), np.median(spread))
        order = np.argsort(np.linalg.norm(points - points[row], axis=1))[1:]
        return order[among[order]][:count]

    margin, z = special.logit(probability()), logits - logits.mean(axis=2, keepdims=True)
    label, same_label = records.labels[row], records.labels == records.labels[row]
    direction = (mean(z, "in") - mean(z, "out"))[row]
    residual, unit = (
        z[model] - (mean(z, "in") + mean(z, "out")) / 2,
        direction / np.linalg.norm(direction),
    )
    gaps = {side: margin[model] - mean(margin, side) for side in ("in", "out")}
    expected = {
        "margin": margin[model, row],
        "loss": -10 * np.log(probability()[model, row]),
        "projection": residual[row] @ unit,
        "reach": np.log(np.linalg.norm(direction)),
        "overall gap": (gaps["in"] + gaps["out"]).mean(),
    }
    of_records = {"effect": mean(margin, "in") - mean(margin, "out")}
    for temperature in (1, 2, 4, 8):
        p = probability(temperature)
        ratio = 2 * p[model] / (mean(p, "in") + mean(p, "out"))
        expected[f"ratio at {temperature}"] = 10 * np.log(ratio[row])
    for side, gap in gaps.items():
        offset = (z[model] - mean(z, side))[row]
        expected[f"gap {side}"], expected[f"label offset {side}"] = gap[row], offset[label]
        expected[f"distance {side}"] = np.log(offset @ offset)
        of_records[f"mean {side}"] = mean(margin, side)
        of_records[f"deviation {side}"] = np.sqrt(mean((margin - mean(margin, side)) ** 2, side))
    for count in (2, 8, 32):
        nearby = residual[nearest(count, np.ones(120, bool))].mean(axis=0)
        expected[f"label residual near {count}"] = nearby[label]
        expected[f"projection near {count}"] = nearby @ unit
        for side, gap in gaps.items():
            expected[f"gap {side} near {count}"] = gap[nearest(count, same_label)].mean()
    for name, values in of_records.items():
        expected[name], expected[f"{name} near 8"] = (
            values[row],
            values[nearest(8, same_label)].mean(),
        )
    assert {name: values[row] for name, values in found.items()} == pytest.approx(
        expected, abs=1e-4
    )


def with_margins(records, margins):
    """The signals of a two-class model whose log-odds of the true class are these."""
    logits = np.where(np.eye(2, dtype=bool)[records.labels], margins[..., None], 0)
    return records.signals(logits)


class GaussianStore:
    """Each model's margin is the record's own offset, plus 1 if it trained on it, plus noise."""

    def __init__(self, count):
        self.offsets = np.random.default_rng(0).normal(0, 3, count)

    def margins(self, rows, seed):
        is_in = np.isin(np.arange(len(self.offsets)), rows)
        return self.offsets + is_in + np.random.default_rng(seed).normal(size=len(is_in))

    def signals(self, request):
        margins = np.array([self.margins(plan.rows, plan.seed) for plan in request.plans])
        return with_margins(request.queries, margins)


def view_of(records, candidates, margins, store=None):
    target = Target(Classification.offers, lambda _: with_margins(records, margins), None)
    pool = RecordPool(records, candidates, candidates // 2)
    return AttackerView(target, ShadowModels(pool, Logistic(), store, ShadowSettings(), seed=0))


def test_meta_nears_the_best_auc_and_its_probabilities_are_calibrated():
    records, store = noise(4000, (3,), classes=2), GaussianStore(4000)
    is_member = np.arange(4000) % 2 == 0
    scores = Meta().score(
        view_of(records, 4000, store.margins(np.flatnonzero(is_member), 1), store)
    )
    # 16 shadows leave a variance of 1/16 in each offset. 0.03 is four standard errors.
    best = special.ndtr(1 / np.sqrt(2 * (1 + 1 / 16)))
    assert roc_auc_score(is_member, scores.values) == pytest.approx(best, abs=0.03)
    for low in (0.1, 0.3, 0.5, 0.7):
        rows = (low < scores.probabilities) & (scores.probabilities < low + 0.2)
        assert is_member[rows].mean() == pytest.approx(scores.probabilities[rows].mean(), abs=0.07)


def test_quantile_standardises_each_record_and_keeps_its_fpr():
    records, rng = noise(14_000, (2,), classes=2), np.random.default_rng(0)
    is_member = np.arange(14_000) < 2000
    is_wide = records.inputs[:, 1] > 0
    deviations = rng.normal(size=14_000) + is_member
    margins = 4 * np.tanh(records.inputs[:, 0]) + np.where(is_wide, 3, 1) * deviations
    scores = Quantile(fpr=0.1).score(view_of(records, 4000, margins))
    # A Gaussian's mean absolute deviation is √(2/π) of its standard deviation.
    errors = scores.values * np.sqrt(2 / np.pi) - deviations[:4000]
    assert np.abs(errors).mean() < 0.2
    auc = roc_auc_score(is_member[:4000], scores.values)
    assert auc == pytest.approx(special.ndtr(np.sqrt(0.5)), abs=0.03)
    for side in (is_wide, ~is_wide):
        assert scores.decisions[(side & ~is_member)[:4000]].mean() == pytest.approx(0.1, abs=0.045)
