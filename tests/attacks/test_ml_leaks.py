import numpy as np
import pytest

from leaklab.attacks.membership.ml_leaks.adversary_3 import MlLeaks3
from leaklab.data.tasks import ClassificationSignals

STATISTICS = ("maximum", "deviation", "entropy")


def test_on_two_classes_all_three_statistics_rank_alike_even_when_saturated():
    gaps = np.random.default_rng(0).permutation(np.linspace(0.5, 80, 200))
    signals = ClassificationSignals(np.column_stack([gaps, 0 * gaps]), np.zeros(200, int))
    for statistic in STATISTICS:
        scores = MlLeaks3(statistic=statistic).confidence(signals)
        assert (np.argsort(scores) == np.argsort(gaps)).all()


def test_the_statistics_of_a_known_vector():
    signals = ClassificationSignals(np.log([[0.7, 0.2, 0.1]]), np.zeros(1, int))
    values = [MlLeaks3(statistic=name).confidence(signals)[0] for name in STATISTICS]
    assert values == pytest.approx([np.log(0.7), 0.54 - 1, -0.80182], abs=1e-5)


@pytest.mark.parametrize(
    ("dataset", "probes", "chosen"),
    [
        ("mnist", "auto", "uniform"),
        ("location", "auto", "coins"),
        ("adult", "auto", "auxiliary"),
        ("adult", "marginals", "marginals"),
        ("news", "auto", "auxiliary"),
        ("news", "marginals", "marginals"),
    ],
)
def test_every_kind_of_data_has_probes(leaklab, generated_data, dataset, probes, chosen):
    data = (f"dataset={dataset}", f"dataset.path={generated_data}", "target.epochs=1")
    run = leaklab(*data, "adversary=ml_leaks_3", f"adversary.ml_leaks_3.probes={probes}")
    assert run.result["attacks"]["ml_leaks_3"]["chosen"]["probes"] == chosen
    assert run.result["models_trained"] == 1


def test_the_transfer_matrix_trains_two_models_per_data_set(leaklab, generated_data):
    names = "adult,location,news"
    run = leaklab(
        "experiment=ml_leaks/transfer",
        f"dataset={names}",
        f"adversary.ml_leaks_2.dataset.name={names}",
        f"dataset.path={generated_data}",
        "target.epochs=1",
    )
    assert len(run.results) == 9
    assert sum(result["models_trained"] for result in run.results) == 6
