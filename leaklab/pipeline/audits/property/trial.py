"""One trial of the property game: one poison set, and fresh targets in each world."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torchmetrics.functional import classification

from leaklab.attacks.property.attack import PropertyAttack
from leaklab.attacks.property.view import PropertyView
from leaklab.data.splits.worlds import Pool
from leaklab.data.tasks import Signals
from leaklab.errors import SettingError
from leaklab.hashing import derive_seed, stream
from leaklab.models.recipe import Recipe
from leaklab.models.store.cached_store import CachedStore
from leaklab.models.store.request import ModelStore, Request

_TEST_ROWS = 5000


@dataclass(frozen=True)
class RowCounts:
    """The poison and the queries that an attack used, and the most rows that any model repeats."""

    poison_rate: float
    poison_rows: float
    repeated_poison_rows: float
    queries: float
    repeated_target_rows: float
    repeated_shadow_rows: float

    @classmethod
    def mean(cls, counts: Sequence["RowCounts"]) -> Self:
        """Their mean over trials, with whole numbers as integers."""
        means = np.mean([astuple(one) for one in counts], axis=0).tolist()
        return cls(*(int(mean) if mean.is_integer() else mean for mean in means))


@dataclass(frozen=True, eq=False)
class Round:
    """
    One attack in one trial. The arrays have one entry per target.

    Attributes:
        truths: The world or, for a size estimate, the share.
        utility: By metric.
        observed: By world, the targets' signals on the queries, where they show any.
    """

    guesses_world: bool
    truths: np.ndarray
    guesses: np.ndarray
    utility: Mapping[str, np.ndarray]
    counts: RowCounts
    chosen: Mapping[str, Any]
    observed: Mapping[int, np.ndarray]
    predicted: Mapping[int, np.ndarray]
    targets: Request
    seconds: float


@dataclass(frozen=True, eq=False)
class Trial:
    """
    One draw of the parties' rows, against which each attack plays a round.

    Attributes:
        owner: The rows that the targets are drawn from.
        shown: The store, behind the targets' output defenses.
        targets: Per world.
    """

    view: PropertyView
    owner: Pool
    recipe: Recipe
    store: CachedStore
    shown: ModelStore
    targets: int
    seed: int

    def play(self, attack: PropertyAttack, shares: Sequence[float]) -> Round:
        """Poison, train targets at each of the `shares`, and let the attack guess."""
        view, records, start = self.view, self.view.records, time.perf_counter()
        campaign = attack.campaign(view)
        poison, queries = campaign.poison, campaign.queries
        if len(queries) > view.allowed(len(queries)):
            raise SettingError(f"The attack asks {len(queries):,} queries, over the budget.")
        worlds = np.repeat(np.arange(len(shares)), self.targets)
        plans = []
        for world, share in enumerate(shares):
            for index in range(self.targets):
                rng = stream(self.seed, "target", world, index)
                clean = self.owner.draw(share, view.size - len(poison.rows), rng)
                seed = derive_seed(self.seed, "target", world) + index
                plans.append(poison.plan(records, clean, seed))
        asked = Request(self.recipe, records, plans, records[queries])
        unseen = view.fresh[~np.isin(view.fresh, poison.rows)]
        overall, subgroup = (
            replace(asked, queries=records[rows[:_TEST_ROWS]])
            for rows in (unseen, unseen[view.has_property[unseen]])
        )
        self.store.run([asked, overall, subgroup, *campaign.shadows])

        guesser, answers = attack.guesser(view, campaign), self.shown.signals(asked)
        guesses = np.array([guesser.guess(answers.model(i)) for i in range(len(plans))])
        positive = int(np.bincount(records.labels).argmin())
        signals = campaign.group.signals(answers)[:, np.isin(queries, campaign.group.rows)]
        showing = guesser.predicted and np.isfinite(answers.logits).all()
        trainings = self.store.trainings([asked]).values()
        shadow_plans = [plan for request in campaign.shadows for plan in request.plans]
        return Round(
            guesses_world=attack.guesses_world,
            truths=worlds if attack.guesses_world else np.asarray(shares)[worlds],
            guesses=guesses,
            utility={
                "train_accuracy": np.array([training.train_accuracy for training in trainings]),
                "test_accuracy": self.shown.signals(overall).correct.mean(axis=1),
                "f1": _f1(self.shown.signals(overall), positive),
                "subgroup_f1": _f1(self.shown.signals(subgroup), positive),
            },
            counts=RowCounts(
                poison_rate=len(poison.rows) / view.size,
                poison_rows=len(poison.rows),
                repeated_poison_rows=_repeats(poison.rows),
                queries=len(queries),
                repeated_target_rows=max(_repeats(plan.rows) for plan in plans),
                repeated_shadow_rows=max((_repeats(plan.rows) for plan in shadow_plans), default=0),
            ),
            chosen={
                "subgroup": campaign.group.name,
                "poison_label": records.classes[poison.label],
                **campaign.chosen,
                **guesser.chosen,
            },
            observed={w: signals[worlds == w].ravel() for w in range(len(shares)) if showing},
            predicted=guesser.predicted,
            targets=asked,
            seconds=time.perf_counter() - start,
        )


def _repeats(rows: np.ndarray) -> int:
    return len(rows) - int(np.count_nonzero(np.bincount(rows)))


def _f1(answers: Signals, positive: int) -> np.ndarray:
    """Per model, for the rarer class."""
    calls = torch.from_numpy(answers.predictions == positive).long()
    truth = torch.from_numpy(answers.labels == positive).long().expand_as(calls)
    scores = classification.binary_f1_score(calls, truth, multidim_average="samplewise")
    return scores.reshape(-1).numpy()
