"""The Lightning module that trains a whole stack, and the trainer around it."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch import Tensor
from torch.nn import functional

from leaklab.errors import TrainingError
from leaklab.hashing import derive_seed
from leaklab.models.batches import Batches
from leaklab.models.parallel import Progress
from leaklab.models.plan import Plan
from leaklab.models.stacks import Stack

OptimizerFactory = Callable[[Iterable[Tensor]], torch.optim.Optimizer]


class StackTraining(pl.LightningModule):
    """
    One Lightning step is one epoch of optimiser steps, since Lightning's hooks around a step
    cost as much as the arithmetic of a small model.
    """

    def __init__(
        self,
        stack: Stack,
        batches: Batches,
        optimizer: OptimizerFactory,
        progress: Progress,
        bfloat16: bool = False,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.stack = stack
        self.batches = batches
        self.make_optimizer = optimizer
        self.progress = progress
        self.in_bfloat16 = bfloat16
        self.steps = 0
        self.losses: list[Tensor] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.make_optimizer(p for p in self.stack.parameters() if p.requires_grad)

    def training_step(self, _: int) -> None:
        (optimizer,) = self.trainer.optimizers
        all_steps = len(self.batches) * (self.trainer.max_epochs or 1)
        total = torch.zeros(len(self.batches.rows), device=self.device)
        for inputs, labels in self.batches.epoch():
            with (
                torch.autocast(self.device.type, torch.bfloat16)
                if self.in_bfloat16
                else nullcontext()
            ):
                logits = self.stack(inputs)
            losses = functional.cross_entropy(logits.float(), labels, reduction="none").sum(1)
            # A sum over models gives each the gradient that it would have alone.
            (losses.sum() / labels.shape[1]).backward()
            optimizer.step()
            for parameter in optimizer.param_groups[0]["params"]:
                parameter.grad = None
            total += losses.detach()
            self.steps += 1
            if self.steps % 16 == 0:
                self.progress(self.steps / all_steps)
        self.losses.append(total / self.batches.rows.shape[1])


def train_stack(training: StackTraining, plans: Sequence[Plan], epochs: int) -> np.ndarray:
    """Run all epochs, and return the mean losses, shaped (models, epochs)."""
    device = training.batches.rows.device
    training.stack.generators = [
        torch.Generator(device).manual_seed(derive_seed(plan.seed, "dropout")) for plan in plans
    ]
    # Under SLURM, Lightning would resume any checkpoint that it found in a shared folder.
    with tempfile.TemporaryDirectory() as private_folder, _quiet_and_fast():
        trainer = pl.Trainer(
            accelerator=device.type,
            devices=1,
            max_epochs=epochs,
            barebones=True,
            default_root_dir=private_folder,
            plugins=[LightningEnvironment()],
        )
        try:
            trainer.fit(training, train_dataloaders=[0])
        except SIGTERMException as error:
            raise TrainingError("Training was stopped by SIGTERM. Run the job again.") from error
        except SystemExit as error:
            raise KeyboardInterrupt from error
    if training.steps != epochs * len(training.batches):
        raise TrainingError(
            f"Training stopped after {training.steps} of {epochs * len(training.batches)} steps. "
            "Run the job again."
        )
    return torch.stack(training.losses, dim=1).cpu().numpy()


@contextmanager
def _quiet_and_fast() -> Iterator[None]:
    """Silence Lightning's advice, flush denormals, and keep cuDNN repeatable and in float32."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    torch.set_flush_denormal(True)
    try:
        with (
            warnings.catch_warnings(),
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        ):
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        torch.set_flush_denormal(False)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
