"""The attacker's own models, which are trained like the target on records of its choice."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from leaklab.access import Access
from leaklab.attacks.membership.calibration import (
    DEFAULT_COUNT,
    Calibration,
    ShadowSettings,
    block_size,
    players_among,
    shadow_masks,
)
from leaklab.attacks.membership.pool import RecordPool
from leaklab.data.people import People
from leaklab.errors import UnmetNeedError
from leaklab.hashing import derive_seed, stream
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe, UnknownRecipe
from leaklab.models.store.request import ModelStore, Request

_LEAST_NON_MEMBERS = 50


@dataclass(frozen=True, eq=False)
class ShadowModels:
    """
    Plans shadows, and fetches their answers from the store.

    Attributes:
        recipe: How they are trained, with any defenses that the attacker knows of.
        offers: What they show, behind any such defenses of the output. None is all that the
            recipe offers.
        defend: Adds to another recipe those of these defenses that it can take.
        size: How many of the pool's people each trains on. By default, as many as the target did.
        usual_count: How many are trained and play the target, unless `settings` says otherwise.
    """

    pool: RecordPool
    recipe: Recipe
    store: ModelStore
    settings: ShadowSettings
    seed: int
    offers: Access | None = None
    defend: Callable[[Recipe], Recipe] = lambda recipe: recipe
    size: int | None = None
    usual_count: int = DEFAULT_COUNT
    _calibrations: dict[int | None, Calibration] = field(default_factory=dict, init=False)

    @property
    def show_weights(self) -> bool:
        """Whether they are networks that the attacker can look into."""
        return Access.WEIGHTS in (self.recipe.offers if self.offers is None else self.offers)

    @property
    def can_be_trained(self) -> bool:
        """Whether there is any recipe for them."""
        return not isinstance(self.recipe, UnknownRecipe)

    @property
    def block(self) -> int:
        """How many calibrating shadows it takes for every candidate to be in one and out of one."""
        return block_size(len(self.pool.people), self.member_count)

    @property
    def member_count(self) -> int:
        """How many of the pool's people each calibrating shadow trains on."""
        return self.size or self.pool.member_count

    @property
    def member_share(self) -> float:
        """The same as a share of them all."""
        return self.member_count / len(self.pool.people)

    @property
    def count(self) -> int:
        """How many calibrating shadows there are."""
        return self.settings.count_for(self.block, self.usual_count)

    @property
    def played(self) -> int:
        """How many of them play the target in a rehearsal."""
        return players_among(self.count, self.block, self.usual_count)

    @property
    def has_disjoint_data(self) -> bool:
        """Whether there are auxiliary records enough for a shadow of the target's size."""
        return len(self.pool.auxiliary) >= self._disjoint_size

    def calibration_request(self, count: int | None = None) -> Request:
        """The first `count` of the shadows that train on random sets of candidates."""
        self._refuse_without_a_recipe()
        always = self.pool.background
        plans = [
            Plan(np.append(np.flatnonzero(mask), always), derive_seed(self.seed, "shadow") + index)
            for index, mask in enumerate(self.masks(count))
        ]
        return Request(self.recipe, self.pool.records, plans, self.pool.queries)

    def calibration(self, count: int | None = None) -> Calibration:
        """Those shadows' answers, and which candidates each trained on."""
        if count not in self._calibrations:
            signals, is_in = self.store.signals(self.calibration_request(count)), self.masks(count)
            self._calibrations[count] = Calibration(signals, is_in, self.block, self.usual_count)
        return self._calibrations[count]

    def disjoint_request(self, index: int = 0, recipe: Recipe | None = None) -> Request:
        """
        A shadow that trains on auxiliary records alone.

        Its queries are its `training_size` members, then up to as many non-members.
        """
        pool, available = self.pool, len(self.pool.auxiliary)
        if recipe is None:
            self._refuse_without_a_recipe()
        if not self.has_disjoint_data:
            raise UnmetNeedError(
                f"it needs {self._disjoint_size:,} auxiliary records apart from the candidates, "
                f"and there are {available:,}. Lower split.members and split.non_members, give "
                "dataset.aux_path with dataset.member, or use adversary=lira."
            )
        people = People.of(pool.auxiliary)
        drawn = stream(self.seed, "attacker", "disjoint", index).permutation(len(people))
        order = people.rows_of(drawn)
        rows = pool.candidate_count + order[: 2 * pool.training_size]
        plan = Plan(rows[: pool.training_size], derive_seed(self.seed, "disjoint") + index)
        recipe = self.defend(recipe) if recipe else self.recipe
        return Request(recipe, pool.records, [plan], pool.records[rows])

    def _refuse_without_a_recipe(self) -> None:
        if isinstance(self.recipe, UnknownRecipe):
            raise UnmetNeedError(f"it needs shadows. {self.recipe.reason}")

    @property
    def _disjoint_size(self) -> int:
        return self.pool.training_size + min(self.pool.training_size, _LEAST_NON_MEMBERS)

    def masks(self, count: int | None = None) -> np.ndarray:
        """Whether each calibrating shadow trains on each candidate. No person is divided."""
        people = self.pool.people
        of_people = shadow_masks(len(people), self.member_count, count or self.count, self.seed)
        return of_people[:, people.of_row]
