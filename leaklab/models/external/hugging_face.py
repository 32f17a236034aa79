"""A text classifier or causal language model from transformers, or a peft adapter for one."""

import os
from typing import Literal

from pydantic import Field, PositiveInt

from leaklab.data.dataset import Data
from leaklab.errors import SettingError
from leaklab.models.external.base import (
    ExternalModel,
    ExternalSource,
    Services,
    raw_features_of,
)
from leaklab.models.external.transformers_models.asking import generates
from leaklab.models.external.transformers_models.model import TransformersModel
from leaklab.models.language.fine_tuning import FineTuningSettings
from leaklab.models.torch_recipe import Device


class HuggingFace(ExternalSource):
    """
    A model on the Hugging Face hub, or in a folder.

    Data with a label makes it a classifier, and data without one a language model.

    Attributes:
        name: On the hub, or a folder.
        base: The model that it was fine-tuned from. An adapter names its own.
        trusted: Allows weights that are pickled, not in safetensors.
        batch_size: How many texts of the full length it is asked about at once.
        precision: Of the products when its shadows train.
    """

    name: str
    revision: str = "main"
    base: str | None = None
    training: FineTuningSettings | None = None
    trusted: bool = False
    max_length: int = Field(128, ge=2)
    batch_size: PositiveInt = 16
    device: Device = "auto"
    precision: Literal["float32", "bfloat16"] = "float32"

    def connect(self, data: Data, services: Services) -> ExternalModel:
        if generates(data.records) and (self.classes or self.output != "auto"):
            raise SettingError("A language model has no target.classes and no target.output.")
        if not raw_features_of(data).is_free_text:
            raise SettingError("target=huggingface reads a column of text. Set dataset.text.")
        # Otherwise the tokenizer warns in every worker that is forked.
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        return TransformersModel(self, data, services)
