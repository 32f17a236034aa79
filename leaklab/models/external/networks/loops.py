"""Training a user's module from a loader: by its own Lightning methods, or by stated settings."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, Self

import pytorch_lightning as pl
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from leaklab.errors import SettingError, wrap_user_errors
from leaklab.models.external.networks.forms import AsLogits, OneOutput
from leaklab.models.external.users_code import GIVE_A_FUNCTION
from leaklab.models.training.trainer import run_trainer
from leaklab.settings import Settings
from leaklab.sources import comes_from

_LIGHTNING = {"lightning": "lightning.pytorch", "pytorch_lightning": "pytorch_lightning"}
_OF_THE_TRAINER = ("gradient_clip_val", "gradient_clip_algorithm", "accumulate_grad_batches")


class TrainingSettings(Settings):
    """
    How the model was trained. A guess would weaken the audit unseen.

    The loss is the cross-entropy, or a regressor's squared error. A LightningModule has its own
    loss and optimiser, and so needs only `epochs` and `batch_size`.
    """

    epochs: PositiveInt
    batch_size: PositiveInt
    lr: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.0
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    momentum: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _momentum_is_used(self) -> Self:
        if self.momentum and self.optimizer != "sgd":
            raise ValueError("only optimizer=sgd has a momentum")
        return self

    def optimizer_for(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        """The optimiser that these settings describe."""
        assert self.lr
        if self.optimizer == "sgd":
            return torch.optim.SGD(
                parameters, self.lr, self.momentum, weight_decay=self.weight_decay
            )
        kind = torch.optim.AdamW if self.optimizer == "adamw" else torch.optim.Adam
        return kind(parameters, self.lr, weight_decay=self.weight_decay, fused=True)


def has_training_step(module: nn.Module) -> bool:
    """Whether it is a LightningModule that says how it trains."""
    if not any(comes_from(module, library) for library in _LIGHTNING):
        return False
    defined_in = type(module).training_step.__module__  # type: ignore[attr-defined]
    return defined_in.partition(".")[0] not in _LIGHTNING


@dataclass(frozen=True)
class LightningLoop:
    """Trains a LightningModule. `options` are further arguments of its Trainer."""

    epochs: int
    batch_size: int
    device_type: str
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, module: Any, stated: TrainingSettings | None, device_type: str) -> Self | None:
        """By the stated settings, or else by the Trainer that the module is still attached to."""
        epochs = batch_size = 0
        options = {}
        with suppress(RuntimeError):  # It has no Trainer.
            trainer = module.trainer
            options = {name: getattr(trainer, name) for name in _OF_THE_TRAINER}
            epochs = trainer.current_epoch
            batch_size = getattr(trainer.train_dataloader, "batch_size", 0)
        if stated:
            _check_optimizer(module, stated)
            epochs, batch_size = stated.epochs, stated.batch_size
        return cls(epochs, batch_size, device_type, options) if epochs and batch_size else None

    def __call__(self, module: Any, inputs: Any, labels: Tensor) -> None:
        """Train on a Dataset, or on tensors of inputs and labels."""
        dataset = TensorDataset(inputs, labels) if isinstance(inputs, Tensor) else inputs
        # A batch of one row has no statistics.
        has_spare_row = len(dataset) % self.batch_size == 1 < len(dataset)
        loader = DataLoader(dataset, self.batch_size, shuffle=True, drop_last=has_spare_row)
        library = next(name for own, name in _LIGHTNING.items() if comes_from(module, own))
        cure = f"Its batches are (inputs, labels). If training takes more, {GIVE_A_FUNCTION}"
        with wrap_user_errors("A shadow of the module cannot be trained", cure):
            run_trainer(
                module,
                loader,
                import_module(library),
                accelerator=self.device_type,
                max_epochs=self.epochs,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                limit_val_batches=0,
                num_sanity_val_steps=0,
                **self.options,
            )


@dataclass(frozen=True)
class SettingsLoop:
    """Trains a plain module by stated settings. `adapt` gives it the outputs that a loss reads."""

    settings: TrainingSettings
    adapt: Callable[[nn.Module], OneOutput] = field(repr=False)
    device_type: str

    def __call__(self, module: nn.Module, inputs: Any, labels: Tensor) -> None:
        """Train on a Dataset, or on tensors of inputs and labels."""
        loop = LightningLoop(self.settings.epochs, self.settings.batch_size, self.device_type)
        loop(_BySettings(self.adapt(module), self.settings), inputs, labels)


class _BySettings(pl.LightningModule):
    def __init__(self, network: OneOutput, settings: TrainingSettings) -> None:
        super().__init__()
        self.network, self.settings = network, settings

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.settings.optimizer_for(p for p in self.parameters() if p.requires_grad)

    def training_step(self, batch: Any) -> Tensor:
        inputs, labels = batch[:2]
        labels = labels.reshape(len(labels), -1)
        if isinstance(self.network, AsLogits):
            classes = labels.argmax(1) if labels.shape[1] > 1 else labels[:, 0].long()
            return nn.functional.cross_entropy(self.network.own_logits(inputs), classes)
        predictions = OneOutput.forward(self.network, inputs)
        return nn.functional.mse_loss(predictions, labels.to(predictions.dtype))


def _check_optimizer(module: Any, stated: TrainingSettings) -> None:
    """Settings of the optimiser have no effect, so they may only repeat the module's own."""
    names = sorted(stated.model_fields_set - {"epochs", "batch_size"})
    own: dict[str, Any] = {}
    with suppress(Exception):  # Some need their Trainer for it.
        optimizer = module.configure_optimizers() if names else None
        while isinstance(optimizer, dict | list | tuple):
            optimizer = optimizer["optimizer"] if isinstance(optimizer, dict) else optimizer[0]
        assert optimizer
        own = {"momentum": 0.0, "optimizer": type(optimizer).__name__.lower()} | optimizer.defaults
    for name in names:
        if own.get(name) != getattr(stated, name):
            raise SettingError(
                f"A LightningModule trains by its own configure_optimizers, and "
                f"target.training.{name} is not what that gives. Unset it."
            )
