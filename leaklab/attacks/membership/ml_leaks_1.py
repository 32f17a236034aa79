"""Adversary 1 of ML-Leaks (Salem et al., 2019): one shadow and one attack model."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.records import Records
from leaklab.models.architectures import Mlp
from leaklab.models.lab import Request
from leaklab.models.plan import Plan
from leaklab.models.signals import Signals


def top_probabilities(signals: Signals, count: int) -> np.ndarray:
    return -np.sort(-signals.probabilities, axis=-1)[:, :count]


def balanced_rows(is_member: np.ndarray) -> np.ndarray:
    """All rows, with those of the smaller side repeated until the sides are equal."""
    sides = np.flatnonzero(is_member), np.flatnonzero(~is_member)
    return np.concatenate([np.resize(side, max(map(len, sides))) for side in sides])


class MlLeaks1(MembershipAttack):
    """
    An attack model learns membership from a shadow's largest probabilities.

    The score is its log-odds of membership, and it decides at probability ½.
    """

    probabilities: PositiveInt = 3
    attack_epochs: PositiveInt = 50
    attack_batch_size: PositiveInt = 100

    def requests(self, view: AttackerView) -> Sequence[Request]:
        return [view.disjoint_request()]

    def score(self, view: AttackerView) -> Scores:
        requests = self.requests(view)
        shadows = [view.lab.signals(request).model(0) for request in requests]
        count = min(self.probabilities, *(s.logits.shape[-1] for s in (view.signals, *shadows)))
        features = np.concatenate([top_probabilities(shadow, count) for shadow in shadows])
        is_member = np.concatenate(
            [np.arange(len(r.queries)) < len(r.plans[0].rows) for r in requests]
        )
        examples = Records(np.arange(len(features)), features, is_member * 1, ("out", "in"))
        recipe = Mlp(
            hidden=(64,),
            epochs=self.attack_epochs,
            batch_size=self.attack_batch_size,
            lr=0.01,
            weight_decay=2e-6,
            device="cpu",
        )
        seed = int(view.generator("attack model").integers(2**63))
        (model,) = recipe.train(examples, [Plan(balanced_rows(is_member), seed)])
        logits = model.logits(top_probabilities(view.signals, count))
        scores = logits[:, 1] - logits[:, 0]
        return Scores(scores, scores > 0)
