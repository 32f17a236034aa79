"""A transformers model that is loaded and ready to be asked."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.tasks.language import PADDING
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.hashing import digest
from leaklab.memory import require_memory
from leaklab.models.external.base import (
    ExternalModel,
    KnownTraining,
    OutputMapping,
    RawOutput,
    Services,
    raw_features_of,
)
from leaklab.models.external.provenance import Provenance, versions_of
from leaklab.models.external.transformers_models.asking import ask, generates, tokens_of
from leaklab.models.external.transformers_models.loading import Checkpoint, weights_digest
from leaklab.models.external.transformers_models.shadows import (
    FineTuned,
    TunedByFunction,
    with_new_adapter,
)
from leaklab.models.external.transformers_models.tokens import tokenize
from leaklab.models.external.users_code import code_digest
from leaklab.models.inspection.contents import Attributes
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.store.array_files import load_arrays, save_arrays
from leaklab.models.store.progress import progress_bar
from leaklab.models.torch_recipe import resolved, seeded
from leaklab.sources import libraries_of, package_digest

if TYPE_CHECKING:
    from leaklab.models.external.hugging_face import HuggingFace

_NO_RECIPE = (
    "leaklab does not know how it was fine-tuned, so it can show a leak but not rule one out. For "
    "a pass, give target.base with target.training.epochs, .batch_size and .lr, or give the code "
    "that fine-tuned it as target.train_function."
)
_ACTIVATIONS = 40
"""Numbers that training keeps for each token, unit of width and layer."""
_OF_THE_FILE = ("base_model_name_or_path", "revision", "inference_mode", "auto_mapping")
"""Entries of an adapter's config that say nothing of its training."""


