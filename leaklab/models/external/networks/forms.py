"""A user's module in the forms that an audit needs: plain, fresh, and with one output."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from leaklab.data.records import Records
from leaklab.data.tasks import Task
from leaklab.errors import SettingError
from leaklab.models.external.base import OutputMapping
from leaklab.sources import comes_from

_ABSENT = -1e4
_OPACUS_HOOKS = "autograd_grad_sample_hooks"


def is_wrapped_by_opacus(module: nn.Module) -> bool:
    """Whether it is what `make_private` returned, or the module that it was given."""
    is_wrapper = comes_from(module, "opacus") and hasattr(module, "to_standard_module")
    return is_wrapper or hasattr(module, _OPACUS_HOOKS)


def plain_copy(module: nn.Module) -> nn.Module:
    """A copy on the CPU, ready to be asked, without the wrapper and the hooks of Opacus."""
    if comes_from(module, "opacus") and hasattr(module, "to_standard_module"):
        module = next(module.children())
    copied = copy.deepcopy(module)
    for hook in vars(copied).pop(_OPACUS_HOOKS, ()):
        hook.remove()
    return copied.cpu().eval()


def resetter(layer: nn.Module) -> Any:
    """The method that draws the layer's first weights, or None."""
    return getattr(layer, "reset_parameters", getattr(layer, "_reset_parameters", None))


def reset_copy(module: nn.Module) -> nn.Module:
    """A copy whose layers have forgotten their training."""
    fresh = copy.deepcopy(module).train()
    for layer in fresh.modules():
        if reset := resetter(layer):
            reset()
    return fresh


def main_output(outputs: Any, records: Records) -> Any:
    """
    Which of a module's outputs on these records predicts their labels. None if it has just one.

    Among those of the right width, it is the one that fits best, as an attacker would choose.
    """
    if isinstance(outputs, Tensor):
        return None
    parts = dict(outputs.items() if isinstance(outputs, Mapping) else enumerate(outputs))
    by_row = {
        key: part.reshape(len(records), -1).double().numpy()
        for key, part in parts.items()
        if isinstance(part, Tensor)
        and part.is_floating_point()
        and part.shape[:1] == (len(records),)
    }
    # One value per row is a number, or a logit for two classes.
    single = {key: values for key, values in by_row.items() if values.shape[1] == 1}
    fitting = {k: values for k, values in by_row.items() if values.shape[1] == records.answer_width}
    if len(records.classes) == 2 or not fitting:
        fitting |= single
    if not fitting:
        raise SettingError(
            "None of the module's outputs has one value per class, or one per row. Wrap it in a "
            "module that returns the predictions alone."
        )
    return max(fitting, key=lambda key: _agreement(fitting[key], records))


def _agreement(values: np.ndarray, records: Records) -> float:
    if values.shape[1] > 1:
        return float((values.argmax(axis=1) == records.labels).mean())
    if np.ptp(values) == 0 or np.ptp(records.labels) == 0:
        return 0.0
    # For two classes, a correlation of 0 goes with an accuracy of about a half.
    return (1 + abs(np.corrcoef(values[:, 0], records.labels)[0, 1])) / 2


class OneOutput(nn.Module):
    """The user's module, giving only its output under `key`, if it has several."""

    def __init__(self, module: nn.Module, key: Any) -> None:
        super().__init__()
        self.module, self.key = module, key

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.module(inputs)
        # Some modules, such as Inception, have further outputs only while they train.
        values = outputs if isinstance(outputs, Tensor) else outputs[self.key or 0]
        return values.reshape(inputs.shape[0], -1)


class AsNumber(OneOutput):
    """The user's regressor, predicting on the scale of the records' labels."""

    def __init__(self, module: nn.Module, key: Any, task: Task) -> None:
        super().__init__(module, key)
        self.task = task

    def forward(self, inputs: Tensor) -> Tensor:
        return self.task.standardised(super().forward(inputs))


class AsLogits(OneOutput):
    """The user's classifier, giving one logit for each of the data's classes."""

    order: Tensor

    def __init__(self, module: nn.Module, key: Any, mapping: OutputMapping) -> None:
        super().__init__(module, key)
        self.probabilities = mapping.output != "logits"
        self.scale = 100 if mapping.output == "percentages" else 1
        self.output_count = len(mapping.columns)
        order = np.full(len(mapping.classes), len(mapping.columns))
        order[mapping.columns] = np.arange(len(mapping.columns))
        self.register_buffer("order", torch.from_numpy(order))

    def has_output(self, classes: np.ndarray) -> np.ndarray:
        """Whether the module has an output for each of these classes."""
        return self.order.numpy()[classes] < self.output_count

    def own_logits(self, inputs: Tensor) -> Tensor:
        """One logit for each of the module's own outputs."""
        values = super().forward(inputs) / self.scale
        if values.shape[1] == 1:
            other_class = 1 - values if self.probabilities else torch.zeros_like(values)
            values = torch.cat([other_class, values], 1)
        return values.clamp(min=1e-30).log() if self.probabilities else values

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.pad(self.own_logits(inputs), (0, 1), value=_ABSENT)[:, self.order]


def as_the_task_reads(
    module: nn.Module, key: Any, mapping: OutputMapping | None, task: Task
) -> OneOutput:
    """The module, with the outputs that the records' task expects."""
    return AsLogits(module, key, mapping) if mapping else AsNumber(module, key, task)
