"""The shadow-model attack of Shokri et al. (2017): many shadows, and a model per class."""

import numpy as np
from pydantic import Field

from leaklab.attacks.membership.attack import Scores
from leaklab.attacks.membership.ml_leaks.attack_model import LearnedAttack, member_odds
from leaklab.attacks.membership.view import AttackerView
from leaklab.models.architectures.networks import Widths
from leaklab.models.store.request import Request

_MIN_PER_SIDE = 10


class Shokri(LearnedAttack):
    """
    The shadow-model attack (Shokri et al., 2017): many shadows, and an attack model per class.

        score = g_y(the target's whole vector of probabilities)

    g_y learned the log-odds of membership from the shadows' records of class y. Rare classes share
    a pooled model.
    """

    shadows: int = Field(10, ge=1, le=1024)
    attack_hidden: Widths = ()

    def requests(self, view: AttackerView) -> list[Request]:
        return [view.disjoint_request(index) for index in range(self.shadows)]

    def score(self, view: AttackerView) -> Scores:
        shadows, is_member = self.examples(view)
        of_shadows = np.concatenate([shadow.probabilities for shadow in shadows])
        shadows_labels = np.concatenate([shadow.labels for shadow in shadows])
        labels, of_target = view.candidates.labels, view.signals.probabilities
        learns, answers = [], []
        rare = np.ones(len(labels), bool)
        for label in np.unique(labels):
            rows = np.flatnonzero(shadows_labels == label)
            if np.bincount(is_member[rows], minlength=2).min() >= _MIN_PER_SIDE:
                learns.append(rows)
                answers.append(labels == label)
                rare &= labels != label
        if rare.any():
            learns.append(np.arange(len(of_shadows)))
            answers.append(rare)
        scores = np.empty(len(labels))
        for model, rows in zip(
            self.fit_attack_models(view, of_shadows, is_member, learns), answers, strict=True
        ):
            scores[rows] = member_odds(model, of_target[rows])
        return Scores(scores, scores > 0, {"attack_models": len(learns)})
