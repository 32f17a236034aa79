"""Texts, chats and completions as the tokens that a model was trained on."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.tasks.language import PADDING
from leaklab.errors import SettingError, data_error, wrap_user_errors


@dataclass(frozen=True, eq=False)
class Tokenized:
    """
    One row of tokens per text, padded at its end.

    Attributes:
        starts: The place of the first token after the prompt, or 0 where there is none.
        cut: How many of the texts were longer than the rows.
    """

    tokens: np.ndarray
    starts: np.ndarray
    cut: int


def tokenize(tokenizer: Any, texts: pd.DataFrame, max_length: int) -> Tokenized:
    """`texts` has one column, or a prompt and its completion."""
    columns = [read_chats(column) or list(column) for _, column in texts.items()]
    if len({type(column[0]) for column in columns}) > 1:
        raise SettingError("Give the prompt and the completion both as text, or both as messages.")
    wholes = (
        [first + second for first, second in zip(*columns, strict=True)]
        if columns[1:]
        else columns[0]
    )
    with wrap_user_errors("The tokenizer rejects the text", "Check dataset.text."):
        rows = _encoded(tokenizer, wholes, max_length)
        prompts = _encoded(tokenizer, columns[0], max_length, True) if columns[1:] else None
        full = [whole for whole, row in zip(wholes, rows, strict=True) if len(row) == max_length]
        longer = _encoded(tokenizer, full, max_length + 1) if full else []
    tokens = np.full((len(rows), max(2, *map(len, rows))), PADDING)
    for padded, row in zip(tokens, rows, strict=True):
        padded[: len(row)] = row
    starts = list(map(_common_length, prompts, rows)) if prompts else [0] * len(rows)
    return Tokenized(tokens, np.array(starts), sum(len(row) > max_length for row in longer))


def read_chats(column: pd.Series) -> list[list[dict[str, Any]]] | None:
    """Each cell's list of messages, if the column holds those."""
    chats = [_chat_in(cell) for cell in column]
    if sum(chat is not None for chat in chats) <= len(chats) / 2:
        return None
    if None in chats:
        row = column.index[chats.index(None)]
        raise data_error(
            f"Column '{column.name}' holds chats, but not in row {row}.",
            "Each cell must be a list of messages with a role and a content. Correct or delete it.",
        )
    return [chat for chat in chats if chat]


def _chat_in(cell: str) -> list[dict[str, Any]] | None:
    if not re.match(r"\s*\[\s*\{", cell):
        return None
    try:
        messages = json.loads(cell)
    except ValueError:
        return None
    return messages if all(isinstance(one, dict) and "role" in one for one in messages) else None


def _encoded(
    tokenizer: Any, texts: Sequence[Any], max_length: int, is_prompt: bool = False
) -> list[list[int]]:
    """A chat template writes its own special tokens. Plain text gets the tokenizer's."""
    cut = {"truncation": True, "max_length": max_length}
    if isinstance(texts[0], str):
        return tokenizer(list(texts), **cut)["input_ids"]
    if not tokenizer.chat_template:
        raise SettingError(
            "The texts are chat messages, and the tokenizer has no chat template. Save it with "
            "the one that was used in training, or give the texts as they were formatted."
        )
    written = tokenizer.apply_chat_template(texts, tokenize=False, add_generation_prompt=is_prompt)
    return tokenizer(written, add_special_tokens=False, **cut)["input_ids"]


def _common_length(prompt: Sequence[int], whole: Sequence[int]) -> int:
    """A token that spans the prompt's end belongs to the completion."""
    differing = (place for place, (a, b) in enumerate(zip(prompt, whole, strict=False)) if a != b)
    return next(differing, min(len(prompt), len(whole)))
