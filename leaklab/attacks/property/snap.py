"""SNAP (Chaudhari et al., 2023): poison a subgroup, and threshold the target's confidence on it."""

from typing import Any, Literal

import numpy as np

from leaklab.attacks.property import theory
from leaklab.attacks.property.attack import Campaign, Guesser, PropertyAttack
from leaklab.attacks.property.planner import choose_poison, predicted_signals
from leaklab.attacks.property.view import Poison, PropertyView, Subgroup
from leaklab.data.tasks import Signals


class Snap(PropertyAttack):
    """
    SNAP (Chaudhari et al., 2023): poison a subgroup, and threshold the confidence on it.

        φ(x) = ln p(poison label | x) − ln p(victim label | x)
        world = 0 if φ(x) > T for most queries x, and otherwise 1

    Poison sways the world with the smaller share more. With `rule=gaussian`, T is the paper's
    (Claim 4.3). The default is that of its authors' code, midway between the medians of the two
    worlds' shadows, because real signals are skewed and Gaussians put the cut off centre.
    """

    rule: Literal["gaussian", "median"] = "median"
    subproperty: bool = False

    def check(self, view: PropertyView) -> None:
        view.subgroup(self.subproperty).poison(round((view.rate or 0) * view.size))

    def campaign(self, view: PropertyView) -> Campaign:
        group = view.subgroup(self.subproperty)
        poison = choose_poison(view, group)
        queries = self.choose_queries(group, poison, view.allowed(self.queries))
        shadows = [*view.both_worlds(poison, queries), view.clean_request(group)]
        return Campaign(group, poison, queries, shadows)

    def choose_queries(self, group: Subgroup, poison: Poison, count: int) -> np.ndarray:
        """The rows to ask each target about."""
        return group.queries(poison, count)

    def guesser(self, view: PropertyView, campaign: Campaign) -> Guesser:
        group = campaign.group
        worlds = [group.signals(view.store.signals(request)) for request in campaign.shadows[:2]]
        cut, upper, chosen = self._threshold(worlds, campaign.poison)

        def guess(answers: Signals) -> float:
            signals = group.signals(answers)
            if self.rule == "median":
                signals = theory.trimmed(signals)
            lead = np.sign(signals - cut).sum()
            if lead == 0:
                return 0
            return upper if lead > 0 else 1 - upper

        rate = len(campaign.poison.rows) / view.size
        return Guesser(guess, chosen | {"threshold": cut}, predicted_signals(view, group, rate))

    def _threshold(
        self, worlds: list[np.ndarray], poison: Poison
    ) -> tuple[float, int, dict[str, Any]]:
        """The cut, and the world above it."""
        if self.rule == "median":
            worlds = [np.concatenate([theory.trimmed(model) for model in w]) for w in worlds]
        else:
            fits = [theory.Gaussian.of(signals) for signals in worlds]
            upper = poison.upper_world([fit.mean for fit in fits])
            cut = theory.threshold(fits[upper], fits[1 - upper])
            alpha, beta = theory.errors(fits[upper], fits[1 - upper], cut)
            if (bound := theory.queries_needed(max(alpha, beta))) is not None:
                facts = {"alpha": alpha, "beta": beta, "query_bound": bound}
                return cut, upper, {"rule": "gaussian"} | facts
        medians = [float(np.median(signals)) for signals in worlds]
        return sum(medians) / 2, poison.upper_world(medians), {"rule": "median"}
