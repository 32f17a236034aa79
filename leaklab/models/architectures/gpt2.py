"""A small causal language model, which the pipeline trains itself."""

from typing import Any, Self

from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from leaklab.data.tasks import LanguageModelling
from leaklab.data.tasks.language import PADDING
from leaklab.extras import require
from leaklab.models.language.token_pass import token_pass
from leaklab.models.torch_recipe import TorchRecipe


def token_mean(values: Tensor, tokens: Tensor) -> Tensor:
    """Each block's mean of the values, over the real tokens that follow its first."""
    real = tokens[:, 1:] != PADDING
    return (values * real).sum(1) / real.sum(1).clamp(min=1)


def log_likelihood(logits: Tensor, tokens: Tensor) -> Tensor:
    """Each block's mean ln p of the next token. `logits` has one position per token."""
    following = functional.pad(tokens[:, 1:], (0, 1), value=PADDING)
    losses = functional.cross_entropy(
        logits.flatten(0, 1), following.flatten(), ignore_index=PADDING, reduction="none"
    )
    return token_mean(-losses.view(tokens.shape)[:, :-1], tokens)


class BlockScorer(nn.Module):
    """A transformers language model that gives the outputs of `TextSignals` for each block."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> Tensor:
        if not self.training:
            return token_pass(self.model, tokens)
        # Padding comes last, where causal attention hides it from the real tokens.
        logits = self.model(input_ids=tokens.clamp(min=0), use_cache=False).logits.float()
        return log_likelihood(logits, tokens)[:, None]


class Gpt2(TorchRecipe):
    """A small GPT-2, trained from random weights."""

    task = LanguageModelling

    layers: int = Field(3, ge=1, le=48)
    heads: int = Field(4, ge=1, le=64)
    width: int = Field(192, ge=1, le=4096)

    @model_validator(mode="after")
    def _divisible(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads.")
        return self

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        transformers = require("transformers", "target=gpt2_tiny", extra="text")
        config = transformers.GPT2Config(
            vocab_size=classes,
            n_positions=shape[0],
            n_embd=self.width,
            n_layer=self.layers,
            n_head=self.heads,
            activation_function="gelu_pytorch_tanh",
            attn_pdrop=0.0,
            bos_token_id=None,
            eos_token_id=None,
        )
        return BlockScorer(transformers.GPT2LMHeadModel(config))
