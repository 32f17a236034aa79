"""Long repetitions, for `make soak`."""

import numpy as np
import pytest
from scipy.stats import norm

from leaklab.pipeline.stats import intervals

pytestmark = pytest.mark.soak


@pytest.mark.parametrize("shift", [0, 1, 3])
@pytest.mark.parametrize(("members", "non_members"), [(300, 300), (2000, 2000), (8000, 2000)])
def test_each_limit_of_the_tpr_interval_holds_on_its_own(shift, members, non_members):
    rng, trials = np.random.default_rng(3), 4000
    truth = norm.cdf(shift - norm.ppf(0.99))
    limits = np.array(
        [
            intervals.tpr_at_fpr(
                np.sort(rng.normal(shift, size=members)),
                np.sort(rng.normal(size=non_members)),
                0.01,
            )
            for _ in range(trials)
        ]
    )
    allowed = 0.025 + 3 * np.sqrt(0.025 * 0.975 / trials)
    assert np.mean(limits[:, 0] > truth) <= allowed
    assert np.mean(limits[:, 1] < truth) <= allowed
