"""Attack models, which learn membership from shadows that trained on auxiliary data."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.models.architectures.networks import Mlp, Widths
from leaklab.models.plan import Plan
from leaklab.models.recipe import EncodedModel
from leaklab.models.store.request import Request


class LearnedAttack(MembershipAttack):
    """
    An attack whose attack model learns from shadows that trained on auxiliary records.

    The score is the attack model's log-odds of membership. It decides at probability ½.
    """

    attack_hidden: Widths = (64,)
    attack_epochs: PositiveInt = 50
    attack_batch_size: PositiveInt = 100

    @abstractmethod
    def requests(self, view: AttackerView) -> Sequence[Request]:
        """The shadows to learn from, each from `AttackerView.disjoint_request`."""

    def examples(self, view: AttackerView) -> tuple[list[Signals], np.ndarray]:
        """Each shadow's answers, and for all their rows in turn whether it trained on them."""
        requests = self.requests(view)
        is_member = [np.arange(len(r.queries)) < len(r.plans[0].rows) for r in requests]
        return [view.shadows.store.signals(r).model(0) for r in requests], np.concatenate(is_member)

    def fit_attack_models(
        self,
        view: AttackerView,
        features: np.ndarray,
        is_member: np.ndarray,
        groups: Sequence[np.ndarray],
    ) -> list[EncodedModel]:
        """One attack model per group of rows, with its smaller side repeated to even the odds."""
        recipe = Mlp(
            hidden=self.attack_hidden,
            epochs=self.attack_epochs,
            batch_size=self.attack_batch_size,
            lr=0.01,
            weight_decay=2e-6,
            device="cpu",
        )
        seed = int(view.generator("attack model").integers(2**62))
        plans: list[Plan] = []
        for rows in groups:
            sides = rows[is_member[rows]], rows[~is_member[rows]]
            balanced = np.concatenate([np.resize(side, max(map(len, sides))) for side in sides])
            plans.append(Plan(balanced, seed + len(plans)))
        inputs = features.astype(np.float32)
        return recipe.train(
            Records(np.arange(len(inputs)), inputs, is_member.astype(int), ("out", "in")), plans
        )


def member_odds(model: EncodedModel, features: np.ndarray) -> np.ndarray:
    """An attack model's log-odds of membership for each row of features."""
    logits = model.outputs(features)
    return logits[:, 1] - logits[:, 0]


class TopProbabilitiesAttack(LearnedAttack):
    """ML-Leaks' attack: one model for all classes, on the largest probabilities in order."""

    probabilities: PositiveInt = 3

    def score(self, view: AttackerView) -> Scores:
        shadows, is_member = self.examples(view)
        count = min(self.probabilities, *(s.logits.shape[-1] for s in (view.signals, *shadows)))
        of_target, *of_shadows = (
            -np.sort(-s.probabilities)[:, :count] for s in (view.signals, *shadows)
        )
        (model,) = self.fit_attack_models(
            view, np.concatenate(of_shadows), is_member, [np.arange(len(is_member))]
        )
        scores = member_odds(model, of_target)
        return Scores(scores, scores > 0, {"probabilities": count}, of_target)
