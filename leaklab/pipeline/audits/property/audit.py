"""Setting up the property game. Only this package knows each target's world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field, PositiveInt

from leaklab.attacks.membership.shadows import ShadowSettings
from leaklab.attacks.property.attack import PropertyAttack
from leaklab.attacks.property.view import MAX_REPEATS, PoisonSettings, PropertyView
from leaklab.data.conditions import described, matching
from leaklab.data.dataset import Data, Dataset
from leaklab.data.splits.worlds import Pool, Property, Share, divide
from leaklab.defenses.defense import Defense, defend
from leaklab.defenses.query_budget import QueryBudget
from leaklab.errors import SettingError, UnmetNeedError
from leaklab.hashing import derive_seed, digest
from leaklab.models.recipe import Recipe
from leaklab.models.store.cached_store import CachedStore
from leaklab.pipeline.audits.base import lacking, refuse_unfit
from leaklab.pipeline.audits.property.result import PropertyResult
from leaklab.pipeline.audits.property.trial import Trial
from leaklab.settings import Settings

_SHADOWS = 8


class GameSettings(Settings):
    """
    Attributes:
        targets: Per world and trial.
        rows: Per model, poison included. By default as many as the pools hold.
        share: The true share that a size estimate looks for. By default t1.
        control: Draw both worlds' targets at t0, so that no guess can beat chance.
    """

    targets: PositiveInt = Field(10, le=2000)
    trials: PositiveInt = Field(1, le=1000)
    rows: int | None = Field(None, ge=10)
    share: Share | None = None
    control: bool = False


@dataclass(frozen=True, eq=False)
class PropertyAudit:
    recipe: Recipe
    attacks: Mapping[str, PropertyAttack]
    defenses: Sequence[Defense]
    property: Property
    poison: PoisonSettings
    settings: GameSettings
    shadows: ShadowSettings
    seed: int

    def prepare(
        self, dataset: Dataset, data_dir: Path, store: CachedStore
    ) -> "PreparedPropertyAudit":
        recipe = defend(self.recipe, self.defenses)
        data = dataset.load(data_dir)
        records, wanted = data.records, self.property
        has_property = matching(records.columns, wanted.where, "property.where")
        in_sub = matching(records.columns, wanted.sub, "property.sub") if wanted.sub else None
        self._check(data, has_property)
        recipe.check(records)
        budgets = [d.queries for d in self.defenses if isinstance(d, QueryBudget)]
        trials: list[Trial] = []
        for number in range(self.settings.trials):
            seed = derive_seed(self.seed, "trial", number)
            own, attacker, fresh = divide(records, seed)
            owner, pool = Pool.of(own, has_property), Pool.of(attacker, has_property)
            # One size for all trials, so that they are repeats of one game.
            size = trials[0].view.size if trials else self._size(owner, pool)
            self._check_pools(owner, pool, size)
            view = PropertyView(
                records=records,
                pool=pool,
                fresh=fresh,
                has_property=has_property,
                in_sub=in_sub,
                shares=(wanted.t0, wanted.t1),
                size=size,
                rate=self._rate(size),
                rate_is_given=self.poison.count is not None or isinstance(self.poison.rate, float),
                shadows=(self.shadows.count or _SHADOWS) // 2,
                budget=min(budgets, default=None),
                recipe=recipe if self.shadows.defended else self.recipe,
                store=store,
                seed=derive_seed(seed, "attacker"),
            )
            self._check_attacks(view, recipe)
            trials.append(Trial(view, owner, recipe, store, self.settings.targets, seed))
        return PreparedPropertyAudit(self, data, trials, store)

    def shares_for(self, attack: PropertyAttack) -> list[float]:
        """The true share of each world that this attack is judged on."""
        t0, t1 = self.property.t0, self.property.t1
        if not attack.guesses_world:
            return [t1 if self.settings.share is None else self.settings.share]
        return [t0, t0 if self.settings.control else t1]

    def _check(self, data: Data, has_property: np.ndarray) -> None:
        if (classes := len(data.records.classes)) != 2 or data.records.kind != "classes":
            raise SettingError(
                f"Property inference needs two classes, and {data.name} has {classes}. Use a "
                "binary label, or dataset=adult."
            )
        if data.is_member is not None:
            raise SettingError(
                "The property game draws its own training sets. Unset dataset.member."
            )
        if has_property.all() or not has_property.any():
            raise SettingError(
                f"{'Every' if has_property.any() else 'No'} record of {data.name} has "
                f"{described(self.property.where)}. Change property.where."
            )
        if (self.shadows.count or _SHADOWS) % 2:
            raise SettingError("shadows.count is shared by two worlds. Make it even.")
        if self.poison.count is not None and self.poison.rate is not None:
            raise SettingError("poison.rate and poison.count say the same thing. Give only one.")

    def _size(self, *pools: Pool) -> int:
        """No row without the property repeats, and none with it repeats too often."""
        lacking, having = _fewest(*pools)
        most = min(lacking / (1 - self.property.t0), MAX_REPEATS * having / self.property.t1)
        # The margin lets the pools of later trials be a little smaller.
        return self.settings.rows or int(most * (1 if self.settings.trials == 1 else 0.98))

    def _check_pools(self, owner: Pool, attacker: Pool, size: int) -> None:
        lacking, having = _fewest(owner, attacker)
        shares = [share for attack in self.attacks.values() for share in self.shares_for(attack)]
        needed = max(self.property.t1, *shares) * size
        if self.settings.rows is None:
            too_few = min(lacking, having) == 0 or size < 10
        else:
            too_few = lacking + 1 < (1 - self.property.t0) * size or MAX_REPEATS * having < needed
        if too_few:
            raise SettingError(
                f"A pool of {having:,} rows with the property and {lacking:,} without is too "
                f"small for training sets of {size:,} rows. Lower game.rows, or use more data."
            )
        if round(self.property.t0 * size) == round(self.property.t1 * size):
            raise SettingError(
                f"In {size:,} rows, t0 and t1 are the same number of records. Raise game.rows or "
                "property.t1."
            )
        if (self._rate(size) or 0) > 0.5:
            raise SettingError(f"Over half of the {size:,} rows would be poison. Lower the poison.")

    def _rate(self, size: int) -> float | None:
        for source in (self.poison, self.property):
            if source.count is not None:
                return source.count / size
            if source.rate is not None:
                return None if isinstance(source.rate, str) else source.rate
        return None

    def _check_attacks(self, view: PropertyView, recipe: Recipe) -> None:
        unfit = {}
        for name, attack in self.attacks.items():
            try:
                if why := lacking(attack.needs, recipe.offers):
                    raise UnmetNeedError(f"{why} Try adversary=snap_label_only.")
                attack.check(view)
            except UnmetNeedError as error:
                unfit[name] = str(error)
        if unfit:
            raise refuse_unfit(unfit)


def _fewest(*pools: Pool) -> tuple[int, int]:
    """The fewest rows that any pool has without the property, and with it."""
    return min(len(pool.lacking) for pool in pools), min(len(pool.having) for pool in pools)


@dataclass(frozen=True, eq=False)
class PreparedPropertyAudit:
    game: PropertyAudit
    data: Data
    trials: Sequence[Trial]
    store: CachedStore

    @property
    def inputs(self) -> str:
        view, records = self.trials[0].view, self.data.records
        fingerprint = self.trials[0].recipe.fingerprint(records)
        return digest(self.data.name, records.digest, fingerprint, view.has_property, view.in_sub)

    def play(self) -> PropertyResult:
        game = self.game
        rounds = {
            name: [trial.play(attack, game.shares_for(attack)) for trial in self.trials]
            for name, attack in game.attacks.items()
        }
        return PropertyResult.of(self.data, game.property, self.trials[0], rounds, self.store)
