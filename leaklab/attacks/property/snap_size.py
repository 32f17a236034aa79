"""SNAP's estimate of a property's share, with no two worlds to choose from."""

import numpy as np
from pydantic import Field

from leaklab.attacks.property.attack import Campaign, Guesser, PropertyAttack
from leaklab.attacks.property.view import PropertyView
from leaklab.data.tasks import Signals

_USUAL_RATE = 0.01


class SnapSize(PropertyAttack):
    """
    SNAP's estimate of a property's share (Chaudhari et al., 2023).

        estimate = the share t at which median φ(shadows at t) = median φ(target)

    It bisects [0, 1], training `shadows` at each trial share. Where their median signal is above
    the target's, the share is too small. `halvings` sets the bracket, not the error.
    """

    guesses_world = False

    queries: int = Field(2000, ge=1, le=100_000)
    halvings: int = Field(8, ge=1, le=16)
    shadows: int = Field(2, ge=1, le=64)

    def campaign(self, view: PropertyView) -> Campaign:
        group = view.subgroup()
        poison = group.poison(round((_USUAL_RATE if view.rate is None else view.rate) * view.size))
        queries = group.queries(poison, view.allowed(self.queries))
        first = view.shadows_at(0.5, poison, queries, self.shadows)
        return Campaign(group, poison, queries, [first], {"bracket": 2.0**-self.halvings})

    def guesser(self, view: PropertyView, campaign: Campaign) -> Guesser:
        group = campaign.group

        def guess(answers: Signals) -> float:
            of_target, low, high = np.median(group.signals(answers)), 0.0, 1.0
            for _ in range(self.halvings):
                share = (low + high) / 2
                request = view.shadows_at(share, campaign.poison, campaign.queries, self.shadows)
                too_small = np.median(group.signals(view.store.signals(request))) > of_target
                low, high = (share, high) if too_small else (low, share)
            return (low + high) / 2

        return Guesser(guess)
