"""The records of a membership audit, as the attacker knows them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from leaklab.data.people import People
from leaklab.data.records import Records

MAX_POPULATION = 10_000


@dataclass(frozen=True, eq=False)
class RecordPool:
    """
    The candidates, some of which are members, and auxiliary records that are known not to be.

    Attributes:
        records: The shuffled candidates, then the auxiliary records.
        training_size: How many of the candidates the target trained on, but not which.
        population: The most auxiliary records that the target is asked about.
        member_people: How many people those training rows are of, where people are declared.
        left_out: How many of the last records are neither candidates nor auxiliary.
        background: The positions of the members among those. Every shadow trains on them.
    """

    records: Records
    candidate_count: int
    training_size: int
    population: int = MAX_POPULATION
    member_people: int | None = None
    left_out: int = 0
    background: np.ndarray = field(default_factory=lambda: np.zeros(0, int))

    @cached_property
    def candidates(self) -> Records:
        """The records to be scored."""
        return self.records[: self.candidate_count]

    @cached_property
    def people(self) -> People:
        """Whose rows the candidates are."""
        return People.of(self.candidates)

    @property
    def member_count(self) -> int:
        """How many of `people` are members."""
        return self.member_people or self.training_size

    @cached_property
    def background_count(self) -> int:
        """How many people the background rows are of."""
        return len(People.of(self.records[self.background])) if len(self.background) else 0

    @cached_property
    def auxiliary(self) -> Records:
        """The attacker's own records."""
        return self.records[self.candidate_count : len(self.records) - self.left_out]

    @cached_property
    def queries(self) -> Records:
        """What all attacks ask about: the candidates and, where queries are cheap, a population."""
        return self.records[: self.candidate_count + self.population]

    @property
    def non_member_count(self) -> int:
        """How many of the candidates the target did not train on."""
        return self.candidate_count - self.training_size
