"""Predicting each token of a text from those before it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from leaklab.data.tasks.base import Signals, Task

if TYPE_CHECKING:
    from torch import Tensor

    from leaklab.data.records import Records

PADDING = -1
"""Fills a block of tokens after its end."""


class TextSignals(Signals):
    """The outputs are three means over a block's tokens: ln p, entropy and next-token accuracy."""

    @cached_property
    def margin(self) -> np.ndarray:
        """The mean of ln p."""
        return self.outputs[..., 0].astype(np.float64)

    def log_likelihood(self, temperature: float = 1.0) -> np.ndarray:
        return self.margin / temperature

    @property
    def entropy(self) -> np.ndarray:
        return self.outputs[..., 1].astype(np.float64)

    @property
    def utility(self) -> dict[str, np.ndarray]:
        return {"accuracy": self.outputs[..., 2].astype(np.float64), "loss": self.loss}

    @property
    def beats_a_constant(self) -> bool:
        """A model that gives every block the same entropy has not read any of them."""
        return bool(self.utility["accuracy"].mean() > 0 and np.ptp(self.entropy) > 1e-6)


class LanguageModelling(Task):
    """Each input is a block of positions in the vocabulary, `classes`. Labels mean nothing."""

    name = "language modelling"
    signals = TextSignals
    usual_target = "gpt2_tiny"
    stand_in = (
        "leaklab.models.architectures.gpt2.Gpt2",
        {"layers": 1, "width": 64, "epochs": 5, "batch_size": 16},
    )
    input_type = label_type = "int64"
    has_cheap_queries = False
    shifts = ("noise",)

    def loss(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        return -outputs[:, 0]

    def output_width(self, records: "Records") -> int:
        return 3

    def input_features(self, records: "Records") -> tuple[Any, list[np.ndarray]]:
        """Each word's share of the block, beside the block's length and its words' mean rarity."""
        tokens = records.inputs
        rows, places = np.nonzero(tokens != PADDING)
        lengths = np.maximum(np.bincount(rows, minlength=len(records)), 1)
        cells = 1 / lengths[rows], (rows, tokens[rows, places])
        shares = sparse.csr_array(cells, (len(records), len(records.classes)))
        return shares, [lengths, self.input_magnitudes(records).sum(axis=1) / lengths]

    def input_magnitudes(self, records: "Records") -> np.ndarray:
        """Tokens are numbered by frequency, so the logarithm of the number measures rarity."""
        return np.log1p(records.inputs.clip(0))

    def with_noise(self, records: "Records", strength: float, rng: np.random.Generator) -> Any:
        """A tenth of the tokens, times `strength`, is replaced at random."""
        tokens = records.inputs
        others = rng.integers(len(records.classes), size=tokens.shape)
        return np.where(rng.random(tokens.shape) < strength / 10, others, tokens)
