"""The Lightning module that trains a whole stack, and the trainer around it."""

import logging
import signal
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from leaklab.errors import TrainingError
from leaklab.hashing import derive_seed
from leaklab.models.plan import Plan
from leaklab.models.training import checkpoints
from leaklab.models.training.batches import Batches
from leaklab.models.training.precision import bfloat16_products, repeatable_float32
from leaklab.models.training.stacks import DenseStack, Stack
from leaklab.models.training.workers import Progress

OptimizerFactory = Callable[[Iterable[Tensor]], torch.optim.Optimizer]


class StackTraining(pl.LightningModule):
    """
    The Lightning module that trains one stack.

    One Lightning step is one epoch of optimiser steps, since Lightning's hooks around a step cost
    as much as the arithmetic of a small model.
    """

    def __init__(
        self,
        stack: Stack,
        batches: Batches,
        optimizer: OptimizerFactory,
        progress: Progress,
        bfloat16: bool = False,
        micro_batches: int = 1,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.stack = stack
        self.batches = batches
        self.make_optimizer = optimizer
        self.progress = progress
        self.in_bfloat16 = bfloat16
        self.micro_batches = micro_batches
        self.steps = self.all_steps = 0
        self.checkpoint = checkpoints.current.get()
        self.saved = self.checkpoint.load() if self.checkpoint else None
        self.losses: list[Tensor] = []
        self.on_sigterm = signal.getsignal(signal.SIGTERM)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.make_optimizer(p for p in self.stack.parameters() if p.requires_grad)

    def epoch(self) -> Iterator[tuple[Any, Tensor]]:
        """One epoch's batches."""
        return self.batches.epoch()

    def losses_of(self, inputs: Any, labels: Tensor) -> Tensor:
        """Each model's loss on each row of a batch, shaped (models, batch)."""
        convolves = not isinstance(self.stack, DenseStack)
        lowered = bfloat16_products(labels.device.type, convolves) if self.in_bfloat16 else None
        with lowered or nullcontext():
            outputs = self.stack(inputs)
        return self.batches.task.loss(outputs.float(), labels)

    def step_on_batch(self, inputs: Any, labels: Tensor) -> Tensor:
        """One optimiser step. Returns each model's summed loss."""
        count = self.micro_batches
        micro_batches: Iterable[tuple[Any, Tensor]] = [(inputs, labels)]
        if count > 1:
            micro_batches = zip(inputs.chunk(count, 1), labels.chunk(count, 1), strict=True)
        total: Any = 0
        for micro_batch in micro_batches:
            losses = self.losses_of(*micro_batch).sum(1)
            # A sum over models gives each the gradient that it would have alone.
            (losses.sum() / labels.shape[1]).backward()
            total = total + losses.detach()
        self.optimizer.step()
        for parameter in self.optimizer.param_groups[0]["params"]:
            parameter.grad = None
        return total

    def on_train_start(self) -> None:
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and self.on_sigterm not in (signal.SIG_DFL, None):
            # Lightning would stop at a SIGTERM that the program handles itself, as submitit does.
            signal.signal(signal.SIGTERM, self.on_sigterm)
        (self.optimizer,) = self.trainer.optimizers
        if self.saved:
            self._restore(*self.saved)

    def training_step(self, _: int) -> None:
        total = torch.zeros(len(self.batches.rows), device=self.device)
        for inputs, labels in self.epoch():
            total += self.step_on_batch(inputs, labels)
            self.steps += 1
            if self.steps % 16 == 0:
                self.progress(self.steps / self.all_steps)
        self.losses.append(total / self.batches.rows.shape[1])
        if self.checkpoint and self.checkpoint.is_due() and self.steps < self.all_steps:
            self.checkpoint.save(*self._snapshot())

    def generators(self) -> list[torch.Generator]:
        """All the generators that training draws from, for a checkpoint."""
        return [*self.stack.generators, *checkpoints.global_generators(self.device)]

    def _snapshot(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors = {f"stack/{name}": value for name, value in self.stack.state_dict().items()}
        tensors |= checkpoints.optimizer_tensors(self.optimizer)
        tensors |= checkpoints.generator_tensors(self.generators())
        tensors["losses"] = torch.stack(self.losses)
        orders = [order.bit_generator.state for order in self.batches.orders]
        return tensors, {"steps": self.steps, "orders": orders}

    def _restore(self, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
        weights = self.stack.state_dict()
        self.stack.load_state_dict({name: tensors[f"stack/{name}"] for name in weights})
        checkpoints.restore_optimizer(self.optimizer, tensors)
        checkpoints.restore_generators(self.generators(), tensors)
        for order, state in zip(self.batches.orders, facts["orders"], strict=True):
            order.bit_generator.state = state
        self.steps, self.losses = facts["steps"], list(tensors["losses"].to(self.device))


def train_stack(training: StackTraining, plans: Sequence[Plan], epochs: int) -> np.ndarray:
    """Run all epochs, and return the mean losses, shaped (models, epochs)."""
    device = training.batches.rows.device
    training.stack.generators = [
        torch.Generator(device).manual_seed(derive_seed(plan.seed, "dropout")) for plan in plans
    ]
    training.all_steps = epochs * len(training.batches)
    done = len(training.saved[0]["losses"]) if training.saved else 0
    run_trainer(
        training, [0], pl, accelerator=device.type, max_epochs=epochs - done, barebones=True
    )
    if training.steps != training.all_steps:
        raise TrainingError(
            f"Training stopped after {training.steps} of {training.all_steps} steps. "
            "Run the job again."
        )
    return torch.stack(training.losses, dim=1).cpu().numpy()


def run_trainer(module: Any, loader: Any, lightning: Any, **options: Any) -> None:
    """Fit a LightningModule on one device. `lightning` is the package that it derives from."""
    environment = import_module(f"{lightning.__name__}.plugins.environments").LightningEnvironment
    # Under SLURM, Lightning would resume any checkpoint that it found in a shared folder.
    with tempfile.TemporaryDirectory() as private_folder, _quiet_and_fast():
        trainer = lightning.Trainer(
            devices=1, default_root_dir=private_folder, plugins=[environment()], **options
        )
        try:
            trainer.fit(module, train_dataloaders=loader)
        except SystemExit as error:
            if isinstance(error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from error
            if trainer.received_sigterm:
                raise TrainingError(
                    "Training was stopped by SIGTERM. Run the job again."
                ) from error
            raise


@contextmanager
def _quiet_and_fast() -> Iterator[None]:
    """Silence Lightning's advice, flush denormals, and keep cuDNN repeatable and in float32."""
    names = ("pytorch_lightning", "lightning_fabric", "lightning.pytorch", "lightning.fabric")
    loggers = [logging.getLogger(name) for name in names]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    torch.set_flush_denormal(True)
    try:
        with (
            warnings.catch_warnings(),
            repeatable_float32(),
        ):
            warnings.filterwarnings("ignore", module="|".join(names))
            yield
    finally:
        torch.set_flush_denormal(False)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
