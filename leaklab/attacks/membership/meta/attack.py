"""A membership attack that is learned on the calibrating shadows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field
from scipy import special

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.meta.features import InOutStatistics, Neighbours, ShadowOutputs
from leaklab.attacks.membership.ml_leaks.attack_model import member_odds
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.records import Records
from leaklab.errors import UnmetNeedError
from leaklab.models.architectures.networks import Mlp
from leaklab.models.plan import Plan
from leaklab.models.recipe import EncodedModel
from leaklab.models.store.request import Request
from leaklab.models.training.workers import ignore_progress, one_thread

_KEPT_ROWS = 1 << 20
_BATCH = 512
_NETWORKS = 4


class Meta(MembershipAttack):
    """
    leaklab's own attack: small networks that learn membership from the calibrating shadows.

        score = mean over the networks g, and the blocks b, of g(features(target, shadows ∖ b))

    g gives the log-odds of membership, and `InOutStatistics.features` lists the features. Each
    shadow in turn plays the target, with its own block left out of the statistics. That gives
    labelled examples at no cost in training. The target is scored against the same reduced sets of
    shadows, so that its features are as noisy as those that were learned on.
    """

    needs = Access.LOSSES

    examples: int = Field(100_000, ge=100)
    epochs: int = Field(8, ge=1, le=1000)

    @property
    def is_strong(self) -> bool:
        return True

    def requests(self, view: AttackerView) -> list[Request]:
        request = view.calibration_request()
        if len(request.plans) < 2 * view.shadows.block:
            raise UnmetNeedError(
                f"it needs shadows.count={2 * view.shadows.block} at this share of members."
            )
        return [request]

    def score(self, view: AttackerView) -> Scores:
        examples = self._examples(view)
        networks = self._fit(examples, np.arange(len(examples.is_in)), _NETWORKS)
        odds = np.mean([networks.odds(features) for features in examples.of_target], axis=0)
        prior = special.logit(view.shadows.member_share)
        chosen = {"examples": len(examples.is_in)}
        return Scores(odds, odds > prior, chosen, probabilities=special.expit(odds))

    def rehearse(self, view: AttackerView) -> np.ndarray:
        """The even blocks are scored by a network that learned on the odd ones, and the reverse."""
        examples = self._examples(view)
        networks = [
            self._fit(examples, np.flatnonzero(examples.block % 2 != half), 1) for half in (0, 1)
        ]
        return np.concatenate(
            [
                [networks[block % 2].odds(features) for features in players]
                for block, players in enumerate(examples.of_shadows())
            ]
        )

    def _examples(self, view: AttackerView) -> "_Examples":
        return view.remembered(self, lambda: _Examples(view, self.examples))

    def _fit(self, examples: "_Examples", rows: np.ndarray, count: int) -> "_Networks":
        features = examples.features[rows]
        centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
        everything = np.arange(len(rows))
        standard, labels = (features - centre) / spread, examples.is_in[rows].astype(int)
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
            plans = [Plan(everything, examples.seed + index) for index in range(count)]
            records = Records(everything, standard, labels, ("out", "in"))
            models = recipe.fit(records, plans, ignore_progress)
        return _Networks(models, centre, spread, features.min(axis=0), features.max(axis=0))


class _Examples:
    """
    A sample of the features of the shadows that play the target, and the target's own.

    Attributes:
        features: Shaped (examples, features). `is_in` and `block` have one entry per example.
        of_target: Its features against each block's calibrating shadows.
    """

    def __init__(self, view: AttackerView, most: int) -> None:
        self.shadows, count = view.calibration(), view.pool.candidate_count
        of_shadows = self.shadows.signals.records(self.shadows.candidates)
        together = replace(
            of_shadows, outputs=np.concatenate([of_shadows.outputs, view.signals.outputs[None]])
        )
        self.outputs = ShadowOutputs.of(together, view.candidates.class_numbers)
        if Access.TOKEN_LOSSES in view.target.offers:
            base = view.base_signals if Access.BASE_MODEL in view.target.offers else None
            self.outputs = replace(self.outputs, tokens=together, base=base)
        self.near = Neighbours.of(view.candidates)
        target, each = len(self.shadows.is_in), min(count, max(1, most // self.shadows.played))
        rng, features, is_in = view.generator("meta"), [], []
        self.of_target: list[np.ndarray] = []
        self._kept: list[list[np.ndarray]] = []
        for players, statistics in self._statistics():
            described = [statistics.describe(player) for player in players]
            for player, of_player in zip(players, described, strict=True):
                rows = rng.permutation(count)[:each]
                features.append(of_player[rows])
                is_in.append(self.shadows.is_in[player, rows])
            self.of_target.append(statistics.describe(target))
            if count * self.shadows.played <= _KEPT_ROWS:
                self._kept.append(described)
        self.features, self.is_in = np.concatenate(features), np.concatenate(is_in)
        self.block = np.arange(len(self.is_in)) // (each * self.shadows.block)
        self.seed = int(rng.integers(2**62))

    def of_shadows(self) -> Iterator[Iterable[np.ndarray]]:
        """By block, each player's features on all candidates. Many are computed again, not kept."""
        if self._kept:
            return iter(self._kept)
        return (map(statistics.describe, players) for players, statistics in self._statistics())

    def _statistics(self) -> Iterator[tuple[list[int], InOutStatistics]]:
        is_in = np.vstack([self.shadows.is_in, np.zeros(self.shadows.is_in.shape[1], bool)])
        for players, others in self.shadows.rehearsals():
            used = np.isin(np.arange(len(is_in)), others)
            yield players.tolist(), InOutStatistics(self.outputs, is_in, used, self.near)


@dataclass(frozen=True, eq=False)
class _Networks:
    """Fitted attack networks, with the scale and the range of the features that they learned on."""

    models: Sequence[EncodedModel]
    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def odds(self, features: np.ndarray) -> np.ndarray:
        # A network is not to be trusted beyond the range that it learned on.
        standard = (features.clip(self.low, self.high) - self.centre) / self.spread
        odds = np.array([member_odds(model, standard) for model in self.models], np.float64)
        return odds.mean(axis=0)
