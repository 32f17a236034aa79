"""Member if the loss is low (Yeom et al., 2018)."""

import numpy as np

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView
from leaklab.models.store.request import Request


class Loss(MembershipAttack):
    """
    The loss attack (Yeom et al., 2018): a record is a member if its loss is low.

        score = ln p(y | x)

    The threshold is the mean score of one shadow on its own training rows, if there is one.
    """

    needs = Access.LOSSES

    def requests(self, view: AttackerView) -> list[Request]:
        return [view.calibration_request(1)] if view.shadows.can_be_trained else []

    def score(self, view: AttackerView) -> Scores:
        scores = view.signals.log_likelihood()
        if not view.shadows.can_be_trained:
            return Scores(scores)
        shadow = view.calibration(1)
        of_shadow = shadow.signals.log_likelihood()[0, shadow.candidates]
        threshold = float(of_shadow[shadow.is_in[0]].mean())
        return Scores(scores, scores >= threshold, {"threshold": threshold})

    def rehearse(self, view: AttackerView) -> np.ndarray:
        shadows = view.calibration()
        return shadows.signals.log_likelihood()[: shadows.played, shadows.candidates]
