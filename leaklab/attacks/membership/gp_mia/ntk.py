"""How a record's gradient relates to those of a reference set, under the neural tangent kernel."""

import torch
from torch import Tensor

from leaklab.attacks.membership.gp_mia.gradients import Factors

NAMES = ("leverage", "h_norm", "h_max", "similarity_max", "similarity_mean")
_RIDGE = 0.01
_TINY = 1e-300


def kernel(first: Factors, second: Factors) -> Tensor:
    """The inner products of two sets of gradients, shaped (first, second)."""
    pairs = zip(first, second, strict=True)
    return torch.stack([(a @ c.T) * (b @ d.T) for (a, b), (c, d) in pairs]).sum(0)


class Reference:
    """
    The gradients of a reference set, with their kernel matrix K factorised.

    A record that is in the set gives itself away, so the set must hold no scored record.
    """

    def __init__(self, chunks: list[Factors], ridge: Tensor | None = None) -> None:
        self.factors = [
            (torch.cat([left for left, _ in layer]), torch.cat([right for _, right in layer]))
            for layer in zip(*chunks, strict=True)
        ]
        gram = kernel(self.factors, self.factors)
        self.lengths = gram.diag()
        self.ridge = _RIDGE * self.lengths.mean() + _TINY if ridge is None else ridge
        self.cholesky = torch.linalg.cholesky(gram + torch.diag(self.ridge.expand(len(gram))))

    def features(self, factors: Factors) -> Tensor:
        """
        The five features in `NAMES`, for each record's gradient g.

        With k its kernel values against the set, and h = (K + λI)⁻¹k, they are the leverage (g·g −
        k·h) / λ, then ‖h‖ and max |h|, then the largest and the mean cosine with the set.
        """
        across = kernel(factors, self.factors)
        squared_norms = torch.stack(
            [a.square().sum(1) * b.square().sum(1) for a, b in factors]
        ).sum(0)
        h = torch.cholesky_solve(across.T, self.cholesky).T
        leverage = ((squared_norms - (across * h).sum(1)) / self.ridge).clamp(min=0)
        similarity = across / (squared_norms[:, None] * self.lengths + _TINY).sqrt()
        columns = leverage, h.norm(dim=1), h.abs().amax(1), similarity.amax(1), similarity.mean(1)
        return torch.stack(columns, 1)
