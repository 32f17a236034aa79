"""Running a membership audit that has been set up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.files.attack import FileAttack
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.dataset import Data
from leaklab.data.people import People
from leaklab.defenses.output import OutputFilter
from leaklab.hashing import digest
from leaklab.models.recipe import HasComponents, guarantee_of
from leaklab.models.store.cached_store import CachedStore
from leaklab.models.store.request import Request
from leaklab.pipeline.audits.base import PreparedAudit
from leaklab.pipeline.audits.membership.audit_target import AuditTarget
from leaklab.pipeline.audits.membership.basis import Basis
from leaklab.pipeline.audits.membership.evaluator import Evaluator, ScoreMetrics
from leaklab.pipeline.audits.membership.evidence import Evidence
from leaklab.pipeline.audits.membership.extraction import Extraction
from leaklab.pipeline.audits.membership.release import Release
from leaklab.pipeline.audits.membership.result import (
    AttackMetrics,
    MembershipResult,
    PeopleCounts,
    SplitCounts,
)
from leaklab.pipeline.audits.membership.scored_records import Sample, ScoredRecords
from leaklab.pipeline.audits.membership.verdict.assessment import Assessment
from leaklab.pipeline.audits.membership.verdict.assessor import Assessor
from leaklab.pipeline.audits.membership.verdict.groups import Group
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.self_checks import SelfChecks
from leaklab.pipeline.audits.result import DataSummary, ModelsSummary, Verdict
from leaklab.pipeline.stats.flatten import NO_ESTIMATE
from leaklab.pipeline.stats.metrics import mean_of

_NO_FILES = "it cannot read the retrained models, and there are no non-members to judge it by."
_DIFFERENT_SAMPLES = (
    "a control that cannot know the members scores above chance. So this score measures a "
    "difference between the two samples, not leakage."
)


@dataclass(frozen=True, eq=False)
class PreparedMembershipAudit(PreparedAudit):
    """
    A membership audit whose attacks have all said which shadows they need.

    Attributes:
        whole: The target with all the candidates. `audited` lacks any that are set aside.
        listed_records: How many of the most exposed members `records.html` names.
        is_random_split: Whether the pipeline drew the members, and left the others unshifted.
    """

    policy: Policy | None
    basis: Basis
    release: Release
    listed_records: int
    data: Data
    whole: AuditTarget
    audited: AuditTarget
    view: AttackerView
    evaluator: Evaluator
    store: CachedStore
    output_filter: OutputFilter
    attacks: Mapping[str, MembershipAttack]
    shadow_requests: Sequence[Request]
    skipped: Mapping[str, str]
    groups: Sequence[Group]
    is_random_split: bool

    def fingerprint(self) -> str | None:
        if self.audited.fingerprint is None:
            return None
        candidates = self.whole.split.candidates
        shadows = [self.store.keys(request) for request in self.shadow_requests]
        ids = pd.util.hash_pandas_object(
            pd.DataFrame({"id": candidates.ids, "person": candidates.people}).astype(str),
            index=False,
        )
        groups = [digest(group.title, group.name, group.rows) for group in self.groups]
        data = self.whole.split.records.digest, self.data.name, ids.to_numpy(), groups
        return digest(self.audited.fingerprint, shadows, self.whole.split.is_member, *data)

    def run(self) -> MembershipResult:
        view, store, audited = self.view, self.store, self.audited
        target_requests = self._target_requests()
        evidence = self._gather_evidence(target_requests)
        shadows = ModelsSummary.of(
            store.trainings(self.shadow_requests), store, own_recipe=audited.own_recipe
        )
        in_place_of_a_hold_out = None if self.basis.has_hold_out else view.calibration()
        extraction = Extraction.of(self.whole, view, in_place_of_a_hold_out)
        verdict, assessment = self._assess(evidence, shadows, extraction)
        # With no non-members, an attack's figures are those of its rehearsal.
        retrained = {} if self.basis.has_hold_out else self._one_score_each(evidence)
        judged = [name for name in self.attacks if self.basis.has_hold_out or name in retrained]
        unjudged = dict.fromkeys([name for name in self.attacks if name not in judged], _NO_FILES)
        return MembershipResult(
            verdict=verdict,
            assessment=assessment,
            extraction=extraction,
            data=DataSummary.of(self.data, self._split_counts(), audited.notes),
            target=self._target_summary(target_requests),
            shadows=shadows,
            attacks={name: self._judge(name, evidence, retrained.get(name)) for name in judged},
            skipped={**self.skipped, **unjudged},
            device=view.shadows.recipe.device_type,
            records=ScoredRecords.of(
                self.whole.split, {name: evidence.runs[name] for name in judged}, retrained
            ),
            provenance=audited.provenance,
            small_groups=[group for group in self.groups if group.pooled],
            listed_records=self.listed_records,
            usual_target=view.candidates.task.usual_target,
        )

    def _gather_evidence(self, target_requests: Sequence[Request]) -> Evidence:
        """The file attacks go first, as their result says whether the shadows' files are needed."""
        evidence = Evidence(self.view, self.evaluator, self.groups)
        on_file = {name: one for name, one in self.attacks.items() if isinstance(one, FileAttack)}
        if on_file:
            self.store.run(target_requests)
            evidence.attack(on_file)
        rehearsed = self._to_rehearse(evidence, on_file)
        requests = [*target_requests, *self.shadow_requests]
        for name, attack in on_file.items():
            if name in rehearsed:
                requests += attack.rehearsal_requests(self.view)
        self.store.run(requests)
        evidence.attack(self.attacks)
        evidence.rehearse(rehearsed)
        return evidence

    @cached_property
    def _single(self) -> dict[str, MembershipAttack]:
        """An attack on groups of its own says nothing of the risk to one record or person."""
        attacks = self.attacks.items()
        return {name: one for name, one in attacks if one.disclosure(self.view).group_size == 1}

    @property
    def _strong(self) -> list[MembershipAttack]:
        return [attack for attack in self._single.values() if attack.is_strong]

    def _to_rehearse(
        self, evidence: Evidence, on_file: Mapping[str, FileAttack]
    ) -> dict[str, MembershipAttack]:
        """The shadows' files are attacked only where a pass or a recipe's verdict depends on it."""
        if not self.basis.has_hold_out:
            return self._single
        if not (self.policy and self._strong and self.view.shadows.played):
            return {}
        bounds = evidence.leakage(self.policy, on_file).bounds.values()
        fails = any(tpr.low > self.policy.max_tpr for tpr in bounds)
        needs_files = self.audited.own_recipe and (self.basis.kind == "recipe" or not fails)
        return {
            name: one for name, one in self._single.items() if needs_files or name not in on_file
        }

    def _assess(
        self, evidence: Evidence, shadows: ModelsSummary, extraction: Extraction | None
    ) -> tuple[Verdict | None, Assessment | None]:
        if not (self.policy and self._single):
            return None, None
        checks = SelfChecks(
            policy=self.policy,
            basis=self.basis,
            view=self.view,
            audited=self.audited,
            usable=self.evaluator.usable,
            strong=self._strong,
            anatomies=[training.anatomy for training in shadows.trainings],
            is_random_split=self.is_random_split,
        )
        assessor = Assessor(self.policy, self.release, self._single, evidence, checks, extraction)
        return assessor.assess()

    def _one_score_each(self, evidence: Evidence) -> dict[str, Sample]:
        usable = np.flatnonzero(self.evaluator.people.having(self.evaluator.usable))
        return {
            name: one.of_records(usable).one_each() for name, one in evidence.rehearsals.items()
        }

    def _target_requests(self) -> list[Request]:
        """What trains the target, if the pipeline does. It is kept if more queries may follow."""
        if self.audited.request is None:
            return []
        live = Access.NEW_INPUTS | Access.WEIGHTS | Access.FILE
        keep = any(attack.reads(self.view) & live for attack in self.attacks.values())
        return [replace(self.audited.request, queries=self.whole.queries, keep=keep)]

    def _judge(self, name: str, evidence: Evidence, retrained: Sample | None) -> AttackMetrics:
        attack, run = self.attacks[name], evidence.runs[name]
        if retrained:
            overall, parts = ScoreMetrics.of_ranking(*retrained), None
        else:
            overall = self.evaluator.judge(run.scores, run.examples)
            parts = self._by_component(run.scores, run.examples) or None
        notes = list(run.scores.notes)
        if overall.samples_differ:
            notes.append(_DIFFERENT_SAMPLES)
        if (group_size := attack.disclosure(self.view).group_size) > 1:
            notes.append(f"its figures are for groups of {group_size} records, not for records.")
        return AttackMetrics(
            overall=overall,
            parts=parts,
            chosen=dict(run.scores.chosen),
            notes=notes,
            group_size=group_size,
            is_strong=attack.is_strong,
            seconds=run.seconds,
        )

    def _by_component(self, scores: Scores, rows: np.ndarray) -> dict[str, ScoreMetrics]:
        """Each component's members against all non-members, if each has rows of its own."""
        request, is_member, metrics = self.audited.request, self.evaluator.is_member, {}
        if request and isinstance(request.recipe, HasComponents):
            for name, members in request.recipe.rows_by_component(request.plans[0]).items():
                within = rows[~is_member[rows] | np.isin(rows, members)]
                if is_member[within].any():
                    metrics[name] = self.evaluator.judge(scores, within)
        return metrics

    def _target_summary(self, requests: Sequence[Request]) -> ModelsSummary:
        split, task = self.whole.split, self.view.candidates.task
        signals = self.view.signals
        if self.whole is not self.audited:
            answers = self.whole.answers.records(slice(len(split.is_member)))
            signals = self.output_filter.shown(answers)
        utility: dict[str, Any] = {"train_accuracy": NO_ESTIMATE, "test_accuracy": NO_ESTIMATE}
        for side, rows in {"train": split.is_member, "test": ~split.is_member}.items():
            measures = task.measures(signals.records(rows)) if rows.any() else {}
            people = (
                People.of(split.candidates[np.flatnonzero(rows)])
                if split.people.are_declared
                else None
            )
            for name, measure in measures.items():
                values = people.mean(measure.values) if people else measure.values
                utility[f"{side}_{name}"] = mean_of(values).mapped(measure.finish)
                utility.setdefault(f"test_{name}", NO_ESTIMATE)
        if not requests:
            learned_nothing = int(not signals.records(split.is_member).beats_a_constant)
            return ModelsSummary(utility, count=1, learned_nothing=learned_nothing)
        guarantee = guarantee_of(requests[0].recipe, split.records, int(split.is_member.sum()))
        return ModelsSummary.of(
            self.store.trainings(requests), self.store, utility=utility, dp=guarantee
        )

    def _split_counts(self) -> SplitCounts:
        split = self.whole.split
        rows, is_member = split.stated
        people = None
        if split.people.are_declared:
            are_members = People.of(split.records[rows]).having(is_member)
            people = PeopleCounts(int(are_members.sum()), int((~are_members).sum()))
        return SplitCounts(
            members=int(is_member.sum()),
            non_members=int((~is_member).sum()),
            auxiliary=split.auxiliary_count,
            duplicates_across_split=int((~self.evaluator.usable).sum()),
            people=people,
            left_out=len(split.left_out) or None,
        )
