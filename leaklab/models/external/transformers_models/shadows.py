"""Shadows of a transformers model: fine-tuned from its base, or by the user's own function."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from leaklab.access import Access
from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.data.tasks.language import PADDING
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.extras import require
from leaklab.hashing import derive_seed
from leaklab.models.external.base import RawOutput, raw_features_of
from leaklab.models.external.outputs import read_outputs
from leaklab.models.external.transformers_models.asking import (
    ask,
    class_logits,
    generates,
    tokens_of,
)
from leaklab.models.external.transformers_models.loading import Checkpoint
from leaklab.models.external.transformers_models.tokens import read_chats
from leaklab.models.external.user_recipe import UserRecipe, content_digest
from leaklab.models.external.users_code import (
    call_to_train,
    check_takes_weights,
    has_threads_that_forks_lose,
    quiet_and_seeded,
    required_parameters,
)
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.language.fine_tuning import FineTuning, FineTuningSettings
from leaklab.models.language.token_pass import next_token_logits, trimmed
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model
from leaklab.models.training.workers import Progress, ignore_progress

_TOKENS_AT_ONCE = 2048
_TRAINING_SHARE = 0.6
"""Of a shadow's time. It spends the rest on its answers."""


class TextRecipe(UserRecipe):
    """
    What both ways to train such shadows share. Only their outputs are kept.

    Attributes:
        sizes: The model's parameters, those that train, and its activations per token.
    """

    is_costly = True

    sizes: tuple[int, int, int] = Field(exclude=True)
    batch_size: int = Field(exclude=True)
    device: str

    @property
    def device_type(self) -> str:
        return self.device

    @property
    def offers(self) -> Access:
        return self.data.records.task.offers & ~Access.NEW_INPUTS

    def memory_needed(self, records: Records) -> int:
        """The weights; a gradient and two moments for each that trains; and the activations."""
        weights, trainable, per_token = self.sizes
        tokens = min(_TOKENS_AT_ONCE, len(records) * tokens_of(records).shape[1])
        return 4 * (weights + 3 * trainable + per_token * max(tokens, tokens_of(records).shape[1]))

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[Model]:
        (plan,) = plans
        with quiet_and_seeded(derive_seed(plan.seed, "global"), self.device):
            network, losses = self.tuned(
                records, plan, lambda done: progress(_TRAINING_SHARE * done)
            )
        return [_Shadow(network.to(self.device).eval(), self, progress, losses)]

    def tuned(self, records: Records, plan: Plan, progress: Progress) -> tuple[Any, list[float]]:
        """The fine-tuned network, and its loss in each epoch if that is known."""
        raise NotImplementedError


