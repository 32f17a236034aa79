import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from leaklab.attacks.membership.calibration import ShadowSettings, block_size, shadow_masks
from leaklab.attacks.membership.lira import Lira
from leaklab.attacks.membership.modified_entropy import modified_entropy
from leaklab.attacks.membership.rmia import Rmia, offline_typical
from leaklab.attacks.membership.thresholds import best_threshold
from leaklab.data.tasks import ClassificationSignals
from leaklab.errors import InputError


def test_modified_entropy_check_values():
    signals = ClassificationSignals(np.log([[0.7, 0.2, 0.1]] * 2), np.array([0, 1]))
    np.testing.assert_allclose(modified_entropy(signals), [0.16217, 2.14087], atol=1e-5)


def test_modified_entropy_is_exact_far_in_the_tail():
    signals = ClassificationSignals(
        np.array([[40.0, 0], [40, 0], [0, -np.inf]]), np.array([0, 1, 0])
    )
    np.testing.assert_allclose(modified_entropy(signals), [2 * np.exp(-80), 80, 0])


def test_lira_check_values():
    known = np.array([2.5, 3.5, 4.5, 0, 1, 2])[:, None]
    is_in = np.array([1, 1, 1, 0, 0, 0], bool)[:, None]
    for pooled in (True, False):
        assert Lira().compare(np.array([3.0]), known, is_in, pooled) == pytest.approx(1.875)
        offline = Lira(mode="offline").compare(np.array([3.0]), known, is_in, pooled)
        assert offline == pytest.approx(2)


@pytest.mark.parametrize("count", [2, 64])
def test_lira_reaches_the_known_auc_on_gaussian_signals(count):
    rng = np.random.default_rng(0)
    is_in, truth = shadow_masks(20_000, 10_000, count, 0), rng.random(20_000) < 0.5
    offset = rng.normal(0, 5, 20_000)
    known = offset + 8 * is_in + rng.normal(size=is_in.shape)
    scores = Lira(mode="offline").compare(
        offset + truth + rng.normal(size=20_000), known, is_in, True
    )
    # The median of n Gaussians has a variance of about π/2n; of one, 1.
    error = 1 if count == 2 else np.pi / count
    assert roc_auc_score(truth, scores) == pytest.approx(
        norm.cdf(1 / np.sqrt(2 + 2 * error)), abs=0.015
    )


def test_rmia_check_value_and_population_share():
    assert 0.9 / offline_typical(np.array(0.5), 0.3) == pytest.approx(4 / 3)
    own = np.array([0.9, 0.1, 0.2, 0.5, 1.0])
    is_in = np.array([[True], [False]])
    score = Rmia(mode="offline").compare(own, np.full((2, 5), 0.5), is_in, 0.3)
    assert 3 / 5 < score[0] < 4 / 5  # It beats three of the four, plus a tie-break below one.


def test_offline_attacks_ignore_shadows_that_saw_the_record():
    rng = np.random.default_rng(0)
    is_in, known, own = shadow_masks(50, 25, 6, 0), rng.random((6, 50)), rng.random(50)
    for attack, last in ((Lira(mode="offline"), True), (Rmia(mode="offline"), 0.3)):
        changed = attack.compare(own, np.where(is_in, 0.123, known), is_in, last)
        np.testing.assert_array_equal(changed, attack.compare(own, known, is_in, last))


@given(st.integers(1, 60), st.integers(1, 60), st.integers(0, 99))
def test_every_block_has_every_record_in_and_out(members, others, seed):
    block = block_size(members + others, members)
    masks = shadow_masks(members + others, members, 2 * block, seed)
    assert (masks.sum(axis=1) == members).all()
    for part in (masks[:block], masks[block:]):
        assert part.any(axis=0).all()
        assert not part.all(axis=0).any()
    assert (shadow_masks(members + others, members, block + 1, seed) == masks[: block + 1]).all()


def test_the_default_count_rises_and_an_explicit_one_is_refused():
    assert (ShadowSettings().count_for(2), ShadowSettings().count_for(20)) == (16, 40)
    with pytest.raises(InputError, match="at least 20"):
        ShadowSettings(count=16).count_for(20)


def test_best_threshold_falls_between_the_groups():
    assert best_threshold(np.array([1.0, 2, 4, 5]), np.array([0, 0, 1, 1])) == 3
