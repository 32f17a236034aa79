"""Running the attacks on the target, and rehearsing them on the shadows."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView
from leaklab.pipeline.audits.membership.evaluator import Evaluator
from leaklab.pipeline.audits.membership.verdict.groups import Group
from leaklab.pipeline.audits.membership.verdict.leakage import Leakage
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal


@dataclass(frozen=True, eq=False)
class AttackRun:
    """One attack on the target. `examples` has a row for each record or person that it scored."""

    scores: Scores
    examples: np.ndarray
    seconds: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """The attacks' scores so far, by name. Each attack runs once, however often it is asked for."""

    view: AttackerView
    evaluator: Evaluator
    groups: Sequence[Group]
    runs: dict[str, AttackRun] = field(default_factory=dict)
    rehearsals: dict[str, Rehearsal] = field(default_factory=dict)

    def attack(self, attacks: Mapping[str, MembershipAttack]) -> None:
        """Run these on the target."""
        for name, attack in attacks.items():
            if name not in self.runs:
                start = time.perf_counter()
                scores, examples = self.evaluator.run(attack, self.view)
                self.runs[name] = AttackRun(scores, examples, time.perf_counter() - start)

    def rehearse(self, attacks: Mapping[str, MembershipAttack]) -> None:
        """Run on the shadows those of these that can be."""
        for name, attack in attacks.items():
            if rehearsal := self.evaluator.rehearse(attack, self.view):
                self.rehearsals[name] = rehearsal

    def leakage(self, policy: Policy, attacks: Iterable[str]) -> Leakage:
        """These attacks' scores against the policy, with one for each person."""
        people, names = self.evaluator.people, list(attacks)
        return Leakage(
            policy=policy,
            scores={name: self.runs[name].scores.values[people.first_rows] for name in names},
            is_member=people.having(self.evaluator.is_member),
            usable=people.having(self.evaluator.usable),
            groups=self.groups,
            rehearsals={name: self.rehearsals[name] for name in names if name in self.rehearsals},
            seed=self.view.shadows.seed,
        )
