"""A variational Gaussian-process classifier: RBF plus white noise, and a Bernoulli likelihood."""

import warnings
from dataclasses import dataclass

import gpytorch
import numpy as np
import torch
from gpytorch import kernels, variational
from gpytorch.distributions import MultivariateNormal
from gpytorch.utils.warnings import NumericalWarning
from scipy import special
from torch import Tensor

_BATCH = 1024
_FAR = 10


class _Process(gpytorch.models.ApproximateGP):
    def __init__(self, inducing: Tensor) -> None:
        # With no random start, the fit depends on the caller's generator alone.
        posterior = variational.CholeskyVariationalDistribution(len(inducing), mean_init_std=0)
        super().__init__(variational.VariationalStrategy(self, inducing, posterior, True))
        self.mean = gpytorch.means.ConstantMean()
        self.kernel = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=inducing.shape[1]))
        self.kernel.outputscale = 1.0
        self.kernel.base_kernel.lengthscale = inducing.shape[1] ** 0.5
        self.log_noise = torch.nn.Parameter(torch.tensor(0.01).log())

    def forward(self, features: Tensor) -> MultivariateNormal:
        return MultivariateNormal(self.mean(features), self.kernel(features))

    def latent(self, features: Tensor) -> torch.distributions.Normal:
        """White noise adds to each example's own variance, and links no two examples."""
        smooth = self(features)
        return torch.distributions.Normal(
            smooth.mean, (smooth.variance + self.log_noise.exp()).sqrt()
        )


def probit_probability(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The probability of class 1, given a Gaussian latent value with this mean and variance."""
    return special.ndtr(mean / np.sqrt(1 + variance))


@dataclass(frozen=True, eq=False)
class GpClassifier:
    """
    A fitted classifier, with the standardisation of its features.

    Each step sees at most 1,024 examples through the inducing points, so cost is linear.
    """

    process: _Process
    centre: np.ndarray
    scale: np.ndarray

    @staticmethod
    def fit(
        features: np.ndarray,
        is_member: np.ndarray,
        inducing: int,
        steps: int,
        rng: np.random.Generator,
    ) -> "GpClassifier":
        """Maximise the evidence lower bound by so many `steps` of Adam."""
        centre, spread = features.mean(axis=0), features.std(axis=0)
        scale = np.where(spread > 1e-9 * np.abs(centre), spread, np.inf)
        inputs = _standard(features, centre, scale)
        labels = torch.from_numpy(is_member.astype(float))
        start = inputs[rng.permutation(len(inputs))[:inducing]]
        # Equal inducing points would make their covariance singular.
        process = _Process(start + torch.from_numpy(rng.normal(0, 0.05, start.shape))).double()
        likelihood = gpytorch.likelihoods.BernoulliLikelihood().double()
        optimizer = torch.optim.Adam(process.parameters(), 0.05, fused=True)
        with warnings.catch_warnings(action="ignore", category=NumericalWarning):
            for _ in range(steps):
                rows = torch.from_numpy(rng.choice(len(inputs), min(_BATCH, len(inputs)), False))
                fit = likelihood.expected_log_prob(labels[rows], process.latent(inputs[rows]))
                elbo = fit.mean() - process.variational_strategy.kl_divergence() / len(inputs)
                optimizer.zero_grad()
                (-elbo).backward()
                optimizer.step()
        return GpClassifier(process.eval(), centre, scale)

    @torch.no_grad()
    def predict(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probability of membership, and the latent variance."""
        inputs = _standard(features, self.centre, self.scale)
        with warnings.catch_warnings(action="ignore", category=NumericalWarning):
            parts = [self.process.latent(chunk) for chunk in inputs.split(_BATCH)]
        mean = torch.cat([part.mean for part in parts]).numpy()
        variance = torch.cat([part.variance for part in parts]).numpy()
        return probit_probability(mean, variance), variance


def _standard(features: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Tensor:
    return torch.from_numpy(np.clip((features - centre) / scale, -_FAR, _FAR))
