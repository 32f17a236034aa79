"""SNAP against a target that shows only labels."""

from typing import Literal

import numpy as np
from scipy import optimize

from leaklab.access import Access
from leaklab.attacks.property import theory
from leaklab.attacks.property.attack import Campaign, Guesser, PropertyAttack
from leaklab.attacks.property.planner import affordable, predicted_signals
from leaklab.attacks.property.view import PropertyView, Subgroup
from leaklab.data.tasks import Signals
from leaklab.errors import UnmetNeedError

_WORLD_0_MEAN = 0.4


class SnapLabelOnly(PropertyAttack):
    """
    SNAP against a target that shows only labels (Chaudhari et al., 2023).

        world = 0 if the share of queries that get the poison's label is at least T

    The poison is just enough to flip World 0's labels and not World 1's, and T is ½. With
    `calibrate`, T lies midway between the poisoned shadows' shares. That is the default where the
    user, and not theory, names the rate.
    """

    needs = Access.LABELS

    planner: Literal["centred", "authors"] = "centred"
    subproperty: bool = True
    calibrate: bool | None = None

    def check(self, view: PropertyView) -> None:
        if view.shares[0] == 0 and not view.rate_is_given:
            raise UnmetNeedError("theory gives no rate at t0=0. Set poison.count or poison.rate.")
        rate = view.rate if view.rate and view.rate_is_given else 0
        view.subgroup(self.subproperty).poison(round(rate * view.size))

    def campaign(self, view: PropertyView) -> Campaign:
        group = view.subgroup(self.subproperty)
        if view.rate is not None and view.rate_is_given:
            poison, planner = group.poison(round(view.rate * view.size)), "given"
        else:
            rate, planner = _flipping_rate(view, group, self.planner == "authors")
            poison = affordable(view, group, rate)
        queries = group.queries(poison, view.allowed(self.queries))
        calibrate = view.rate_is_given if self.calibrate is None else self.calibrate
        shadows = view.both_worlds(poison, queries) if calibrate else []
        return Campaign(group, poison, queries, shadows, {"rate_from": planner})

    def guesser(self, view: PropertyView, campaign: Campaign) -> Guesser:
        def flipped(answers: Signals) -> float:
            return float((answers.predictions == campaign.poison.label).mean())

        worlds = [flipped(view.store.signals(request)) for request in campaign.shadows] or [1, 0]
        cut, upper = sum(worlds) / 2, campaign.poison.upper_world(worlds)
        rate = len(campaign.poison.rows) / view.size
        return Guesser(
            lambda answers: upper if flipped(answers) >= cut else 1 - upper,
            {"threshold": cut},
            predicted_signals(view, campaign.group, rate),
        )


def _flipping_rate(view: PropertyView, group: Subgroup, authors: bool) -> tuple[float, str]:
    """
    The rate at which Theorem 4.1 puts zero midway between the worlds' median signals.

    The authors' rate has Theorem 4.2 put World 0's trimmed signals at 0.4, wherever that leaves
    World 1. It is refused if it would flip World 1 too.
    """
    clean = np.concatenate([theory.trimmed(model) for model in view.clean_signals(group)])
    if authors and (c := theory.strength_for_mean(theory.Gaussian.of(clean), _WORLD_0_MEAN)):
        rate = theory.rate_for(c, group.part * view.shares[0])
        if np.median(predicted_signals(view, group, rate)[1]) < 0:
            return rate, "theorem 4.2"

    def midpoint(rate: float) -> float:
        return sum(np.median(s) for s in predicted_signals(view, group, rate).values()) / 2

    low, high = 1e-9, 0.5
    if midpoint(low) >= 0 or midpoint(high) <= 0:
        return low if midpoint(low) >= 0 else high, "no rate separates the worlds"
    return optimize.brentq(midpoint, low, high), "theorem 4.1, centred"
