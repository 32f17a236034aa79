"""A text classifier or causal language model from transformers. Its own code is never run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from tqdm import tqdm

from leaklab.data.dataset import Data
from leaklab.data.records import PADDING, Records
from leaklab.errors import SettingError
from leaklab.extras import require
from leaklab.models.architectures.gpt2 import BlockScorer
from leaklab.models.external.base import (
    ExternalModel,
    ExternalSource,
    RawOutput,
    Services,
    raw_features_of,
    wrap_user_errors,
)
from leaklab.models.torch_recipe import Device, resolved

_NO_SHADOWS = (
    "leaklab cannot fine-tune shadows for a transformers model, so it can fail one but not pass "
    "it, and no setting changes that. Treat the model as not cleared."
)


class HuggingFace(ExternalSource):
    """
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
        generates = data.records.kind == "tokens"
        if generates and (self.classes or self.output != "auto"):
            raise SettingError("A language model has no target.classes and no target.output.")
        if not raw_features_of(data).is_free_text:
            raise SettingError("target=huggingface reads a column of text. Set dataset.text.")
        tokenizer, model = self._load(generates)
        texts = raw_features_of(data).cells.iloc[:, 0].fillna("").astype(str).to_numpy(object)
        limit = min(self.max_length, getattr(model.config, "max_position_embeddings", 1 << 30))

        @torch.no_grad()
        def run(rows: list[list[int]]) -> np.ndarray:
            tokens = torch.full((len(rows), max(2, *map(len, rows))), PADDING)
            for row, own in zip(tokens, rows, strict=True):
                row[: len(own)] = torch.tensor(own)
            tokens = tokens.to(model.device)
            if generates:
                return BlockScorer(model).eval()(tokens).cpu().numpy()
            real = tokens != PADDING
            filled = tokens.where(real, model.config.pad_token_id or 0)
            return model(input_ids=filled, attention_mask=real.long()).logits.double().cpu().numpy()

        def predict(records: Records) -> RawOutput:
            with wrap_user_errors("The model rejects the text", "Check target.max_length."):
                rows = tokenizer(list(records.raw), truncation=True, max_length=limit)["input_ids"]
                # A classifier with no padding token takes one text at a time.
                size = self.batch_size if generates or model.config.pad_token_id is not None else 1
                by_length = np.argsort([len(row) for row in rows], kind="stable")
                batches = [by_length[i : i + size] for i in range(0, len(rows), size)]
                parts = [run([rows[i] for i in b]) for b in tqdm(batches, "Querying", delay=2)]
            names = [label for _, label in sorted(model.config.id2label.items())]
            values = np.concatenate(parts)[np.argsort(by_length)]
            return RawOutput(values, names if names[1:] else None, "logits")

        records = replace(data.records, raw=texts)
        return ExternalModel(
            records, predict, fingerprint=None, unknown_recipe=_NO_SHADOWS, reach="paid"
        )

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
