"""Dropout on the input and on the hidden layers (Salem et al., 2019)."""

from leaklab.defenses.defense import Defense, Stage, UnsupportedError
from leaklab.models.architectures.networks import Network, Rate
from leaklab.models.recipe import Recipe


class Dropout(Defense):
    """
    Dropout on the inputs and on the hidden layers, during training.

    `rate` applies wherever `input_rate` or `hidden_rate` is not given. Queries use none.
    """

    stage = Stage.ARCHITECTURE

    rate: Rate = 0.5
    input_rate: Rate | None = None
    hidden_rate: Rate | None = None

    def apply(self, recipe: Recipe) -> Recipe:
        if not isinstance(recipe, Network):
            raise UnsupportedError(
                "defense=dropout needs a packaged network. Use target=mlp or target=cnn, or "
                "another defense."
            )
        rates = {"input_dropout": self.input_rate, "hidden_dropout": self.hidden_rate}
        return recipe.model_copy(
            update={k: self.rate if v is None else v for k, v in rates.items()}
        )
