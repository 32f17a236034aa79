"""A membership attack that is learned on the calibrating shadows."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy import special

from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.attack_model import member_odds
from leaklab.attacks.membership.meta_features import Baseline, Neighbours, Panel
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.records import Records
from leaklab.errors import UnmetNeedError
from leaklab.models.architectures import Mlp
from leaklab.models.lab import Request
from leaklab.models.parallel import ignore_progress, one_thread
from leaklab.models.plan import Plan
from leaklab.models.target import Access

_STAND_INS = 16
_BATCH = 512
_NETWORKS = 4


class Meta(MembershipAttack):
    """
    Each shadow in turn plays the target, with its own block left out of the statistics. That
    gives labelled examples at no cost in training, and small networks learn from them.

    The target is scored against the same reduced sets of shadows, so that its features are as
    noisy as those that were learned on. The score is the log-odds of membership.
    """

    needs = Access.LOSSES

    examples: int = Field(100_000, ge=100)
    epochs: int = Field(8, ge=1, le=1000)

    @property
    def is_strong(self) -> bool:
        return True

    def requests(self, view: AttackerView) -> list[Request]:
        request = view.calibration_request()
        if len(request.plans) < 2 * view.block:
            raise UnmetNeedError(
                f"it needs shadows.count={2 * view.block} at this share of members."
            )
        return [request]

    def score(self, view: AttackerView) -> Scores:
        shadows, count = view.calibration(), view.candidate_count
        known = shadows.signals.records(shadows.candidates)
        together = replace(known, logits=np.concatenate([known.logits, view.signals.logits[None]]))
        panel, near = (
            Panel.of(together, view.records.kind == "classes"),
            Neighbours.of(view.candidates),
        )
        target = len(shadows.is_in)
        is_in = np.vstack([shadows.is_in, np.zeros(count, bool)])
        blocks = np.append(np.arange(target) // shadows.block, -1)
        whole = range(min(target // shadows.block, max(2, _STAND_INS // shadows.block)))
        each = min(count, max(1, self.examples // (len(whole) * shadows.block)))
        rng, examples, truths, own = view.generator("meta"), [], [], []
        for block in whole:
            baseline = Baseline(panel, is_in, (blocks != block) & (blocks >= 0), near)
            for model in np.flatnonzero(blocks == block).tolist():
                rows = rng.permutation(count)[:each]
                examples.append(baseline.describe(model)[rows])
                truths.append(is_in[model, rows])
            own.append(baseline.describe(target))
        features, truth = np.concatenate(examples), np.concatenate(truths)
        centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
        low, high = features.min(axis=0), features.max(axis=0)
        rows = np.arange(len(truth))
        lessons = Records(rows, (features - centre) / spread, truth * 1, ("out", "in"))
        seed = int(rng.integers(2**62))
        recipe = Mlp(
            hidden=(32, 16),
            activation="relu",
            init="torch",
            epochs=self.epochs,
            batch_size=int(np.clip(len(rows) // 100, 16, _BATCH)),
            lr=0.005,
            weight_decay=1e-4,
            device="cpu",
        )
        with one_thread():
            plans = [Plan(rows, seed + index) for index in range(_NETWORKS)]
            models = recipe.fit(lessons, plans, ignore_progress)
        odds = np.zeros(count)
        for seen in own:
            # A network is not to be trusted beyond the range that it learned on.
            standard = (seen.clip(low, high) - centre) / spread
            odds += sum(member_odds(model, standard) for model in models) / (len(own) * len(models))
        prior = special.logit(view.training_size / count)
        return Scores(
            odds, odds > prior, {"examples": len(rows)}, probabilities=special.expit(odds)
        )
