"""Member if classified correctly (Yeom et al., 2018)."""

import numpy as np

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView


class Correctness(MembershipAttack):
    """
    The gap attack (Yeom et al., 2018): a record is a member if it is classified correctly.

        score = 1 if argmax p(x) = y, and otherwise 0
    """

    needs = Access.LABELS

    def score(self, view: AttackerView) -> Scores:
        correct = view.signals.correct
        return Scores(correct.astype(np.float64), correct)
