"""Predicting each token of a text from those before it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from leaklab.access import Access
from leaklab.data.tasks.base import Signals, Task

if TYPE_CHECKING:
    from torch import Tensor

    from leaklab.data.records import Records

PADDING = -1
"""Fills a block of tokens after its end."""
MEASURES = ("log_p", "entropy", "z", "is_wrong")
"""What is kept of each predicted token. `is_wrong` is -1 after the text's end."""
_LONGEST_PREFIX = _LONGEST_CONTINUATION = 50
_SHORTEST_CONTINUATION = 10


class TextSignals(Signals):
    """
    The outputs are a block's mean ln p, and then each of `MEASURES` for every token but the first.

    A label is the place of the first token that counts, such as the first after a prompt. The
    measures of tokens have one more axis than those of records.
    """

    def _measure(self, name: str) -> np.ndarray:
        length = (self.outputs.shape[-1] - 1) // len(MEASURES)
        start = 1 + MEASURES.index(name) * length
        return self.outputs[..., start : start + length]

    @cached_property
    def is_scored(self) -> np.ndarray:
        """Marks the tokens that count."""
        is_real = self._measure("is_wrong") >= 0
        return is_real & (np.arange(1, is_real.shape[-1] + 1) >= self.labels[:, None])

    @cached_property
    def token_counts(self) -> np.ndarray:
        """How many tokens of each record count."""
        return self.is_scored.sum(axis=-1)

    @property
    def token_log_p(self) -> np.ndarray:
        """ln p of each token, and 0 where it does not count."""
        return self._measure("log_p") * self.is_scored

    @property
    def token_z(self) -> np.ndarray:
        """ln p less its mean under the model's own distribution, over its deviation."""
        return self._measure("z") * self.is_scored

    @property
    def is_wrong(self) -> np.ndarray:
        """Marks the tokens that count, and that are not the model's first guess."""
        return (self._measure("is_wrong") > 0) & self.is_scored

    def token_mean(self, values: np.ndarray) -> np.ndarray:
        """Each record's mean over the tokens that count."""
        return values.sum(-1, np.float64, where=self.is_scored) / self.token_counts.clip(1)

    @cached_property
    def margin(self) -> np.ndarray:
        """The mean of ln p."""
        return self.token_mean(self._measure("log_p"))

    @property
    def steady_margin(self) -> np.ndarray:
        """A model's last steps shift all texts alike, and a mean of n tokens varies as 1/√n."""
        return (self.margin - self.margin.mean(axis=-1, keepdims=True)) * np.sqrt(self.token_counts)

    def log_likelihood(self, temperature: float = 1.0) -> np.ndarray:
        return self.margin / temperature

    @property
    def entropy(self) -> np.ndarray:
        return self.token_mean(self._measure("entropy"))

    @property
    def utility(self) -> dict[str, np.ndarray]:
        return {"accuracy": self.token_mean(~self.is_wrong), "loss": self.loss}

    @property
    def beats_a_constant(self) -> bool:
        """A model that gives every block the same entropy has not read any of them."""
        return bool(self.utility["accuracy"].mean() > 0 and np.ptp(self.entropy) > 1e-6)

    @property
    def is_reproduced(self) -> np.ndarray:
        """
        Marks the texts whose continuation greedy decoding would give word for word.

        The opening is the prompt, or else half of the text up to 50 tokens. The continuation is
        the next 10 to 50. Decoding gives it just if each of its tokens is the first guess.
        """
        lengths = 1 + (self._measure("is_wrong") >= 0).sum(axis=-1)
        openings = np.where(self.labels > 1, self.labels, np.minimum(lengths // 2, _LONGEST_PREFIX))
        after_opening = np.arange(1, self.is_scored.shape[-1] + 1) - openings[..., None]
        continues = self.is_scored & (after_opening >= 0) & (after_opening < _LONGEST_CONTINUATION)
        is_long = continues.sum(axis=-1) >= _SHORTEST_CONTINUATION
        return is_long & ~(self.is_wrong & continues).any(axis=-1)


class LanguageModelling(Task):
    """Each input is a block of positions in the vocabulary, `classes`. `TextSignals` has more."""

    name = "language modelling"
    signals = TextSignals
    usual_target = "gpt2_tiny"
    offers = Task.offers | Access.TOKEN_LOSSES
    input_type = label_type = "int64"
    has_cheap_queries = False
    shifts = ("noise",)

    def loss(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        return -outputs[:, 0]

    def output_width(self, records: "Records") -> int:
        return 1 + len(MEASURES) * (records.shape[0] - 1)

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
