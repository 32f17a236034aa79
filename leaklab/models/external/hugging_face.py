"""A text classifier or causal language model from transformers. Its own code is never run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from tqdm import tqdm

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.tasks.language import PADDING
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.extras import require
from leaklab.models.architectures.gpt2 import BlockScorer
from leaklab.models.external.base import (
    ExternalModel,
    ExternalSource,
    KnownTraining,
    OutputMapping,
    RawOutput,
    Services,
    raw_features_of,
)
from leaklab.models.external.provenance import Provenance, versions_of
from leaklab.models.inspection.contents import Attributes
from leaklab.models.torch_recipe import Device, resolved
from leaklab.sources import libraries_of

_NO_SHADOWS = (
    "leaklab cannot fine-tune shadows for a transformers model, so it can fail one but not pass "
    "it, and no setting changes that. Treat the model as not cleared."
)


class HuggingFace(ExternalSource):
    """
    A model on the Hugging Face hub, or in a folder.

    Data with a label makes it a classifier, and data without one a language model.

    Attributes:
        name: On the hub, or a folder.
        trusted: Allows weights that are pickled, not in safetensors.
    """

    name: str
    revision: str = "main"
    trusted: bool = False
    max_length: int = Field(128, ge=2)
    batch_size: PositiveInt = 16
    device: Device = "auto"

    def connect(self, data: Data, services: Services) -> ExternalModel:
        if self.train_function:
            raise SettingError(f"target.train_function has no use here: {_NO_SHADOWS}")
        generates = _generates(data.records)
        if generates and (self.classes or self.output != "auto"):
            raise SettingError("A language model has no target.classes and no target.output.")
        if not raw_features_of(data).is_free_text:
            raise SettingError("target=huggingface reads a column of text. Set dataset.text.")
        texts = raw_features_of(data).cells.iloc[:, 0].to_numpy(object)
        return TransformersModel(replace(data.records, raw=texts), self, *self._load(generates))

    def _load(self, generates: bool) -> tuple[Any, Any]:
        transformers = require("transformers", "target=huggingface", extra="text")
        kind = "CausalLM" if generates else "SequenceClassification"
        folder = Path(self.name).expanduser()
        name = str(folder) if folder.is_dir() else self.name
        common = {"revision": self.revision, "trust_remote_code": False}
        cure = (
            "Check target.name. A model that needs its own code is never loaded, and pickled "
            "weights need target.trusted=true."
        )
        with wrap_user_errors(f"Cannot load {self.name}", cure):
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **common)
            model, report = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
                name,
                use_safetensors=None if self.trusted else True,
                output_loading_info=True,
                **common,
            )
        if report["missing_keys"]:
            # transformers fills the gap with random weights, which would hide any leak.
            change = (
                "Set dataset.label for a classifier"
                if generates
                else "Unset dataset.label for a language model"
            )
            raise SettingError(f"{self.name} has no weights for {kind}. {change}.")
        return tokenizer, model.float().eval().to(resolved(self.device))


class TransformersModel(ExternalModel):
    """A transformers model, which is asked about texts in batches of similar length."""

    query_cost = "paid"
    has_file = True

    def __init__(self, records: Records, source: HuggingFace, tokenizer: Any, model: Any) -> None:
        super().__init__(records)
        self.tokenizer, self.model, self.generates = tokenizer, model, _generates(records)
        libraries = versions_of(libraries_of(model))
        self.provenance = Provenance(type(model).__name__, libraries=libraries)
        self.max_length = min(
            source.max_length, getattr(model.config, "max_position_embeddings", 1 << 30)
        )
        # A classifier with no padding token takes one text at a time.
        can_pad = self.generates or model.config.pad_token_id is not None
        self.batch_size = source.batch_size if can_pad else 1

    def file_contents(self) -> Any:
        """The network, and the tokenizer's vocabulary, which may have been learned too."""
        return [self.model, Attributes("tokenizer", {"vocabulary": self.tokenizer.get_vocab()})]

    def predict(self, records: Records) -> RawOutput:
        with wrap_user_errors("The model rejects the text", "Check target.max_length."):
            encoded = self.tokenizer(list(records.raw), truncation=True, max_length=self.max_length)
            texts = encoded["input_ids"]
            by_length = np.argsort([len(text) for text in texts], kind="stable")
            batches = np.split(by_length, range(self.batch_size, len(texts), self.batch_size))
            parts = [
                self._run([texts[i] for i in batch]) for batch in tqdm(batches, "Querying", delay=2)
            ]
        names = [label for _, label in sorted(self.model.config.id2label.items())]
        values = np.concatenate(parts)[np.argsort(by_length)]
        return RawOutput(values, names if len(names) > 1 else None, "logits")

    def training(self, mapping: OutputMapping | None) -> KnownTraining:
        return KnownTraining(unknown=_NO_SHADOWS)

    @torch.no_grad()
    def _run(self, texts: list[list[int]]) -> np.ndarray:
        tokens = torch.full((len(texts), max(2, *map(len, texts))), PADDING)
        for row, text in zip(tokens, texts, strict=True):
            row[: len(text)] = torch.tensor(text)
        tokens = tokens.to(self.model.device)
        if self.generates:
            return BlockScorer(self.model).eval()(tokens).cpu().numpy()
        is_real = tokens != PADDING
        filled = tokens.where(is_real, self.model.config.pad_token_id or 0)
        outputs = self.model(input_ids=filled, attention_mask=is_real.long())
        return outputs.logits.double().cpu().numpy()


def _generates(records: Records) -> bool:
    return not (records.class_names or records.task.predicts_a_number)
