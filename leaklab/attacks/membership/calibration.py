"""Calibrating shadows: which candidates each one trains on, and statistics over them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveInt

from leaklab.data.tasks import Signals
from leaklab.errors import SettingError, UnmetNeedError
from leaklab.hashing import stream
from leaklab.settings import Settings

DEFAULT_COUNT = 16
MAX_COUNT = 1024


class ShadowSettings(Settings):
    """The `shadows.*` settings."""

    count: PositiveInt | None = Field(None, le=MAX_COUNT)
    """By default 16 (4 to fine-tune), or two blocks if more, so that each can play the target."""
    defended: bool = True
    """Whether the attacker knows the defenses, and gives shadows the same."""

    def count_for(self, block: int, usual: int = DEFAULT_COUNT) -> int:
        """The number of shadows to train, where a block has so many. `usual` is the default."""
        if block > MAX_COUNT:
            raise UnmetNeedError(
                f"so uneven a share of members needs {block:,} shadows, over the limit of "
                f"{MAX_COUNT:,}. Use fewer of whichever are more, members or non-members."
            )
        if self.count is not None and self.count < block:
            raise SettingError(
                f"At this share of members it takes {block} shadows for every record to be in "
                f"one and out of one. Raise shadows.count from {self.count} to at least {block}."
            )
        return self.count or min(MAX_COUNT, max(usual, 2 * block))


def block_size(candidates: int, members: int) -> int:
    """
    How many shadows it takes for each record to be in one and out of one.

        ⌈1 / min(s, 1 − s)⌉ for a member share s
    """
    return math.ceil(candidates / min(members, candidates - members))


def players_among(count: int, block: int, wanted: int) -> int:
    """How many of `count` shadows play the target: whole blocks, and none unless there are two."""
    blocks = min(count // block, max(2, wanted // block))
    return blocks * block if blocks >= 2 else 0


def shadow_masks(candidates: int, members: int, count: int, seed: int) -> np.ndarray:
    """
    Whether each shadow trains on each candidate, shaped (count, candidates).

    The shadows of a block take evenly spaced cyclic windows of one permutation, so every record is
    in one and out of one. A larger count only adds rows.
    """
    block = block_size(candidates, members)
    masks = np.zeros((count, candidates), bool)
    for first in range(0, count, block):
        order = stream(seed, "shadow block", first // block).permutation(candidates)
        for place, mask in enumerate(masks[first : first + block]):
            mask[np.roll(order, -(place * candidates // block))[:members]] = True
    return masks


@dataclass(frozen=True, eq=False)
class Calibration:
    """
    The calibrating shadows' answers, and which candidates each of them trained on.

    Attributes:
        signals: Shaped (shadows, records, …): the candidates first, then any population.
        is_in: Shaped (shadows, candidates).
        players: About how many of them play the target in a rehearsal.
    """

    signals: Signals
    is_in: np.ndarray
    block: int
    players: int = DEFAULT_COUNT

    @property
    def candidates(self) -> slice:
        """The candidates' places on the record axis of `signals`."""
        return slice(self.is_in.shape[1])

    @property
    def played(self) -> int:
        """How many shadows play the target in a rehearsal: the first, in whole blocks."""
        return players_among(len(self.is_in), self.block, self.players)

    def rehearsals(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """
        The shadows of each block that plays the target, and the shadows that calibrate on them.

        A shadow's own block is left out, as their masks give its membership away.
        """
        everyone = np.arange(len(self.is_in))
        for first in range(0, self.played, self.block):
            players = everyone[first : first + self.block]
            yield players, np.delete(everyone, players)

    @property
    def spare(self) -> slice | None:
        """
        The shadows that can calibrate an attack on shadow 0, if there are enough.

        The rest of its own block is left out, as their masks give its membership away.
        """
        return slice(self.block, None) if len(self.is_in) >= 2 * self.block else None


def masked_median(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Each column's median over the rows that `mask` marks."""
    ranked = np.sort(np.where(mask, values, np.inf), axis=0)
    count, records = mask.sum(axis=0), np.arange(values.shape[1])
    return (ranked[(count - 1) // 2, records] + ranked[count // 2, records]) / 2
