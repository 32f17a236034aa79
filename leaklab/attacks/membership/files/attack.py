"""What the attacks on a model's file share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.view import AttackerView
from leaklab.errors import UnmetNeedError
from leaklab.hashing import digest
from leaklab.models.store.request import Measure, Probe, Request
from leaklab.sources import package_digest

SERVE_ANSWERS = "or release only its answers, with policy.release=answers."
"""Ends each message on what rules out a pass of the file."""

_LEAST_PLAYERS = 4
_ENOUGH_SCORES = 10_000
"""Of non-members, over all the shadows whose files are attacked."""


@dataclass(frozen=True)
class Gaps:
    """
    What an attack left unread in a file.

    Attributes:
        unexamined: Parts that the verdict names, as it says nothing of them.
        limits: Those that rule out a pass, each with a step that would settle it.
    """

    unexamined: Sequence[str] = field(default_factory=list)
    limits: Sequence[str] = field(default_factory=list)


class FileAttack(MembershipAttack, ABC):
    """An attack by someone who holds the model's file. It needs shadows only to be rehearsed."""

    needs = Access.FILE

    def check_access(self, offers: Access) -> None:
        if Access.FILE not in offers:
            raise UnmetNeedError(
                "it reads the model's file, and this audit is of its answers. Give the model "
                "itself, with policy.release=file and no defense of its output."
            )

    @abstractmethod
    def gaps(self, view: AttackerView, is_member: np.ndarray) -> Gaps:
        """What it could not read. This is for the auditor, who knows the truth."""

    @abstractmethod
    def has_leads(self, view: AttackerView) -> bool:
        """Whether the target's file holds anything for it to go on."""

    @abstractmethod
    def on_a_shadow(self, view: AttackerView) -> tuple[Measure, Any]:
        """What scores the candidates from a shadow's file, and the JSON values that shape that."""

    def rehearsal_requests(self, view: AttackerView) -> list[Request]:
        """The shadows whose files `rehearse` reads, so that it is done while they are at hand."""
        shadows = view.shadows
        rarer_share = min(shadows.member_share, 1 - shadows.member_share)
        wanted = math.ceil(_ENOUGH_SCORES / (rarer_share * len(view.pool.people)))
        count = min(shadows.played, max(_LEAST_PLAYERS, wanted))
        if not (count and self.has_leads(view)):
            return []
        measure, settings = self.on_a_shadow(view)
        people, code = view.pool.people.of_row, package_digest("attacks/membership/files")
        key = digest(type(self).__qualname__, code, self.model_dump(), settings, people)
        request = view.calibration_request(count)
        return [replace(request, queries=view.candidates, probe=Probe(key, measure))]

    def rehearse(self, view: AttackerView) -> np.ndarray | None:
        """None if the shadows' files cannot be read, as when they are of another kind."""
        if not self.has_leads(view):
            return np.zeros((view.shadows.played, view.pool.candidate_count))
        for request in self.rehearsal_requests(view):
            if not np.isnan(scores := view.shadows.store.measurements(request)).any():
                return scores
        return None
