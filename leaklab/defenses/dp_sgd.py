"""Differentially private training (Abadi et al., 2016), through Opacus."""

import warnings
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, SerializeAsAny

from leaklab.data.records import Records
from leaklab.defenses.defense import Defense, Stage, UnsupportedError
from leaklab.defenses.wrapped import Wrapped
from leaklab.errors import SettingError
from leaklab.models.plan import Plan
from leaklab.models.recipe import Guarantee, Model, Recipe
from leaklab.models.torch_recipe import TorchRecipe
from leaklab.models.training.batches import batch_count
from leaklab.models.training.workers import Progress


class DpSgd(Defense):
    """
    DP-SGD (Abadi et al., 2016), with as little noise as keeps within `epsilon` and `delta`.

    Each row's gradient is clipped to norm `clip`, in batches drawn by Poisson sampling.
    """

    stage = Stage.GRADIENTS

    epsilon: float = Field(8.0, ge=0.01, le=100)
    delta: float = Field(1e-5, ge=1e-12, lt=1)
    clip: PositiveFloat = 1.0

    def apply(self, recipe: Recipe) -> Recipe:
        if not isinstance(recipe, TorchRecipe):
            raise UnsupportedError(
                "defense=dp_sgd needs a network that leaklab trains. Use target=mlp (with "
                "'target.hidden=[]' for a logistic regression), or another defense."
            )
        return Private(inner=recipe, budget=self)


class Private(Wrapped):
    """A network's recipe, trained by DP-SGD."""

    inner: SerializeAsAny[TorchRecipe]
    budget: DpSgd

    def check(self, records: Records) -> None:
        self.inner.check(records)
        if records.is_sparse:
            raise SettingError("defense=dp_sgd needs dense inputs. Use another defense.")
        from opacus.validators import ModuleValidator
        from opacus.validators.errors import ShouldReplaceModuleError

        problems = ModuleValidator.validate(self.inner.start(records, 0).train())
        if any(isinstance(error, ShouldReplaceModuleError) for error in problems):
            raise SettingError(
                "defense=dp_sgd cannot bound batch normalisation. Use group normalisation: for "
                "resnet18, target.norm=group."
            )

    def fingerprint(self, records: Records) -> dict[str, Any]:
        return super().fingerprint(records) | {"opacus": version("opacus")}

    def guarantee(self, records: Records, rows: int) -> Guarantee:
        """The ε that training on so many rows spends, and the noise that it takes."""
        batches = batch_count(rows, self.inner.batch_size)
        steps = batches * self.inner.epochs
        noise, spent = _account(self.budget.epsilon, self.budget.delta, 1 / batches, steps)
        uncovered = ["the encoding of the columns", "a person's second row"]
        if records.continuous is not None and records.continuous.any():
            uncovered.insert(0, "the means and deviations fitted for preprocessing")
        return Guarantee(spent, self.budget.delta, noise, steps, tuple(uncovered))

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        """One stack per model, since Opacus trains one at a time."""
        # The search for the noise runs once, here, and the workers inherit it.
        self.guarantee(records, len(plans[0].rows))
        return [[position] for position in range(len(plans))]

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> Sequence[Model]:
        from leaklab.models.training.dp_sgd import PrivateTraining

        (plan,) = plans
        noise = self.guarantee(records, len(plan.rows)).noise_multiplier
        training = partial(PrivateTraining, noise=noise, clip=self.budget.clip, seed=plan.seed)
        alone = self.inner.model_copy(update={"precision": "float32"})
        return alone.fit_alone(records, plan, progress, training)


@cache
def _account(epsilon: float, delta: float, rate: float, steps: int) -> tuple[float, float]:
    """The least noise that keeps within `epsilon`, and the ε that those steps then spend."""
    from opacus.accountants import PRVAccountant
    from opacus.accountants.utils import get_noise_multiplier

    try:
        # The search tries noises so small that its logarithms overflow, and Opacus says so.
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.filterwarnings("ignore", "Optimal order is the")
            noise = get_noise_multiplier(
                target_epsilon=epsilon,
                target_delta=delta,
                sample_rate=rate,
                steps=steps,
                accountant="prv",
                epsilon_tolerance=epsilon / 100,
            )
            accountant = PRVAccountant()
            accountant.history = [(noise, rate, steps)]
            return noise, float(accountant.get_epsilon(delta))
    except (ValueError, RuntimeError) as error:
        raise SettingError(
            f"No noise gives ε={epsilon} at δ={delta} over {steps:,} steps ({error}). Raise "
            "defense.dp_sgd.epsilon, or lower target.epochs."
        ) from error
