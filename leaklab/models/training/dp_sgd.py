"""Training one model with Opacus' clipping and noise."""

import warnings
from collections.abc import Iterator
from typing import Any

import torch
from opacus import GradSampleModule
from opacus.accountants import PRVAccountant
from opacus.grad_sample import GradSampleModuleFastGradientClipping
from opacus.optimizers import DPOptimizer, DPOptimizerFastGradientClipping
from opacus.utils.fast_gradient_clipping_utils import DPTensorFastGradientClipping
from torch import Tensor, nn

from leaklab.errors import TrainingError
from leaklab.hashing import derive_seed
from leaklab.models.training.stacks import DenseStack
from leaklab.models.training.trainer import StackTraining


class PrivateTraining(StackTraining):
    """
    Trains one network by DP-SGD.

    Fully connected networks use ghost clipping, which never forms a row's own gradient.
    """

    def __init__(self, *arguments: Any, noise: float, clip: float, seed: int) -> None:
        super().__init__(*arguments)
        self.noise, self.clip, self.seed = noise, clip, seed
        self.accountant = PRVAccountant()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        (module,) = self.stack.members
        # Opacus computes wrong gradients for convolutions whose channels are stored last.
        module.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        self.ghost = DenseStack.accepts(module)
        hooks: nn.Module
        if self.ghost:
            hooks = GradSampleModuleFastGradientClipping(module, max_grad_norm=self.clip)
        else:
            hooks = GradSampleModule(module)
        self.hooks: Any = (hooks,)
        rate = 1 / len(self.batches)
        self.private = (DPOptimizerFastGradientClipping if self.ghost else DPOptimizer)(
            super().configure_optimizers(),
            noise_multiplier=self.noise,
            max_grad_norm=self.clip,
            expected_batch_size=max(1, round(rate * self.batches.rows.shape[1])),
            generator=torch.Generator(self.device).manual_seed(derive_seed(self.seed, "noise")),
        )
        self.private.attach_step_hook(self.accountant.get_optimizer_hook_fn(rate))
        return self.private

    def epoch(self) -> Iterator[tuple[Any, Tensor]]:
        return self.batches.poisson_epoch()

    def step_on_batch(self, inputs: Any, labels: Tensor) -> Tensor:
        losses = torch.zeros(1, 0, device=self.device)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Full backward hook is firing")
            if labels.shape[1] == 0:
                # An empty batch is still a step, of noise alone.
                for parameter in self.private.params:
                    parameter.grad = torch.zeros_like(parameter)
                    parameter.grad_sample = parameter.new_zeros(0, *parameter.shape)
            elif self.ghost:
                losses = self.losses_of(inputs, labels)
                DPTensorFastGradientClipping(self.hooks[0], self.private, losses[0]).backward()
            else:
                losses = self.losses_of(inputs, labels)
                losses.mean().backward()
        self.private.step()
        self.private.zero_grad(set_to_none=True)
        return losses.detach().sum(1)

    def generators(self) -> list[torch.Generator]:
        return [*super().generators(), self.private.generator]

    def on_train_end(self) -> None:
        self.hooks[0].to_standard_module()
        earlier = self.saved[1]["steps"] if self.saved else 0
        if earlier + sum(steps for _, _, steps in self.accountant.history) != self.steps:
            raise TrainingError("The privacy accountant missed some steps, so ε would be wrong.")
