"""A penalty on the squared weights."""

from pydantic import PositiveFloat

from leaklab.defenses.defense import Defense, Stage, UnsupportedError
from leaklab.models.architectures.scikit_learn import Logistic
from leaklab.models.recipe import Recipe
from leaklab.models.torch_recipe import TorchRecipe


class L2(Defense):
    """An L2 penalty: it minimises the mean loss + `strength`·Σw², in place of the recipe's own."""

    stage = Stage.OPTIMISER

    strength: PositiveFloat = 0.005

    def apply(self, recipe: Recipe) -> Recipe:
        if isinstance(recipe, TorchRecipe):
            return recipe.model_copy(update={"weight_decay": 2 * self.strength})
        if isinstance(recipe, Logistic):
            return recipe.model_copy(update={"penalty": self.strength})
        raise UnsupportedError(
            "defense=l2 needs a model with weights. Use target=mlp, cnn or logistic; for a "
            "forest, raise target.min_samples_leaf."
        )
