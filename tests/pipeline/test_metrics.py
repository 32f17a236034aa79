import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from leaklab.pipeline.stats import intervals
from leaklab.pipeline.stats.flatten import to_json
from leaklab.pipeline.stats.metrics import DecisionMetrics, RankingMetrics

RATE = "tpr_at_fpr_0.01"


def ranking_figures(scores, truth):
    return to_json(RankingMetrics.of(scores, truth))


def decision_figures(calls, truth):
    return to_json(DecisionMetrics.of(calls, truth))


def judge(members, non_members):
    truth = np.arange(len(members) + len(non_members)) < len(members)
    return ranking_figures(np.concatenate([members, non_members]).astype(float), truth)


def test_a_case_worked_by_hand():
    figures = judge([50.5, 97.5, 98.5, 200], np.arange(100))
    assert figures["auc"] == pytest.approx((51 + 98 + 99 + 100) / 400)
    assert (figures[RATE], figures[f"{RATE}_realised_fpr"]) == (0.5, 0.01)
    assert (figures[f"{RATE}_true_positives"], figures[f"{RATE}_false_positives"]) == (2, 1)
    assert figures[f"{RATE}_reliable"] is False
    assert figures["tpr_at_fpr_0.001"] is figures["tpr_at_fpr_0.001_high"] is None


def test_a_tie_is_one_block_and_the_upper_limit_looks_past_it():
    figures = judge([1] * 900 + [0] * 100, [1] * 50 + [0] * 950)
    assert (figures[RATE], figures["tied_scores"]) == (0, 2000)
    assert figures[f"{RATE}_high"] > 0.9
    assert figures[f"{RATE}_reliable"] is True


def test_decision_figures_by_hand():
    truth = np.arange(200) < 100
    figures = decision_figures(np.arange(200) < 128, truth)
    assert figures["recall"] == 1
    assert figures["precision"] == pytest.approx(100 / 128)
    assert figures["macro_precision"] == pytest.approx((100 / 128 + 1) / 2)
    assert figures["macro_recall"] == figures["accuracy"] == pytest.approx(0.86)


def test_no_false_positive_in_a_thousand_still_allows_some():
    assert intervals.proportion(0, 1000) == pytest.approx((0, 1 - 0.025 ** (1 / 1000)))


@given(*[st.lists(st.integers(-3, 3), min_size=1, max_size=150)] * 2)
def test_figures_are_finite_and_only_ranks_matter(members, non_members):
    figures = judge(members, non_members)
    assert figures == judge(np.exp(members) + 1000, np.exp(non_members) + 1000)
    truth = np.arange(len(members + non_members)) < len(members)
    figures |= decision_figures(np.array(members + non_members) > 0, truth)
    for name in (name[:-4] for name in figures if name.endswith("_low")):
        if figures[name] is not None:
            assert 0 <= figures[f"{name}_low"] <= figures[name] <= figures[f"{name}_high"] <= 1


@pytest.mark.parametrize("shift", [0, 1, 2.5])
def test_intervals_cover_known_answers_and_are_not_loose(shift):
    rng, trials = np.random.default_rng(7), 200
    tpr, fpr = norm.cdf(shift - 1), norm.cdf(-1)
    exact = {
        "auc": norm.cdf(shift / np.sqrt(2)),
        RATE: norm.cdf(shift - norm.ppf(0.99)),
        "accuracy": (tpr + 1 - fpr) / 2,
        "macro_precision": (tpr / (tpr + fpr) + (1 - fpr) / (2 - tpr - fpr)) / 2,
    }
    truth, runs = np.arange(4000) < 2000, []
    for _ in range(trials):
        scores = rng.normal(size=4000) + shift * truth
        runs.append(ranking_figures(scores, truth) | decision_figures(scores > 1, truth))
    for name, answer in exact.items():
        low, value, high = np.array([[r[name + e] for r in runs] for e in ("_low", "", "_high")])
        assert np.mean((low <= answer) & (answer <= high)) >= 0.95 - 3 * np.sqrt(0.0475 / trials)
        assert np.mean(high - low) < 1.4 * 2 * 1.96 * value.std()


def test_an_attack_that_calls_everyone_alike_is_at_chance():
    figures = decision_figures(np.ones(10, bool), np.arange(10) < 5)
    assert (figures["macro_precision"], figures["macro_recall"]) == (0.5, 0.5)
