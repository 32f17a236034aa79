"""Fine-tuning a transformers model with AdamW, through Lightning."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
import pytorch_lightning as pl
import torch
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from torch import Tensor

from leaklab.errors import TrainingError
from leaklab.hashing import stream
from leaklab.models.training import checkpoints
from leaklab.models.training.trainer import run_trainer
from leaklab.models.training.workers import Progress
from leaklab.settings import Settings, listed

Loss = Callable[[Any, Tensor], tuple[Tensor, int]]
"""From the model and some rows to their summed loss, and how many terms that sum has."""

_BYTES_PER_SECOND = 2 << 20
"""A large model is saved so seldom that it writes no more than this."""


class FineTuningSettings(Settings):
    """
    How the model was fine-tuned. transformers' Trainer has `schedule=linear max_grad_norm=1`.

    Attributes:
        batch_size: Of one optimiser step, with any accumulation and over all devices.
        lora_rank: With the three after it, for LoRA that was merged into the weights. An
            adapter's own config says these itself.
    """

    epochs: PositiveFloat = Field(le=1000)
    batch_size: PositiveInt
    lr: PositiveFloat
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    warmup_steps: NonNegativeInt = 0
    max_grad_norm: PositiveFloat | None = None
    lora_rank: PositiveInt | None = None
    lora_alpha: PositiveFloat | None = None
    lora_dropout: float | None = Field(None, ge=0, lt=1)
    lora_modules: Annotated[tuple[str, ...], BeforeValidator(listed)] | None = None

    @model_validator(mode="after")
    def _lora_is_whole(self) -> Self:
        others = self.lora_alpha, self.lora_dropout, self.lora_modules
        if (self.lora_rank and not self.lora_alpha) or (not self.lora_rank and any(others)):
            raise ValueError("LoRA needs both lora_rank and lora_alpha.")
        return self

    def steps_for(self, rows: int) -> int:
        """The number of optimiser steps on so many rows."""
        return math.ceil(self.epochs * math.ceil(rows / self.batch_size))

    def rate_at(self, step: int, steps: int) -> float:
        """The learning rate of a step, counted from 0."""
        if step < self.warmup_steps:
            return self.lr * step / self.warmup_steps
        done = (step - self.warmup_steps) / max(1, steps - self.warmup_steps)
        shares = {"constant": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
        return self.lr * shares[self.schedule]


class _Steps:
    """The rows of each step. A DataLoader would draw a number that a resumed run draws again."""

    def __init__(self, batches: list[Tensor]) -> None:
        self.batches = batches

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.batches)

    def __len__(self) -> int:
        return len(self.batches)


class FineTuning(pl.LightningModule):
    """
    The Lightning module that fine-tunes one model. A rerun goes on from its last checkpoint.

    Args:
        rows_at_once: A larger batch is summed in pieces of so many rows.
    """

    def __init__(
        self,
        network: Any,
        loss: Loss,
        settings: FineTuningSettings,
        rows_at_once: int,
        in_bfloat16: bool = False,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.loss, self.settings = network, loss, settings
        self.rows_at_once, self.in_bfloat16 = rows_at_once, in_bfloat16
        self.trainable = {n: p for n, p in network.named_parameters() if p.requires_grad}
        self.checkpoint = checkpoints.current.get()
        self.saved = self.checkpoint.load() if self.checkpoint else None
        self.losses: list[float] = self.saved[1] if self.saved else []

    def run(self, rows: int, seed: int, device_type: str, progress: Progress) -> list[float]:
        """Train on so many rows, and return each epoch's mean loss."""
        self.steps, self.progress = self.settings.steps_for(rows), progress
        left = list(self._batches(rows, seed))[len(self.losses) : self.steps]
        self.train()
        run_trainer(self, _Steps(left), pl, accelerator=device_type, max_epochs=1, barebones=True)
        if len(self.losses) != self.steps:
            done = f"{len(self.losses)} of {self.steps}"
            raise TrainingError(f"Training stopped after {done} steps. Run the job again.")
        if not np.isfinite(self.losses).all():
            raise TrainingError("Fine-tuning diverged. Check target.training.lr.")
        self.network.eval()
        each = math.ceil(rows / self.settings.batch_size)
        return [float(np.mean(self.losses[at : at + each])) for at in range(0, self.steps, each)]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # As in transformers' Trainer, biases and normalisations do not decay.
        groups = [
            {
                "params": [p for p in self.trainable.values() if (p.ndim > 1) == decays],
                "weight_decay": self.settings.weight_decay * decays,
            }
            for decays in (True, False)
        ]
        return torch.optim.AdamW(groups, self.settings.lr, fused=True)

    def on_train_start(self) -> None:
        (self.optimizer,) = self.trainer.optimizers
        if self.saved:
            tensors, self.saved = self.saved[0], None
            for name, weight in self.trainable.items():
                weight.data.copy_(tensors[f"weights/{name}"])
            checkpoints.restore_optimizer(self.optimizer, tensors)
            checkpoints.restore_generators(checkpoints.global_generators(self.device), tensors)

    def training_step(self, rows: Tensor) -> None:
        settings, total, terms = self.settings, 0.0, 0
        for piece in rows.cpu().split(self.rows_at_once):
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.in_bfloat16):
                loss, count = self.loss(self.network, piece)
            # Only after the last piece is it known by how much to divide.
            is_whole = len(rows) <= self.rows_at_once
            (loss / max(1, count) if is_whole else loss).backward()
            total, terms = total + loss.item(), terms + count
        for weight in () if is_whole else self.trainable.values():
            if weight.grad is not None:
                weight.grad /= max(1, terms)
        if settings.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(self.trainable.values(), settings.max_grad_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = settings.rate_at(len(self.losses), self.steps)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.losses.append(total / max(1, terms))
        self.progress(len(self.losses) / self.steps)
        self._save_if_due()

    def _batches(self, rows: int, seed: int) -> Iterator[Tensor]:
        for epoch in range(math.ceil(self.settings.epochs)):
            order = torch.from_numpy(stream(seed, "order", epoch).permutation(rows))
            yield from order.split(self.settings.batch_size)

    def _save_if_due(self) -> None:
        size = 12 * sum(weight.numel() for weight in self.trainable.values())
        is_last = len(self.losses) == self.steps
        if self.checkpoint and self.checkpoint.is_due(size / _BYTES_PER_SECOND) and not is_last:
            tensors: dict[str, Tensor] = {f"weights/{n}": p for n, p in self.trainable.items()}
            tensors |= checkpoints.optimizer_tensors(self.optimizer)
            tensors |= checkpoints.generator_tensors(checkpoints.global_generators(self.device))
            self.checkpoint.save(tensors, self.losses)
