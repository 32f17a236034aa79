"""Answer only so many queries per client, as SNAP's authors propose."""

from pydantic import PositiveInt

from leaklab.defenses.defense import Defense, Stage
from leaklab.models.recipe import Recipe


class QueryBudget(Defense):
    """A limit on each client's queries. The property audit enforces it."""

    stage = Stage.OUTPUT

    queries: PositiveInt = 100

    def apply(self, recipe: Recipe) -> Recipe:
        return recipe
