"""Shadows of a user's module that trains on tensors. They are stored like any network."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from leaklab.data.records import Records
from leaklab.errors import wrap_user_errors
from leaklab.hashing import derive_seed
from leaklab.models.external.networks.forms import plain_copy
from leaklab.models.external.networks.loops import TrainingSettings
from leaklab.models.external.user_recipe import training_digest
from leaklab.models.external.users_code import (
    call_to_train,
    has_threads_that_forks_lose,
    quiet_and_seeded,
)
from leaklab.models.plan import Plan
from leaklab.models.torch_model import TorchModel
from leaklab.models.torch_recipe import TorchRecipe
from leaklab.models.training.workers import Progress


class UserModule(TorchRecipe):
    """
    Trains fresh copies of a user's module.

    Attributes:
        make: Builds a fresh module. `arguments` says from what, for the cache key.
        adapt: Gives a module the outputs that the records' task expects.
    """

    make: Any = Field(exclude=True)
    adapt: Any = Field(exclude=True)
    arguments: str
    input_type: str = "float32"

    def __hash__(self) -> int:
        return id(self)

    @property
    def takes_raw(self) -> bool:
        return self.input_type != "float32"

    def check(self, records: Records) -> None:
        """It learns whatever the user's module did."""
        self.check_device()

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        return self.adapt(self.make())


class UserNetwork(UserModule):
    """Trains a classifier's copies in stacks, by the settings that the user states."""

    stated: TrainingSettings

    def optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        return self.stated.optimizer_for(parameters)


class UserFunction(UserModule):
    """
    Trains them by `function(module, inputs, labels)`, which may also return the module.

    Attributes:
        data: The user's rows, for their own labels and weights.
        whole_labels: Whether classes' numbers are given as integers, and not as floats.
    """

    function: Any = Field(exclude=True)
    data: Any = Field(exclude=True)
    code: str
    whole_labels: bool = True

    @property
    def survives_a_fork(self) -> bool:
        return not has_threads_that_forks_lose()

    def fingerprint(self, records: Records) -> dict[str, Any]:
        return super().fingerprint(records) | {"given": training_digest(self.data, records)}

    def memory_needed(self, records: Records) -> int:
        return super().memory_needed(records) + records.inputs.nbytes

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        return [[position] for position in range(len(plans))]

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[TorchModel]:
        (plan,) = plans
        wrapped: Any = self.start(records, plan.seed)
        rows = plan.rows
        if records.class_names:
            rows = rows[wrapped.has_output(records.labels[rows])]
        assert records.source_rows is not None
        weights = self.data.training_weights(records.source_rows[rows])
        with (
            quiet_and_seeded(derive_seed(plan.seed, "global"), self.device_type),
            wrap_user_errors(
                "The training function fails", "It is called as train(module, inputs, labels)."
            ),
        ):
            trained = call_to_train(
                self.function,
                wrapped.module.train(),
                torch.from_numpy((records.raw if self.takes_raw else records.inputs)[rows]),
                self._labels(records, rows, wrapped),
                weights=None if weights is None else self._floats(weights),
                seed=plan.seed,
            )
        wrapped.module = plain_copy(trained if isinstance(trained, nn.Module) else wrapped.module)
        return [TorchModel(wrapped, None, self.device_type, takes_raw=self.takes_raw)]

    def _labels(self, records: Records, rows: np.ndarray, wrapped: Any) -> Tensor:
        """As the user gave them if a loss can take that, and else as the module's outputs count."""
        assert records.source_rows is not None
        given = self.data.training_labels(records.source_rows[rows])
        if isinstance(given, Tensor):
            return given
        is_one_hot = np.size(given) > len(rows)
        if is_one_hot or not records.class_names:
            return self._floats(given)
        numbers = wrapped.order[records.labels[rows]]
        return numbers if self.whole_labels else self._floats(numbers).reshape(np.shape(given))

    def _floats(self, values: Any) -> Tensor:
        dtype = torch.float64 if self.input_type == "float64" else torch.float32
        return torch.tensor(np.asarray(values), dtype=dtype)
