"""Linear equations on membership, and the likeliest members under them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from scipy import optimize, sparse, special

from leaklab.data.people import People

_ITERATIONS = 200
_MANY_EQUATIONS = 500_000
_LEAST_VARIANCE = 1e-4
"""Of an equation of unit length. It keeps the solution finite where the equations are exact."""


@dataclass(frozen=True, eq=False)
class LeafSums:
    """
    One statistic of one tree, with m the 0/1 membership:

        Σ mᵢ·terms[i] = totals[l], over the candidates i with leaf[i] = l

    Attributes:
        totals: NaN where a leaf gives no equation.
        noise: Where the tree saw only a sample, the variance of a row's part in it, by leaf.
        slack: The relative error of the terms, where they rest on an estimate.
        magnitude: Of the numbers from which float32 arithmetic made the terms.
    """

    kind: Literal["counts", "weights", "values"]
    leaf: np.ndarray
    terms: np.ndarray
    totals: np.ndarray
    noise: np.ndarray | float = 0.0
    slack: float = 0.0
    magnitude: float = 1.0

    @classmethod
    def of_counts(cls, leaf: np.ndarray, counts: np.ndarray) -> Self:
        """The number of rows in each leaf."""
        return cls("counts", leaf, np.broadcast_to(1.0, leaf.shape), counts.astype(np.float64))

    def of_a_sample(self, share: float) -> Self:
        """The same, where each member was in the tree's sample with this chance."""
        noise = (self.noise + 1 - share) / share
        return self if share >= 1 else replace(self, totals=self.totals / share, noise=noise)

    def sum_by_leaf(self, values: np.ndarray) -> np.ndarray:
        """Of one value per candidate."""
        return np.bincount(self.leaf, values, len(self.totals))

    def variances(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """By leaf, the squared length of the equation, and the variance of its error."""
        squares = self.sum_by_leaf(self.terms**2)
        rounding = 1e-6 * self.magnitude * np.sqrt(np.bincount(self.leaf, None, len(self.totals)))
        variance = (self.noise * share + _LEAST_VARIANCE) * squares + rounding**2
        if self.slack:
            variance += (self.slack * share * self.sum_by_leaf(np.abs(self.terms))) ** 2
        return squares, variance

    def errors(self, membership: np.ndarray, share: float, is_known: bool) -> np.ndarray:
        """Each equation's error in deviations. Unless the membership `is_known`, it is a guess."""
        squares, variance = self.variances(share)
        variance = variance if is_known else variance + share * (1 - share) * squares
        errors = self.totals - self.sum_by_leaf(membership * self.terms)
        used = (variance > 0) & ~np.isnan(errors)
        return errors[used] / np.sqrt(variance[used])


@dataclass(frozen=True, eq=False)
class TreeEquations:
    """
    What the trees of one estimator tell.

    Attributes:
        kept: The share of the members that all of its trees learned from. Others were set aside
            for early stopping, or for another fold.
        unread: The statistics that are in its leaves, but give no equations.
    """

    sums: Sequence[LeafSums]
    kept: float = 1.0
    unread: Sequence[str] = field(default_factory=list)
    has_unread_trees: bool = False

    def on_all_members(self) -> "TreeEquations":
        """The same, with the rows that were set aside taken as noise."""
        return replace(self, sums=[one.of_a_sample(self.kept) for one in self.sums], kept=1.0)

    def misfit(self, membership: np.ndarray, share: float, kind: str, is_known: bool) -> float:
        """The root mean square of `LeafSums.errors`, over the equations of one kind."""
        sums = [one.of_a_sample(self.kept) for one in self.sums if one.kind == kind]
        errors = np.concatenate([[], *(one.errors(membership, share, is_known) for one in sums)])
        return float(np.sqrt((errors**2).sum() / max(1, len(errors))))


def solve(equations: TreeEquations, people: People, share: float) -> np.ndarray:
    """
    Each person's evidence of being a member, where `share` of them are.

    Of all chances p with A·p = b, up to each equation's variance R, it takes those nearest to the
    share in relative entropy. They are p = σ(logit(share) + Aᵀα), where α minimises

        Σ softplus(logit(share) + Aᵀα) − b·α + ½·αᵀRα

    Unlike least squares, this keeps every p between 0 and 1. Each entry of Aᵀα is then weighted by
    how much the equations say of that person, as a large shift can also come from many others.
    """
    if people.are_declared:
        equations = equations.on_all_members()  # The rows that were set aside divide people.
    transposed, totals, variance = _system(equations.sums, share)
    if people.are_declared:
        transposed = people.matrix @ transposed
    prior = special.logit(np.clip(share * equations.kept, 1e-3, 1 - 1e-3))

    def objective(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
        odds = prior + transposed @ multipliers
        penalty = variance * multipliers
        value = np.logaddexp(0, odds).sum() + (penalty / 2 - totals) @ multipliers
        return value, transposed.T @ special.expit(odds) - totals + penalty

    # Each remembered step takes two numbers per equation. Many equations need few steps.
    steps = 10 if len(totals) < _MANY_EQUATIONS else 3
    options = {"maxiter": _ITERATIONS, "maxcor": steps, "ftol": 1e-9, "gtol": 1e-3}
    start = np.zeros(len(totals))
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    shift = transposed @ found.x
    chances = special.expit(prior + shift)
    transposed.data **= 2
    information = transposed @ (1 / (transposed.T @ (chances * (1 - chances)) + variance))
    return shift * np.sqrt(information)


def _system(sums: Sequence[LeafSums], share: float) -> tuple[sparse.csr_array, ...]:
    """Aᵀ, b and R, with each equation of about unit length. Each row has one entry per sum."""
    count = len(sums[0].leaf)
    entries, columns = np.empty((count, len(sums))), np.empty((count, len(sums)), np.int32)
    totals, variances, first = [], [], 0
    for place, one in enumerate(sums):
        squares, variance = one.variances(share)
        is_used = (squares > 0) & ~np.isnan(one.totals)
        scale = np.where(is_used, 1 / np.sqrt(np.where(is_used, squares + variance, 1)), 0)
        entries[:, place] = one.terms * scale[one.leaf]
        columns[:, place] = first + np.maximum(np.cumsum(is_used) - 1, 0)[one.leaf]
        is_used[is_used.argmax()] = True  # Every row needs a column, even for a zero.
        totals.append(np.nan_to_num(one.totals * scale)[is_used])
        variances.append(np.maximum(variance * scale**2, _LEAST_VARIANCE)[is_used])
        first += int(is_used.sum())
    starts = np.arange(count + 1, dtype=np.int32) * np.int32(len(sums))
    transposed = sparse.csr_array((entries.ravel(), columns.ravel(), starts), (count, first))
    return transposed, np.concatenate(totals), np.concatenate(variances)
