"""SNAP with control queries, which measure each model's own offset."""

import numpy as np
from pydantic import Field
from scipy import special
from sklearn.neighbors import NearestNeighbors

from leaklab.attacks.property.attack import Campaign, Guesser, PropertyAttack
from leaklab.attacks.property.planner import choose_poison, predicted_signals
from leaklab.attacks.property.view import PropertyView
from leaklab.data.tasks import Signals
from leaklab.errors import UnmetNeedError

_MAX_CONTROL_POOL = 20_000


class SnapCalibrated(PropertyAttack):
    """
    leaklab's variant of SNAP, with control queries that measure each model's own offset.

        level(rows) = logit((mean √p(poison label | x))²)
        world = 0 if level(queries) − control_weight·level(controls) > T

    Each query's control is the nearest record with the same label that lacks the property. A weight
    of 1 would cancel part of the signal too, since poison spills over to neighbours. T lies midway
    between the two worlds' shadows. `queries` counts the controls.
    """

    queries: int = Field(1000, ge=2, le=100_000)
    control_weight: float = Field(0.5, ge=0, le=1)

    def check(self, view: PropertyView) -> None:
        super().check(view)
        if view.allowed(self.queries) < 2 or not len(_control_pool(view, view.subgroup().victim)):
            raise UnmetNeedError("it needs two queries, and records without the property.")

    def campaign(self, view: PropertyView) -> Campaign:
        group = view.subgroup()
        poison = choose_poison(view, group)
        queries = group.queries(poison, view.allowed(self.queries) // 2)
        pool = _control_pool(view, group.victim)
        on_offer, asked = (_scaled(view, rows, pool) for rows in (pool, queries))
        nearest = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(on_offer).kneighbors(asked)
        both = np.concatenate([queries, pool[nearest[1][:, 0]]])
        shadows = [*view.both_worlds(poison, both), view.clean_request(group)]
        return Campaign(group, poison, both, shadows)

    def guesser(self, view: PropertyView, campaign: Campaign) -> Guesser:
        def statistic(answers: Signals) -> np.ndarray:
            queries, controls = map(_level, np.split(campaign.group.signals(answers), 2, axis=-1))
            return queries - self.control_weight * controls

        means = [float(statistic(view.store.signals(r)).mean()) for r in campaign.shadows[:2]]
        cut, upper = sum(means) / 2, campaign.poison.upper_world(means)
        rate = len(campaign.poison.rows) / view.size
        return Guesser(
            lambda answers: upper if statistic(answers) > cut else 1 - upper,
            {"threshold": cut},
            predicted_signals(view, campaign.group, rate),
        )


def _level(signals: np.ndarray) -> np.ndarray:
    """The logit of (mean √p)², which neither the few large p nor the many tiny ones dominate."""
    probability = np.sqrt(special.expit(signals)).mean(axis=-1) ** 2
    return special.logit(np.clip(probability, 1e-30, 1 - 1e-15))


def _control_pool(view: PropertyView, victim: int) -> np.ndarray:
    fresh = view.fresh
    return fresh[~view.has_property[fresh] & (view.records.labels[fresh] == victim)][
        :_MAX_CONTROL_POOL
    ]


def _scaled(view: PropertyView, rows: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Each feature over its range, so that no unit of measure decides who is nearest."""
    span = np.ptp(np.nan_to_num(view.records.inputs[pool]), axis=0)
    scaled = np.nan_to_num(view.records.inputs[rows]) / np.where(span > 0, span, 1)
    return scaled.reshape(len(rows), -1)
