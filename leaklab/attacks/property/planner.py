"""Choosing the amount of poison by theory, from unpoisoned shadows."""

import numpy as np

from leaklab.attacks.property import theory
from leaklab.attacks.property.view import MAX_REPEATS, Poison, PropertyView, Subgroup

MAX_RATE = 0.1
_VARIANCE_LIMIT = 0.15
_EXISTENCE_ROWS = 8


def predicted_signals(view: PropertyView, group: Subgroup, rate: float) -> dict[int, np.ndarray]:
    """The poisoned signals that Theorem 4.1 predicts, in each world that has the property."""
    clean = view.clean_signals(group).ravel()
    return {
        world: theory.poisoned(clean, theory.strength(rate, group.part * t, group.victim_share))
        for world, t in enumerate(view.shares)
        if t > 0
    }


def affordable(view: PropertyView, group: Subgroup, rate: float) -> Poison:
    """Poison at a rate that theory chose, or as near to it as the attacker's records allow."""
    most = min(view.size // 2, MAX_REPEATS * (len(group.rows) // 2))
    return group.poison(int(np.clip(round(rate * view.size), 1, most)))


def choose_poison(view: PropertyView, group: Subgroup) -> Poison:
    """
    The poison for this subgroup.

    The rate that was named or else the least, up to 10%, that narrows the signals of both worlds
    to a variance of 0.15. Real signals are too wide for Theorem 4.2, so each is pushed on its own.
    """
    if view.rate is not None:
        return group.poison(round(view.rate * view.size))
    if view.shares[0] == 0:
        return group.poison(min(_EXISTENCE_ROWS, view.size // 2))
    for rate in np.geomspace(1e-4, MAX_RATE, 100):
        if all(s.var() < _VARIANCE_LIMIT for s in predicted_signals(view, group, rate).values()):
            break
    return affordable(view, group, rate)
