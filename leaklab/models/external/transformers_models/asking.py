"""Putting rows of tokens to a transformers model."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from leaklab.data.records import Records
from leaklab.data.tasks.language import PADDING
from leaklab.models.language.token_pass import batches_by_length, token_pass, trimmed
from leaklab.models.training.workers import Progress


def generates(records: Records) -> bool:
    """Whether the records are for a language model, and not for a classifier or a regressor."""
    return not (records.class_names or records.task.predicts_a_number)


def tokens_of(records: Records) -> np.ndarray:
    """A classifier's are in `raw`, as the self-checks need its inputs as they are."""
    return records.inputs if generates(records) else records.raw


def class_logits(model: Any, tokens: Tensor) -> Tensor:
    """A classifier's outputs on one batch."""
    if model.config.pad_token_id is None and len(tokens) > 1:
        # Such a model finds a text's end only if there is no padding.
        return torch.cat([class_logits(model, row[None]) for row in tokens])
    tokens = trimmed(tokens)
    is_real = tokens != PADDING
    filled = tokens.where(is_real, model.config.pad_token_id or 0)
    return model(input_ids=filled, attention_mask=is_real.long()).logits


@torch.no_grad()
def ask(model: Any, records: Records, batch_size: int, progress: Progress) -> np.ndarray:
    """A language model's measures of each token, or a classifier's logits."""
    tokens = torch.tensor(tokens_of(records))
    most_tokens = batch_size * tokens.shape[1]
    if generates(records):
        return token_pass(model, tokens, progress, most_tokens).numpy()
    logits = torch.zeros(len(tokens), model.config.num_labels, dtype=torch.float64)
    for rows in batches_by_length(tokens, most_tokens, progress):
        logits[rows] = class_logits(model, tokens[rows].to(model.device)).double().cpu()
    return logits.numpy()
