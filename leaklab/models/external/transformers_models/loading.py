"""Loading a transformers model or a peft adapter. A model's own code is never run."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from leaklab.errors import SettingError, wrap_user_errors
from leaklab.extras import require
from leaklab.hashing import digest


@dataclass(frozen=True)
class Checkpoint:
    """
    A model on the Hugging Face hub, or in a folder.

    Attributes:
        setting: The setting that names it, for messages.
        class_count: A classifier's number of outputs if it is to get a new head, or 0.
        trusted: Allows weights that are pickled, not in safetensors.
    """

    name: str
    setting: str
    generates: bool
    trusted: bool
    revision: str = "main"
    class_count: int = 0

    def adapter_config(self) -> dict[str, Any] | None:
        """Its `adapter_config.json`, if it is an adapter."""
        with self._loading():
            path = self._file("adapter_config.json")
            return json.loads(Path(path).read_text("utf-8")) if path else None

    def has_tokenizer(self) -> bool:
        """Whether one was saved with it."""
        return any(map(self._file, ("tokenizer_config.json", "tokenizer.json", "vocab.json")))

    def tokenizer(self) -> Any:
        """Its tokenizer."""
        with self._loading():
            return _transformers().AutoTokenizer.from_pretrained(self._place, **self._options)

    def parameter_count(self) -> int:
        """From its config alone, without the memory for any weight."""
        library = _transformers()
        with self._loading(), torch.device("meta"):
            config = library.AutoConfig.from_pretrained(self._place, **self._options)
            empty = self._auto_class.from_config(config, trust_remote_code=False)
        return sum(weight.numel() for weight in empty.parameters())

    def model(self) -> Any:
        """The whole model in float32. With `class_count`, its head may be random."""
        head = {"num_labels": self.class_count, "ignore_mismatched_sizes": True}
        with self._loading():
            model, report = self._auto_class.from_pretrained(
                self._place,
                use_safetensors=None if self.trusted else True,
                output_loading_info=True,
                **self._options,
                **(head if self.class_count else {}),
            )
        if report["missing_keys"] and not self.class_count:
            # transformers fills the gap with random weights, which would hide any leak.
            change = (
                "Set dataset.label for a classifier"
                if self.generates
                else "Unset dataset.label for a language model"
            )
            raise SettingError(f"{self.name} has no weights for {self._kind}. {change}.")
        return model.float().eval()

    def adapted(self, base: Any) -> Any:
        """The base model with this adapter on it."""
        peft = require("peft", "An adapter", extra="text")
        if not (self.trusted or self._file("adapter_model.safetensors")):
            raise SettingError(
                f"{self.name} has no adapter_model.safetensors. If you trust its pickled weights, "
                "add target.trusted=true."
            )
        with self._loading():
            return peft.PeftModel.from_pretrained(base, self._place, revision=self.revision).eval()

    @property
    def _kind(self) -> str:
        return "CausalLM" if self.generates else "SequenceClassification"

    @property
    def _auto_class(self) -> Any:
        return getattr(_transformers(), f"AutoModelFor{self._kind}")

    @property
    def _place(self) -> str:
        folder = Path(self.name).expanduser()
        return str(folder) if folder.is_dir() else self.name

    @property
    def _options(self) -> dict[str, Any]:
        return {"revision": self.revision, "trust_remote_code": False}

    def _file(self, name: str) -> str | None:
        try:
            return _transformers().utils.cached_file(self._place, name, revision=self.revision)
        except OSError:
            return None  # If the whole model is missing, loading it will say so.

    def _loading(self) -> AbstractContextManager[None]:
        cure = (
            f"Check {self.setting}. A model that needs its own code is never loaded, and pickled "
            "weights need target.trusted=true."
        )
        return wrap_user_errors(f"Cannot load {self.name}", cure)


def weights_digest(model: Any) -> str:
    """A digest of a model's weights and settings, wherever it was loaded from."""
    settings = {k: v for k, v in model.config.to_dict().items() if k != "_name_or_path"}
    for name, adapter in getattr(model, "peft_config", {}).items():
        own = adapter.to_dict() | {"base_model_name_or_path": None}
        settings[name] = {k: sorted(v) if isinstance(v, set) else v for k, v in own.items()}
    weights = (weight.numpy(force=True) for weight in model.parameters())
    versions = _transformers().__version__, str(torch.__version__)
    return digest(json.dumps(settings, sort_keys=True, default=str), versions, *weights)


def _transformers() -> Any:
    transformers = require("transformers", "target=huggingface", extra="text")
    # Each shadow would repeat its bar, and its report on a new head.
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return transformers
