"""What the attacks on tokens share."""

from abc import ABC, abstractmethod

import numpy as np

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.tasks import Signals
from leaklab.errors import UnmetNeedError


class TokenAttack(MembershipAttack, ABC):
    """An attack that is a formula of one model's tokens, and perhaps of its base's."""

    needs = Access.TOKEN_LOSSES

    def check_access(self, offers: Access) -> None:
        if Access.TOKEN_LOSSES in offers and self.needs not in offers:
            raise UnmetNeedError(
                "it needs the model that this one was fine-tuned from. Name it with target.base."
            )
        super().check_access(offers)

    @abstractmethod
    def scores_of(self, model: Signals, view: AttackerView) -> np.ndarray:
        """The candidates' scores, from one model's signals on them."""

    def score(self, view: AttackerView) -> Scores:
        return Scores(self.scores_of(view.signals, view))

    def rehearse(self, view: AttackerView) -> np.ndarray:
        shadows = view.calibration()
        signals = shadows.signals.records(shadows.candidates)
        return np.stack([self.scores_of(signals.model(i), view) for i in range(shadows.played)])


class ReferenceAttack(TokenAttack, ABC):
    """One that reads Δ = ln p − ln q, where q is the base model's probability of a token."""

    needs = Access.TOKEN_LOSSES | Access.BASE_MODEL

    @abstractmethod
    def scores_of_gains(self, gains: np.ndarray, model: Signals) -> np.ndarray:
        """From Δ, shaped (records, tokens), which is 0 where a token does not count."""

    def scores_of(self, model: Signals, view: AttackerView) -> np.ndarray:
        gains = model.token_log_p.astype(np.float64) - view.base_signals.token_log_p
        return self.scores_of_gains(gains, model)


def tie_break(values: np.ndarray) -> np.ndarray:
    """A rising function of the values, too small to reorder scores that differ."""
    return 1e-9 * np.arctan(values)
