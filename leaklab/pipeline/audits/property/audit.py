"""Setting up the property game. Only this package knows each target's world."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import Field, PositiveInt

from leaklab.access import Access
from leaklab.attacks.membership.calibration import ShadowSettings
from leaklab.attacks.property.attack import PropertyAttack
from leaklab.attacks.property.view import MAX_REPEATS, PoisonSettings, PropertyView
from leaklab.data.conditions import described, matching
from leaklab.data.dataset import Data
from leaklab.data.splits.worlds import Pool, Property, Share, divide
from leaklab.defenses.defense import defend
from leaklab.defenses.output import OutputFilter
from leaklab.defenses.query_budget import QueryBudget
from leaklab.errors import SettingError
from leaklab.hashing import derive_seed, digest
from leaklab.models.recipe import Recipe, guarantee_of
from leaklab.models.store.cached_store import CachedStore
from leaklab.pipeline.audits.base import Audit, AuditSetup, PreparedAudit, plan_attacks
from leaklab.pipeline.audits.property.result import (
    AttackMetrics,
    PropertyResult,
    PropertySummary,
    utility_of,
)
from leaklab.pipeline.audits.property.trial import Trial
from leaklab.pipeline.audits.result import DataSummary, ModelsSummary
from leaklab.settings import Settings

_SHADOWS = 8


class GameSettings(Settings):
    """
    The size of the property game.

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


class PropertyAudit(Audit):
    """Asks how common a property is in a target's training data, which the attacker may poison."""

    name = "property"
    attack_type = PropertyAttack

    shadows: ShadowSettings = ShadowSettings()
    property: Property = Field(
        description="a property. Add property=adult/female_sales, or property.where, property.t0 "
        "and property.t1."
    )
    poison: PoisonSettings = PoisonSettings()
    game: GameSettings = GameSettings()

    def prepare(self, setup: AuditSetup) -> "PreparedPropertyAudit":
        if not isinstance(setup.target, Recipe):
            raise SettingError("The property game trains its own targets. Use target=snap_2nn.")
        recipe = defend(setup.target, setup.defenses)
        output_filter = OutputFilter.of(setup.defenses)
        shown = output_filter.around_store(setup.store)
        data = setup.dataset.load(setup.data_dir).for_own_training(recipe.task)
        records, wanted = data.records, self.property
        if records.people is not None:
            raise SettingError(
                "dataset.person has no use in a property audit. Unset it, and list its column in "
                "dataset.drop."
            )
        has_property = matching(records.columns, wanted.where, "property.where")
        in_sub = matching(records.columns, wanted.sub, "property.sub") if wanted.sub else None
        self._check(data, has_property)
        recipe.check(records)
        budgets = [one.queries for one in setup.defenses if isinstance(one, QueryBudget)]
        trials: list[Trial] = []
        for number in range(self.game.trials):
            seed = derive_seed(setup.seed, "trial", number)
            owners_rows, attackers_rows, fresh = divide(records, seed)
            owner, pool = Pool.of(owners_rows, has_property), Pool.of(attackers_rows, has_property)
            # One size for all trials, so that they are repeats of one game.
            size = trials[0].view.size if trials else self._size(owner, pool)
            self._check_pools(owner, pool, size, setup.attacks.values())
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
                recipe=recipe if self.shadows.defended else setup.target,
                store=shown if self.shadows.defended else setup.store,
                unfiltered_store=setup.store,
                seed=derive_seed(seed, "attacker"),
            )
            plan_attacks(
                setup.attacks, partial(_check_attack, view, output_filter.leaves(recipe.offers))
            )
            trials.append(Trial(view, owner, recipe, setup.store, shown, self.game.targets, seed))
        return PreparedPropertyAudit(self, setup.attacks, data, trials, setup.store)

    def shares_for(self, attack: PropertyAttack) -> list[float]:
        """The true share of each world that this attack is judged on."""
        t0, t1 = self.property.t0, self.property.t1
        if not attack.guesses_world:
            return [t1 if self.game.share is None else self.game.share]
        return [t0, t0 if self.game.control else t1]

    def _check(self, data: Data, has_property: np.ndarray) -> None:
        if (classes := len(data.records.class_names)) != 2:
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
        return self.game.rows or int(most * (1 if self.game.trials == 1 else 0.98))

    def _check_pools(
        self, owner: Pool, attacker: Pool, size: int, attacks: Iterable[PropertyAttack]
    ) -> None:
        lacking, having = _fewest(owner, attacker)
        shares = [share for attack in attacks for share in self.shares_for(attack)]
        needed = max(self.property.t1, *shares) * size
        if self.game.rows is None:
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


def _check_attack(view: PropertyView, offers: Access, attack: PropertyAttack) -> None:
    attack.check_access(offers)
    attack.check(view)


def _fewest(*pools: Pool) -> tuple[int, int]:
    """The fewest rows that any pool has without the property, and with it."""
    return min(len(pool.lacking) for pool in pools), min(len(pool.having) for pool in pools)


@dataclass(frozen=True, eq=False)
class PreparedPropertyAudit(PreparedAudit):
    """A property audit whose trials are drawn."""

    audit: PropertyAudit
    attacks: Mapping[str, PropertyAttack]
    data: Data
    trials: Sequence[Trial]
    store: CachedStore

    def fingerprint(self) -> str:
        view, records = self.trials[0].view, self.data.records
        recipe = self.trials[0].recipe.fingerprint(records)
        return digest(self.data.name, records.digest, recipe, view.has_property, view.in_sub)

    def run(self) -> PropertyResult:
        store, first, wanted = self.store, self.trials[0], self.audit.property
        rounds = {
            name: [trial.play(attack, self.audit.shares_for(attack)) for trial in self.trials]
            for name, attack in self.attacks.items()
        }
        targets = store.trainings([one.targets for played in rounds.values() for one in played])
        others = {key: store.cache.training(key) for key in sorted(store.used - targets.keys())}
        return PropertyResult(
            data=DataSummary.of(self.data),
            property=PropertySummary(
                where=described(wanted.where),
                t0=wanted.t0,
                t1=wanted.t1,
                source=wanted.source,
                share_in_data=float(first.view.has_property.mean()),
                training_rows=first.view.size,
                trials=len(self.trials),
                targets_per_world=first.targets,
            ),
            target=ModelsSummary.of(
                targets,
                store,
                utility=utility_of(next(iter(rounds.values()))),
                dp=guarantee_of(first.recipe, self.data.records, first.view.size),
            ),
            shadows=ModelsSummary.of({key: one for key, one in others.items() if one}, store),
            attacks={name: AttackMetrics.of(played) for name, played in rounds.items()},
            device=first.recipe.device_type,
            rounds=rounds,
            is_control=self.audit.game.control,
        )
