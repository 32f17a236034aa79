"""Playing a membership game that has been set up."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.dataset import Data
from leaklab.hashing import digest
from leaklab.models.store.cached_store import CachedStore
from leaklab.models.store.request import Request
from leaklab.models.target import Access
from leaklab.pipeline.audits.base import data_figures, privacy_figures, stage_figures
from leaklab.pipeline.audits.membership.audit_target import AuditTarget
from leaklab.pipeline.audits.membership.evaluator import DIFFERENT_SAMPLES, Evaluator
from leaklab.pipeline.audits.membership.result import MembershipResult
from leaklab.pipeline.audits.membership.verdict.assessment import Assessment
from leaklab.pipeline.audits.membership.verdict.checks import Check
from leaklab.pipeline.audits.membership.verdict.groups import (
    Group,
    ReportSettings,
    split_into_groups,
)
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.resemblance import same_inputs
from leaklab.pipeline.stats.metrics import Figures, accuracy_figure, figure, mean_figure


@dataclass(frozen=True)
class Rules:
    """How the outcome is judged and shown. With no policy there is no verdict."""

    policy: Policy | None
    report: ReportSettings


@dataclass(frozen=True, eq=False)
class PreparedMembershipAudit:
    rules: Rules
    data: Data
    subject: AuditTarget
    view: AttackerView
    evaluator: Evaluator
    store: CachedStore
    attacks: Mapping[str, MembershipAttack]
    shadow_requests: Sequence[Request]
    skipped: Mapping[str, str]
    groupings: Mapping[str, pd.Series]
    stated: bool

    @property
    def inputs(self) -> str | None:
        keys = [self.store.keys(request) for request in self.shadow_requests]
        shown = [self.view.candidates.ids, *self.groupings.values()]
        hashes = [
            pd.util.hash_array(pd.Series(column).astype(str).to_numpy(object)) for column in shown
        ]
        known = self.view.records.digest, self.evaluator.is_member, self.data.name, *hashes
        return self.subject.fingerprint and digest(self.subject.fingerprint, keys, *known)

    def play(self) -> MembershipResult:
        view, store, subject, split = self.view, self.store, self.subject, self.subject.split
        live = any(
            a.reads(view) & (Access.NEW_INPUTS | Access.WEIGHTS) for a in self.attacks.values()
        )
        own = [replace(subject.request, queries=view.queries, keep=live)] if subject.request else []
        store.run([*own, *self.shadow_requests])
        trainings = {
            "target": store.trainings(own),
            "shadows": store.trainings(self.shadow_requests),
        }
        received = same_inputs(subject.anatomy, [t.anatomy for t in trainings["shadows"].values()])
        groups = split_into_groups(self.groupings, split.is_member)
        guesses, examples, judged = {}, {}, {}
        for name, attack in self.attacks.items():
            start = time.perf_counter()
            guesses[name], examples[name] = self.evaluator.run(attack, view)
            judged[name] = self._judge(attack, guesses[name], examples[name])
            judged[name]["seconds"] = time.perf_counter() - start

        target = self._utility() | stage_figures(trainings["target"], store)
        if subject.request:
            target |= privacy_figures(subject.request.recipe, view.records, view.training_size)
        else:
            target |= {"count": 1, "learned_nothing": int(not self._beats_a_constant())}
        figures = {
            **self._assess(guesses, judged, groups, received),
            "data": data_figures(self.data) | self._split_figures(),
            "target": target,
            "shadows": stage_figures(trainings["shadows"], store)
            | {"own_recipe": subject.own_recipe},
            "attacks": judged,
            "skipped": dict(self.skipped),
            "training_seconds": store.seconds,
            "device": view.recipe.device_type,
        }
        figures["data"]["notes"] += subject.notes
        return MembershipResult(
            figures,
            {stage: list(models.values()) for stage, models in trainings.items()},
            view.candidates.ids,
            split.is_member,
            np.argsort(split.rows[: view.candidate_count]),
            guesses,
            examples,
            [group for group in groups if group.pooled],
        )

    def _judge(self, attack: MembershipAttack, guess: Scores, rows: np.ndarray) -> Figures:
        figures, is_member = self.evaluator.judge(guess, rows), self.evaluator.is_member
        request = self.subject.request
        for part, own in (request.recipe.parts(request.plans[0]) if request else {}).items():
            within = rows[~is_member[rows] | np.isin(rows, own)]
            if is_member[within].any():
                figures.setdefault("parts", {})[part] = self.evaluator.judge(guess, within)
        notes = [*guess.notes, *[DIFFERENT_SAMPLES] * figures.get("samples_differ", False)]
        if (size := attack.disclosure(self.view).group_size) > 1:
            notes.append(f"its figures are for groups of {size} records, not for records.")
        return figures | {"chosen": dict(guess.chosen), "notes": notes, "group_size": size}

    def _assess(
        self,
        guesses: Mapping[str, Scores],
        judged: Mapping[str, Figures],
        groups: Sequence[Group],
        received: Check,
    ) -> Figures:
        single = [name for name, figures in judged.items() if figures["group_size"] == 1]
        if not (self.rules.policy and single):
            return {}
        return Assessment(
            policy=self.rules.policy,
            view=self.view,
            subject=self.subject,
            usable=self.evaluator.usable,
            groups=groups,
            attacks={name: self.attacks[name] for name in single},
            scores={name: guesses[name].values for name in single},
            same_inputs=received,
            stated=self.stated,
        ).figures()

    def _beats_a_constant(self) -> bool:
        return self.view.signals.records(np.flatnonzero(self.evaluator.is_member)).beats_a_constant

    def _utility(self) -> Figures:
        figures = figure("train_accuracy", None, None) | figure("test_accuracy", None, None)
        for side, wanted in (("train", True), ("test", False)):
            own = self.view.signals.records(self.evaluator.is_member == wanted)
            if self.view.records.kind == "classes":
                figures |= accuracy_figure(f"{side}_accuracy", own.predictions, own.labels)
            else:
                for name, values in own.utility.items():
                    figures |= mean_figure(f"{side}_{name}", values)
        return figures

    def _split_figures(self) -> Figures:
        view = self.view
        return {
            "members": view.training_size,
            "non_members": view.candidate_count - view.training_size,
            "auxiliary": len(view.records) - view.candidate_count,
            "duplicates_across_split": int((~self.evaluator.usable).sum()),
        }
