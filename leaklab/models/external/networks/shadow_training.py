"""Choosing how the shadows of a user's torch module are trained."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from leaklab.data.dataset import Data
from leaklab.errors import SettingError
from leaklab.models.external.base import KnownTraining, OutputMapping
from leaklab.models.external.networks import forms
from leaklab.models.external.networks.loops import LightningLoop, SettingsLoop, has_training_step
from leaklab.models.external.networks.recipes import UserFunction, UserNetwork
from leaklab.models.external.train_function import TrainFunction
from leaklab.models.external.users_code import (
    IN_A_COMMAND,
    call_to_train,
    check_takes_weights,
    code_digest,
    required_parameters,
)
from leaklab.models.recipe import Recipe
from leaklab.models.torch_recipe import resolved
from leaklab.sources import unknown_digest

_LABEL_NAMES = ("labels", "label", "y", "targets", "target")
_GIVE_A_LOOP = f"""give the code that trained it as train_function, like this:
    def fit(module, inputs, labels):
        optimizer = ...  # and your own loop, on this fresh module
        return module
{IN_A_COMMAND}"""
_NO_TRAINING = (
    "Its shadows are stand-ins, as a module does not say how it was trained. For a pass, give "
    f"target.training.epochs, .batch_size and .lr, or {_GIVE_A_LOOP}"
)
_NO_SCHEDULE = (
    "Its shadows are stand-ins, as a LightningModule does not say for how long it was trained. "
    f"For a pass, give target.training.epochs and .batch_size, or {_GIVE_A_LOOP}"
)
_PRIVATE = f"Its shadows must be trained by Opacus too. For a pass, {_GIVE_A_LOOP}"


@dataclass(frozen=True, eq=False)
class ShadowTraining:
    """
    All that decides how a module's shadows train.

    Attributes:
        module: As the user gave it, with any Trainer and any hooks.
        source: The `target.*` settings.
        make: Builds a fresh module: from its class if `is_from_file`, and else as a reset copy.
        adapt: Gives a module the outputs that the task expects.
        described: What `make` and `adapt` do, for the cache key.
        input_type: Of its tensors, or None if it is given a Dataset.
    """

    module: nn.Module
    source: Any
    data: Data
    mapping: OutputMapping | None
    make: Callable[[], nn.Module]
    is_from_file: bool
    adapt: Callable[[nn.Module], forms.OneOutput]
    described: str
    input_type: str | None
    has_one_output: bool

    def known(self) -> KnownTraining:
        """By the user's function, the module's own methods or stated settings, in that order."""
        if self.source.function:
            return self._by_users_function(self.source.function)
        if forms.is_wrapped_by_opacus(self.module):
            if self.source.training:
                raise SettingError(f"target.training cannot describe this model. {_PRIVATE}")
            return KnownTraining(unknown=_PRIVATE)
        if self.data.weights is not None:
            raise SettingError(
                f"Only a training function can use dataset.weight with a module, so {_GIVE_A_LOOP}"
            )
        return self._by_lightning() if has_training_step(self.module) else self._by_settings()

    def _by_users_function(self, function: Any) -> KnownTraining:
        check_takes_weights(function, self.data.weights)
        takes_dataset = self.input_type is None
        if not takes_dataset and len(required_parameters(function)) not in (0, 3):
            raise SettingError(
                f"The training function's arguments do not fit. Instead, {_GIVE_A_LOOP}"
            )
        is_named = isinstance(self.source.train_function, str)
        recipe = self._calling(function, code_digest(function, is_named and self.is_from_file))
        builds_its_own = takes_dataset and not _takes_a_module(function)
        limits = [] if builds_its_own else list(self._limits())
        return KnownTraining(recipe, unknown=None, limits=limits, uses_weights=True)

    def _by_lightning(self) -> KnownTraining:
        loop = LightningLoop.of(self.module, self.source.training, resolved(self.source.device))
        if loop is None:
            return KnownTraining(unknown=_NO_SCHEDULE)
        # The attributes of a LightningModule in memory, such as its learning rate, are in no key.
        code = repr(loop) if self.is_from_file else unknown_digest()
        recipe = self._calling(loop, code, whole_labels=not self.has_one_output)
        return KnownTraining(recipe, unknown=None, limits=list(self._limits()))

    def _by_settings(self) -> KnownTraining:
        if (stated := self.source.training) is None:
            return KnownTraining(unknown=_NO_TRAINING)
        if stated.lr is None:
            raise SettingError(
                "A required setting is missing. Add target.training.lr=… to the command."
            )
        recipe: Recipe
        if self.mapping and self.input_type:
            schedule = {"epochs": stated.epochs, "batch_size": stated.batch_size}
            recipe = UserNetwork(stated=stated, **schedule, **self._of_any_network())
        else:
            loop = SettingsLoop(stated, self.adapt, resolved(self.source.device))
            recipe = self._calling(loop, repr(loop))
        return KnownTraining(recipe, unknown=None, limits=list(self._limits()))

    def _calling(self, function: Any, code: str, whole_labels: bool = True) -> Recipe:
        """The recipe that hands the function a fresh module, and tensors or a Dataset."""
        if self.input_type:
            return UserFunction(
                function=function,
                code=code,
                data=self.data,
                whole_labels=whole_labels,
                **self._of_any_network(),
            )
        return TrainFunction(
            function=_OnSubset(function, self.make),
            code=unknown_digest(),  # No digest covers a Dataset's transforms.
            wrap=self.source.wrap_shadow,
            order=self.source.classes,
            audited=self.source.audited_object(),
            data=self.data,
            mapping=self.mapping,
            device=resolved(self.source.device),
        )

    def _of_any_network(self) -> dict[str, Any]:
        return {
            "make": self.make,
            "adapt": self.adapt,
            "arguments": self.described,
            "device": self.source.device,
            "input_type": self.input_type,
        }

    def _limits(self) -> Iterator[str]:
        """Why a fresh copy of the module may not start as the module did."""
        if not all(parameter.requires_grad for parameter in self.module.parameters()):
            yield (
                "Some of its weights are frozen, so they were fitted beforehand on rows that the "
                "shadows cannot vary. For a pass, give a train_function that builds the module "
                "itself, from the same pretrained weights: fit(inputs, labels)."
            )
        with_weights = (
            layer for layer in self.module.modules() if list(layer.parameters(recurse=False))
        )
        if not self.is_from_file and not all(map(forms.resetter, with_weights)):
            yield (
                "Some of its layers cannot be reset, so shadows start from trained weights. For a "
                "pass, give each layer that has weights a reset_parameters method, or give a "
                "train_function that builds the module itself: fit(inputs, labels)."
            )


@dataclass(frozen=True)
class _OnSubset:
    """A function that trains on a Dataset, in any of its forms, as `fit(inputs, labels)`."""

    function: Any
    make: Callable[[], nn.Module]

    def __call__(self, inputs: Any, labels: Tensor, sample_weight: Any, seed: int) -> Any:
        module = self.make() if _takes_a_module(self.function) else None
        arguments = (
            [inputs.subset(), labels] if module is None else [module, inputs.subset(), labels]
        )
        count = len(required_parameters(self.function)) or len(arguments)
        weights = None if sample_weight is None else torch.tensor(sample_weight).float()
        trained = call_to_train(self.function, *arguments[:count], weights=weights, seed=seed)
        return trained if module is None or isinstance(trained, nn.Module) else module


def _takes_a_module(function: Any) -> bool:
    """Two arguments are a module and a Dataset, unless the second is named like labels."""
    names = required_parameters(function)
    return len(names) != 1 and not (len(names) == 2 and names[1].lower() in _LABEL_NAMES)