class FineTuned(TextRecipe):
    """
    Fine-tunes the base by stated settings.

    Attributes:
        base_digest: Of the base's weights.
        adapter: peft's config, if only an adapter is trained.
        pad_token_id: The audited classifier's, which its base may lack.
    """

    base: Checkpoint = Field(exclude=True)
    base_digest: str
    settings: FineTuningSettings
    adapter: dict[str, Any] | None = None
    pad_token_id: int | None = None
    embeddings: int
    precision: Literal["float32", "bfloat16"] = "float32"

    def tuned(self, records: Records, plan: Plan, progress: Progress) -> tuple[Any, list[float]]:
        network = self.base.model()
        network.config.pad_token_id = self.pad_token_id
        if network.get_input_embeddings().weight.shape[0] != self.embeddings:
            network.resize_token_embeddings(self.embeddings)
        if self.adapter:
            network = with_new_adapter(network, self.adapter)
        tokens = torch.tensor(tokens_of(records)[plan.rows])
        loss = _text_loss if generates(records) else _head_loss
        training = FineTuning(
            network,
            partial(loss, tokens, self._labels(records, plan)),
            self.settings,
            rows_at_once=max(1, _TOKENS_AT_ONCE // tokens.shape[1]),
            in_bfloat16=self.precision == "bfloat16",
        )
        return network, training.run(len(tokens), plan.seed, self.device, progress)

    def _labels(self, records: Records, plan: Plan) -> Tensor:
        """The places of the classes among the outputs, a regressor's numbers, or the starts."""
        labels = records.labels[plan.rows]
        if self.mapping:
            output_of_class = np.full(len(self.mapping.classes), PADDING)
            output_of_class[self.mapping.columns] = np.arange(len(self.mapping.columns))
            return torch.tensor(output_of_class[labels])
        if records.task.predicts_a_number:
            numbers = self.data.training_labels(self.rows_of(records, plan))
            return torch.tensor(np.asarray(numbers, np.float32).ravel())
        return torch.tensor(labels)


def with_new_adapter(network: Any, config: dict[str, Any]) -> Any:
    """The network with an untrained adapter of this config, which alone will train."""
    peft = require("peft", "Fine-tuning with LoRA", extra="text")
    with wrap_user_errors(
        "The adapter does not fit the base", "Check target.training.lora_modules."
    ):
        return peft.get_peft_model(network, peft.PeftConfig.from_peft_type(**config))


def _text_loss(tokens: Tensor, starts: Tensor, network: Any, rows: Tensor) -> tuple[Tensor, int]:
    batch = trimmed(tokens[rows])
    in_prompt = torch.arange(batch.shape[1]) < starts[rows, None]
    following = batch.masked_fill(in_prompt, PADDING)[:, 1:].flatten().to(network.device)
    logits = next_token_logits(network, batch.to(network.device)).flatten(0, 1).float()
    loss = functional.cross_entropy(logits, following, ignore_index=PADDING, reduction="sum")
    return loss, int((following != PADDING).sum())


def _head_loss(tokens: Tensor, labels: Tensor, network: Any, rows: Tensor) -> tuple[Tensor, int]:
    logits = class_logits(network, tokens[rows].to(network.device)).float()
    wanted = labels[rows].to(network.device)
    if wanted.is_floating_point():
        return functional.mse_loss(logits[:, 0], wanted, reduction="sum"), len(rows)
    if logits.shape[1] == 1:
        logits = functional.pad(logits, (1, 0))  # One logit stands for two classes.
    return functional.cross_entropy(logits, wanted, ignore_index=PADDING, reduction="sum"), len(
        rows
    )


class TunedByFunction(TextRecipe):
    """Calls the user's `fit(texts, labels)`, which returns a transformers or a peft model."""

    function: Any = Field(exclude=True)
    code: str

    @property
    def survives_a_fork(self) -> bool:
        return not has_threads_that_forks_lose()

    def check(self, records: Records) -> None:
        counts = (1, 2) if generates(records) else (2,)
        if len(required_parameters(self.function)) not in counts:
            raise SettingError(f"The training function has other parameters. {_CALLED_AS}")
        check_takes_weights(self.function, self.data.weights)

    def fingerprint(self, records: Records) -> dict[str, Any]:
        texts = content_digest(raw_features_of(self.data).cells)
        return super().fingerprint(records) | {"texts": texts}

    def tuned(self, records: Records, plan: Plan, progress: Progress) -> tuple[Any, list[float]]:
        rows = self.rows_of(records, plan)
        table = raw_features_of(self.data).cells.iloc[rows]
        arguments: list[Any] = [read_chats(column) or list(column) for _, column in table.items()]
        if not generates(records):
            arguments.append(self.data.training_labels(rows))
        arguments += [None] * (len(required_parameters(self.function)) - len(arguments))
        weights = self.data.training_weights(rows)
        with wrap_user_errors("The training function fails", _CALLED_AS):
            network = call_to_train(self.function, *arguments, weights=weights, seed=plan.seed)
        if not (isinstance(network, torch.nn.Module) and hasattr(network, "config")):
            raise SettingError(f"The training function returns no transformers model. {_CALLED_AS}")
        return network.float(), []


_CALLED_AS = (
    "It is called as fit(texts, labels), as fit(prompts, completions) or, for a language model, as "
    "fit(texts). It fine-tunes a new copy of the base on those lists, and returns that model."
)


@dataclass(eq=False)
class _Shadow(Model):
    network: Any
    recipe: TextRecipe
    progress: Progress
    losses: Sequence[float] = ()

    def query(self, records: Records) -> Signals:
        def progress(done: float) -> None:
            self.progress(_TRAINING_SHARE + (1 - _TRAINING_SHARE) * done)

        values = ask(self.network, records, self.recipe.batch_size, progress)
        self.progress = ignore_progress  # Only its first answers take long.
        return records.signals(read_outputs(RawOutput(values), self.recipe.mapping, records))

    def opened(self, records: Records) -> OpenedModel:
        return OpenedModel(self.network, replace(records, raw=np.full(len(records), "")), ask=list)