class TransformersModel(ExternalModel):
    """A transformers model. Its answers are cached, and so are its base's."""

    query_cost = "paid"
    has_file = True

    def __init__(self, source: "HuggingFace", data: Data, services: Services) -> None:
        self.source, self.services, self.device = source, services, resolved(source.device)
        self.generates = generates(data.records)
        own = Checkpoint(
            source.name, "target.name", self.generates, source.trusted, source.revision
        )
        self.adapter = own.adapter_config()
        base_name = source.base or (self.adapter or {}).get("base_model_name_or_path")
        self.base: Checkpoint | None = None
        if base_name:
            self.base = replace(own, name=base_name, setting="target.base", revision="main")
        self._refuse_unused_settings()
        weights = (self.base if self.base and self.adapter else own).parameter_count()
        cure = "Use a machine with more."
        require_memory(4 * weights * (2 if self.base else 1), "Loading it in float32", cure)
        self.tokenizer = (self.base if self.base and not own.has_tokenizer() else own).tokenizer()
        self.model = self._load(own, data.records).to(self.device)
        self.embeddings = self.model.get_input_embeddings().weight.shape[0]
        records, notes = self._tokenized(data)
        super().__init__(records)
        self.notes += notes
        self._data = data
        self.has_base = bool(self.generates and self.base)
        self.has_costly_shadows = bool(source.training or source.train_function)
        libraries = versions_of(["transformers", *libraries_of(self.model)])
        self.provenance = Provenance(type(self.model).__name__, libraries=libraries)
        if self.has_base:
            self._check_base()

    def predict(self, records: Records) -> RawOutput:
        """All the candidates are asked about at once, whichever of them are wanted first."""
        assert self._data.is_member is not None
        everyone, rows = self.records[: len(self._data.is_member)], records.source_rows
        is_among = rows is not None and rows.max() < len(everyone)
        if is_among and np.array_equal(tokens_of(everyone)[rows], tokens_of(records)):
            values = self._answers(self.model, self._digest, everyone)[rows]
        else:
            values = self._answers(self.model, self._digest, records)
        names = [label for _, label in sorted(self.model.config.id2label.items())]
        return RawOutput(values, names if len(names) > 1 else None, "logits")

    def predict_by_base(self, records: Records) -> RawOutput:
        """In the order of the data, so that the cache serves any seed."""
        order = np.argsort(records.source_rows if records.source_rows is not None else records.ids)
        base = self._base_model.to(self.device)
        return RawOutput(self._answers(base, self._base_digest, records[order])[np.argsort(order)])

    def fingerprint(self) -> str:
        return digest(self._digest, self.has_base and self._base_digest)

    def can_score(self, records: Records) -> np.ndarray:
        if not self.generates:
            return super().can_score(records)
        return (records.inputs != PADDING).sum(axis=1) > records.labels.clip(1)

    def hands_itself_to(self, function: Callable[..., Any]) -> bool:
        return True

    def training(self, mapping: OutputMapping | None) -> KnownTraining:
        source = self.source
        common = {
            "data": replace(self._data, records=self._data.records.labelled_like(self.records)),
            "mapping": mapping,
            "batch_size": source.batch_size,
            "device": self.device,
        }
        if function := source.function:
            code = code_digest(function, isinstance(source.train_function, str))
            recipe = TunedByFunction(
                function=function, code=code, sizes=self._sizes(False), **common
            )
            return KnownTraining(recipe, unknown=None, uses_weights=True)
        if source.training is None:
            return KnownTraining(unknown=_NO_RECIPE)
        assert self.base
        by_settings = FineTuned(
            base=self.base,
            base_digest=self._base_digest,
            settings=source.training,
            adapter=self._new_adapter,
            pad_token_id=self.model.config.pad_token_id,
            embeddings=self.embeddings,
            precision=source.precision,
            sizes=self._sizes(bool(self._new_adapter)),
            **common,
        )
        return KnownTraining(by_settings, unknown=None)

    def file_contents(self) -> Any:
        """The network, and those of the tokenizer's words that its base does not have."""
        words = set(self.tokenizer.get_vocab())
        if self.base and self.base.has_tokenizer():
            words -= set(self._base_tokenizer.get_vocab())
        return [self.model, Attributes("tokenizer", {"vocabulary": sorted(words)})]

    def opened(self, records: Records, mapping: OutputMapping | None) -> OpenedModel:
        texts = raw_features_of(self._data).cells.iloc[records.source_rows]
        return replace(super().opened(replace(records, raw=texts), mapping), ask=list)

    def _refuse_unused_settings(self) -> None:
        source, training = self.source, self.source.training
        if training and not self.base:
            raise SettingError(
                "The shadows are fine-tuned from the model's base. Name it, as in "
                "target.base=distilbert/distilgpt2."
            )
        if training and training.lora_rank and self.adapter:
            raise SettingError("The adapter's own config sets LoRA. Unset target.training.lora_*.")
        if source.base and not (self.generates or training or self.adapter):
            raise SettingError(
                "A classifier's base serves only to fine-tune shadows. Give "
                "target.training.epochs, .batch_size and .lr, or unset target.base."
            )

    def _load(self, own: Checkpoint, records: Records) -> Any:
        if self.adapter is None:
            model = own.model()
            if self.base and not self.generates:
                self.base = replace(self.base, class_count=model.config.num_labels)
            return model
        assert self.base
        if not self.generates:
            if not self.adapter.get("modules_to_save"):
                raise SettingError(f"{own.name} has no classifier's head. Unset dataset.label.")
            self.base = replace(self.base, class_count=max(1, len(records.class_names)))
        base = self.base.model()
        if base.config.pad_token_id is None:
            base.config.pad_token_id = self.tokenizer.pad_token_id
        if len(self.tokenizer) > base.get_input_embeddings().weight.shape[0]:
            base.resize_token_embeddings(len(self.tokenizer))
        return own.adapted(base)

    def _tokenized(self, data: Data) -> tuple[Records, list[str]]:
        longest = getattr(self.model.config, "max_position_embeddings", self.source.max_length)
        length = min(self.source.max_length, longest)
        texts = tokenize(self.tokenizer, raw_features_of(data).cells, length)
        cut = (
            f"{texts.cut:,} texts were cut to {length:,} tokens. If training cut them elsewhere, "
            "set target.max_length."
        )
        records = replace(data.records, raw=texts.tokens)
        if self.generates:
            vocabulary = ("",) * self.embeddings
            records = replace(
                data.records, inputs=texts.tokens, labels=texts.starts, classes=vocabulary
            )
        return records, [cut] if texts.cut else []

    def _check_base(self) -> None:
        """The base gets the model's own tokens, so they must mean the same to it."""
        assert self.base
        used = np.unique(self.records.inputs[self.records.inputs != PADDING])
        if self.base.has_tokenizer():
            shared = used[used < len(self._base_tokenizer)].tolist()
            names = [
                one.convert_ids_to_tokens(shared) for one in (self.tokenizer, self._base_tokenizer)
            ]
            if np.mean(np.array(names[0], object) != np.array(names[1], object)) > 0.1:
                raise SettingError(
                    f"{self.base.name} has another tokenizer, so it is not this model's base. "
                    "Correct target.base."
                )
        self._base_digest  # noqa: B018 (a base that cannot be loaded is refused before any work)

    @cached_property
    def _base_tokenizer(self) -> Any:
        assert self.base
        return self.base.tokenizer()

    @cached_property
    def _base_model(self) -> Any:
        """With the same random numbers each time, for a new head and for added tokens."""
        assert self.base
        with seeded(0, "cpu"):
            model = self.base.model()
            if model.get_input_embeddings().weight.shape[0] < self.embeddings:
                model.resize_token_embeddings(self.embeddings)
        return model

    @cached_property
    def _digest(self) -> str:
        return weights_digest(self.model)

    @cached_property
    def _base_digest(self) -> str:
        return weights_digest(self._base_model)

    @cached_property
    def _new_adapter(self) -> dict[str, Any] | None:
        """The config of the shadows' adapter, if they are to have one."""
        if self.adapter:
            return {name: one for name, one in self.adapter.items() if name not in _OF_THE_FILE}
        stated = self.source.training
        if not (stated and stated.lora_rank):
            return None
        assert self.base
        config = {
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM" if self.generates else "SEQ_CLS",
            "r": stated.lora_rank,
            "lora_alpha": stated.lora_alpha,
            "lora_dropout": stated.lora_dropout or 0.0,
            "target_modules": stated.lora_modules and list(stated.lora_modules),
        }
        with_new_adapter(self.base.model(), config)  # It is refused now if it does not fit.
        return config

    def _sizes(self, is_frozen: bool) -> tuple[int, int, int]:
        config, weights = self.model.config, sum(p.numel() for p in self.model.parameters())
        layers = getattr(config, "hidden_size", 0) * getattr(config, "num_hidden_layers", 0)
        logits = 3 * self.embeddings if self.generates else 0
        return weights, 0 if is_frozen else weights, _ACTIVATIONS * layers + logits

    def _answers(self, model: Any, model_digest: str, records: Records) -> np.ndarray:
        key = digest(model_digest, tokens_of(records), package_digest("models"), self.device)
        with self.services.folder(key) as folder:
            path = folder / f"{key}.safetensors"
            if saved := load_arrays(path):
                return saved["values"]
            who = "the model" if model is self.model else "its base"
            with (
                wrap_user_errors("The model rejects the text", "Check target.max_length."),
                progress_bar(f"Querying {who}", delay=2) as progress,
            ):
                values = ask(model, records, self.source.batch_size, progress)
            if not np.isfinite(values).all():
                raise SettingError(f"The answers of {who} are not finite. Check its weights.")
            save_arrays(path, {"values": values})
        return values
