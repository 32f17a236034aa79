"""Property inference from labels, with many shadows (Mahloujifar, Ghosh and Chase, 2022)."""

import warnings

import numpy as np
from pydantic import Field
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from leaklab.access import Access
from leaklab.attacks.property.attack import Campaign, Guesser, PropertyAttack
from leaklab.attacks.property.planner import choose_poison
from leaklab.attacks.property.view import NO_POISON, PropertyView

_CANDIDATES = 10_000


class Mahloujifar(PropertyAttack):
    """
    Property inference from labels, with many shadows (Mahloujifar, Ghosh and Chase, 2022).

        world = 1 if w·(the target's labels on the queries) + b > 0

    w and b are a logistic regression from the labels of poisoned shadows to their world. The
    queries are the poison rows, then the fresh records on which an unpoisoned `ensemble` agrees
    least. Shadows are as large as the target, and the penalty is cross-validated on them.
    """

    needs = Access.LABELS

    ensemble: int = Field(100, ge=2, le=2000, multiple_of=2)
    shadows: int = Field(500, ge=4, le=10_000, multiple_of=2)

    def campaign(self, view: PropertyView) -> Campaign:
        group = view.subgroup()
        poison = choose_poison(view, group)
        if sum(view.shares) >= 1:
            group = view.group_of("the records without the property", ~view.has_property)
            poison = group.poison(len(poison.rows))
        candidates = view.fresh[~np.isin(view.fresh, poison.rows)][:_CANDIDATES]
        ensemble = view.both_worlds(NO_POISON, candidates, self.ensemble // 2)
        view.store.run(ensemble)
        votes = np.concatenate([view.store.signals(request).predictions for request in ensemble])
        unsure = candidates[np.argsort(np.abs(1 - 2 * votes.mean(axis=0)), kind="stable")]
        count = view.allowed(self.queries)
        queries = np.concatenate([np.unique(poison.rows)[: count // 2], unsure])[:count]
        return Campaign(
            group, poison, queries, view.both_worlds(poison, queries, self.shadows // 2)
        )

    def guesser(self, view: PropertyView, campaign: Campaign) -> Guesser:
        labels = np.concatenate([view.store.signals(r).predictions for r in campaign.shadows])
        search = GridSearchCV(
            LogisticRegression(max_iter=300),
            {"C": [0.003, 0.03, 0.3, 3.0]},
            scoring="neg_log_loss",
            cv=min(5, self.shadows // 2),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            search.fit(labels, np.repeat([0, 1], self.shadows // 2))
        return Guesser(
            lambda answers: int(search.predict(answers.predictions[None])[0]),
            {"c": search.best_params_["C"]},
        )
