import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaklab.attacks.property import theory
from leaklab.attacks.property.theory import Gaussian
from leaklab.attacks.property.view import NO_POISON, Poison


def test_theorem_4_1():
    c, clean = theory.strength(0.05, 0.1, 0.829), np.array([-3, 0.5])
    assert theory.poisoned(clean, c) == pytest.approx([-0.379, 0.826], abs=1e-3)
    assert theory.poisoned(clean, c, exact=False) == pytest.approx([-0.334, 1.203], abs=1e-3)
    assert theory.rate_for(c, 0.1, 0.829) == pytest.approx(0.05)


def test_theorem_4_1_against_a_simulated_poisoning():
    rng, clean, rows, share, rate = np.random.default_rng(0), np.array([-3, 0.5]), 4e6, 0.1, 0.05
    kinds = rng.choice(2, round((1 - rate) * share * rows), p=[0.785, 0.215])
    flipped = rng.random(len(kinds)) < 1 / (1 + np.exp(-clean[kinds]))
    poison = rng.choice(kinds[~flipped], round(rate * rows))
    seen = np.log(
        (np.bincount(kinds[flipped]) + np.bincount(poison)) / np.bincount(kinds[~flipped])
    )
    c = theory.strength(rate, share, (~flipped).mean())
    assert seen == pytest.approx(theory.poisoned(clean, c), abs=0.03)


@pytest.mark.parametrize(
    ("clean", "formula", "sampled"),
    [
        ((-2, 0.25), (-0.329, 0.028), (-0.327, 0.024)),
        ((-2, 1), (-0.303, 0.244), (-0.255, 0.120)),
        ((-3, 4), (-1.328, 2.757), (-0.314, 0.344)),
    ],
)
def test_theorem_4_2_and_its_monte_carlo(clean, formula, sampled):
    fit = theory.poisoned_gaussian(Gaussian(*clean), 0.5)
    assert (fit.mean, fit.variance) == pytest.approx(formula, abs=1e-3)
    draws = np.random.default_rng(0).normal(clean[0], clean[1] ** 0.5, 1_000_000)
    fit = Gaussian.of(theory.poisoned(draws, 0.5, exact=False))
    assert (fit.mean, fit.variance) == pytest.approx(sampled, abs=5e-3)


def test_the_threshold_the_query_bound_and_the_label_only_rate():
    worlds = Gaussian(1, 0.25), Gaussian(-1, 1)
    cut = theory.threshold(*worlds)
    assert (cut, *theory.errors(*worlds, cut)) == pytest.approx((0.17005, 0.0485, 0.1210), abs=1e-4)
    assert [theory.queries_needed(e) for e in (0.1, 0.3, 0.4, 0.5)] == [26, 139, 622, None]
    c = theory.strength_for_mean(Gaussian(-2, 1), 0.4)
    assert (c, theory.rate_for(c, 0.1)) == pytest.approx((1.1261, 0.10121), abs=1e-4)


@given(st.floats(0.1, 5), st.floats(0.05, 5), st.floats(0.05, 5))
def test_no_other_threshold_errs_less(gap, upper, lower):
    worlds = Gaussian(gap, upper), Gaussian(0, lower)
    best = min(sum(theory.errors(*worlds, cut)) for cut in np.linspace(-10, 15, 300))
    assert sum(theory.errors(*worlds, theory.threshold(*worlds))) <= best + 1e-6


def test_trimming_drops_the_low_tail_and_then_the_high_one():
    assert theory.trimmed(np.array([-100, 1, 2, 3, 4, 20.0])).tolist() == [1, 2, 3, 4]


def test_with_poison_theory_and_not_the_shadows_orders_the_worlds():
    upside_down = [-1.0, 1.0]
    assert Poison(np.arange(3), 1).upper_world(upside_down) == 0
    assert NO_POISON.upper_world(upside_down) == 1
