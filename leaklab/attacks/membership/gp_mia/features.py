"""GP-MIA's three families of features."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import torch

from leaklab.attacks.membership.gp_mia import ntk
from leaklab.attacks.membership.gp_mia.factored import Factored
from leaklab.attacks.membership.gp_mia.gradients import Gradients
from leaklab.attacks.membership.gp_mia.mapped import Mapped
from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.data.tasks.language import PADDING
from leaklab.models.torch_model import TorchModel

Family = Literal["common", "gradient", "ntk"]
Scope = Literal["auto", "all", "last"]

_NORMS = ("parameter_sensitivity", "input_sensitivity", "loss_gradient")
_LOGGED = ("loss", "error", "entropy", "perturbation", *_NORMS, *ntk.NAMES[:3])
_SMALL_JACOBIAN = 200_000
_DIVERGED = 1e30
"""Stands for the distance of a fine-tuning that ran off to infinity."""


def input_statistics(records: Records) -> pd.DataFrame:
    """Each input's mean and variance. For text, those of the logarithms of the token numbers."""
    if records.is_sparse:
        mean = records.inputs.mean(axis=1)
        variance = records.inputs.power(2).mean(axis=1) - mean**2
    else:
        values = records.task.input_magnitudes(records)
        # In chunks, since these functions copy their input several times.
        chunks = [
            np.nan_to_num(c).astype(float) for c in np.array_split(values, 1 + values.size // 2**22)
        ]
        mean, variance = (np.concatenate([f(c, axis=1) for c in chunks]) for f in (np.mean, np.var))
    return pd.DataFrame({"input_mean": mean, "input_variance": variance})


def rescaled(features: pd.DataFrame) -> np.ndarray:
    """The features as the GP sees them, with the logarithm of those that span powers of ten."""
    logged = {
        name: np.log(features[name].fillna(_DIVERGED).clip(0, _DIVERGED) + 1e-12)
        for name in _LOGGED
        if name in features
    }
    return features.assign(**logged).to_numpy(np.float64)


@dataclass(eq=False)
class FeatureExtractor:
    """Measures one model. With no `model`, only its answers are known."""

    model: TorchModel | None
    like: Records
    scope: Scope = "auto"
    memory: int = 256 << 20

    @cached_property
    def gradients(self) -> Gradients:
        """Large networks that are not fully connected use their last layers."""
        assert self.model
        mapped = Mapped(self.model, self.like, self.memory)
        factored = Factored.of(self.model, self.like, self.memory)
        if factored and (factored.whole or factored.is_per_token or self.scope == "last"):
            return factored
        small = mapped.size * self.like.answer_width <= _SMALL_JACOBIAN
        return mapped if self.scope == "all" or small or not factored else factored

    def record_features(
        self, records: Records, answers: Signals, families: Collection[Family]
    ) -> pd.DataFrame:
        """The features that need no reference set."""
        columns: dict[str, np.ndarray] = {}
        if "common" in families:
            columns |= {
                name: values.astype(float)
                for name, values in answers.utility.items()
                if name != "loss"
            }
            if answers.entropy is not None:
                columns["entropy"] = answers.entropy
            columns |= dict(self._input_statistics(records))
            if self.model:
                columns["perturbation"] = self.gradients.perturbation(records)
        if "gradient" in families:
            columns["loss"] = answers.loss
            if self.model:
                columns |= dict(zip(_NORMS, self.gradients.norms(records).T, strict=True))
        return pd.DataFrame(columns, index=range(len(records)))

    def ntk_features(self, records: Records, reference: Records) -> pd.DataFrame:
        """The features of the tangent kernel between each record and the reference set."""
        each, tangents = self.gradients.each_chunk, self.gradients.chunk_tangents
        reference_set = ntk.Reference(each(tangents, reference))
        chunks = each(lambda *chunk: reference_set.features(tangents(*chunk)), records)
        return pd.DataFrame(torch.cat(chunks).cpu().numpy(), columns=ntk.NAMES)

    def _input_statistics(self, records: Records) -> pd.DataFrame:
        if not (
            self.model and isinstance(self.gradients, Factored) and self.gradients.is_per_token
        ):
            return input_statistics(records)
        embed = self.gradients.embed

        def moments(tokens: torch.Tensor, _: torch.Tensor) -> list[tuple[float, float]]:
            real = [embed(block[block != PADDING]) for block in tokens]
            return [(block.mean().item(), block.var(correction=0).item()) for block in real]

        rows = [row for chunk in self.gradients.each_chunk(moments, records) for row in chunk]
        return pd.DataFrame(rows, columns=["input_mean", "input_variance"])
