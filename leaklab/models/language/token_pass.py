"""One pass of a causal language model over texts. The logits are reduced at once, and dropped."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from leaklab.data.tasks.language import MEASURES, PADDING
from leaklab.models.training.workers import Progress, ignore_progress

_BATCH_LOGITS = 1 << 25
_BATCH_TOKENS = 4096
_SLICE_LOGITS = 1 << 19
"""So many stay in a core's cache while they are reduced."""
_LEAST_VARIANCE = 1e-8


def lengths_of(tokens: Tensor) -> Tensor:
    """Of each row, without the padding at its end."""
    return (tokens != PADDING).sum(1)


def trimmed(tokens: Tensor) -> Tensor:
    """The rows without the padding that all of them have."""
    return tokens[:, : max(2, int(lengths_of(tokens).max()))]


def batches_by_length(tokens: Tensor, most_tokens: int, progress: Progress) -> Iterator[Tensor]:
    """Positions of rows of similar length, the longest first, with so many tokens at most."""
    lengths, order = lengths_of(tokens).clamp(min=1).sort(descending=True, stable=True)
    done, start = lengths.cumsum(0) / lengths.sum(), 0
    while start < len(order):
        end = min(len(order), start + max(1, most_tokens // int(lengths[start])))
        yield order[start:end]
        progress(float(done[end - 1]))
        start = end


def next_token_logits(model: Any, tokens: Tensor) -> Tensor:
    """For each token but the last, the logits of the one that follows."""
    # Padding comes last, where causal attention hides it from the real tokens.
    return model(input_ids=tokens[:, :-1].clamp(min=0), use_cache=False).logits


@torch.no_grad()
def token_pass(
    model: Any,
    tokens: Tensor,
    progress: Progress = ignore_progress,
    most_tokens: int = _BATCH_TOKENS,
) -> Tensor:
    """The outputs that `TextSignals` reads, for rows of tokens that are padded at their end."""
    measures = torch.zeros(len(tokens), len(MEASURES), tokens.shape[1] - 1)
    measures[:, MEASURES.index("is_wrong")] = -1
    vocabulary = model.get_output_embeddings().weight.shape[0]
    most_tokens = min(most_tokens, _BATCH_LOGITS // vocabulary)
    for rows in batches_by_length(tokens.cpu(), most_tokens, progress):
        batch = trimmed(tokens[rows.to(tokens.device)]).to(model.device)
        logits, following = next_token_logits(model, batch).flatten(0, 1), batch[:, 1:].flatten()
        step = max(1, _SLICE_LOGITS // vocabulary) if logits.is_cpu else len(logits)
        slices = zip(logits.split(step), following.split(step), strict=True)
        found = torch.cat([_measure(*one) for one in slices]).view(len(rows), -1, len(MEASURES))
        measures[rows, :, : found.shape[1]] = found.transpose(1, 2).cpu()
    mean = measures[:, 0].sum(1) / (lengths_of(tokens).cpu() - 1).clamp(min=1)
    return torch.cat([mean[:, None], measures.flatten(1)], 1)


def _measure(logits: Tensor, following: Tensor) -> Tensor:
    """`MEASURES` of each token, in float32 whatever the logits are in."""
    # Some models give minus infinity for tokens that they must never write.
    log_p = functional.log_softmax(logits, 1, dtype=torch.float32).clamp_(min=-1e4)
    of_token = log_p.gather(1, following.clamp(min=0)[:, None])[:, 0]
    is_wrong = of_token < log_p.amax(1)
    weighted = log_p.exp().mul_(log_p)
    mean = weighted.sum(1)
    variance = (torch.linalg.vecdot(weighted, log_p) - mean**2).clamp(min=_LEAST_VARIANCE)
    found = torch.stack([of_token, -mean, (of_token - mean) / variance.sqrt(), is_wrong], 1)
    return torch.where((following != PADDING)[:, None], found, found.new_tensor([0, 0, 0, -1]))
