"""Running a membership audit that has been set up."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.dataset import Data
from leaklab.hashing import digest
from leaklab.models.recipe import HasComponents, guarantee_of
from leaklab.models.store.cached_store import CachedStore
from leaklab.models.store.request import Request
from leaklab.pipeline.audits.base import PreparedAudit
from leaklab.pipeline.audits.membership.audit_target import AuditTarget
from leaklab.pipeline.audits.membership.evaluator import Evaluator, ScoreMetrics
from leaklab.pipeline.audits.membership.result import (
    AttackMetrics,
    MembershipResult,
    ScoredRecords,
    SplitCounts,
)
from leaklab.pipeline.audits.membership.verdict.assessor import Assessor
from leaklab.pipeline.audits.membership.verdict.groups import Group
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.resemblance import same_inputs
from leaklab.pipeline.audits.result import DataSummary, ModelsSummary
from leaklab.pipeline.stats.flatten import NO_ESTIMATE
from leaklab.pipeline.stats.metrics import mean_of

_DIFFERENT_SAMPLES = (
    "a control that cannot know the members scores above chance. So this score measures a "
    "difference between the two samples, not leakage."
)


@dataclass(frozen=True, eq=False)
class PreparedMembershipAudit(PreparedAudit):
    """
    A membership audit whose attacks have all said which shadows they need.

    Attributes:
        listed_records: How many of the most exposed members `records.html` names.
        is_random_split: Whether the pipeline drew the members, and left the others unshifted.
    """

    policy: Policy | None
    listed_records: int
    data: Data
    audited: AuditTarget
    view: AttackerView
    evaluator: Evaluator
    store: CachedStore
    attacks: Mapping[str, MembershipAttack]
    shadow_requests: Sequence[Request]
    skipped: Mapping[str, str]
    groups: Sequence[Group]
    is_random_split: bool

    def fingerprint(self) -> str | None:
        if self.audited.fingerprint is None:
            return None
        shadows = [self.store.keys(request) for request in self.shadow_requests]
        ids = pd.util.hash_pandas_object(
            pd.Series(self.view.candidates.ids).astype(str), index=False
        )
        groups = [digest(group.title, group.name, group.rows) for group in self.groups]
        data = self.view.pool.records.digest, self.data.name, ids.to_numpy(), groups
        return digest(self.audited.fingerprint, shadows, self.evaluator.is_member, *data)

    def run(self) -> MembershipResult:
        view, store, audited = self.view, self.store, self.audited
        target_requests = self._target_requests()
        store.run([*target_requests, *self.shadow_requests])
        shadows = ModelsSummary.of(
            store.trainings(self.shadow_requests), store, own_recipe=audited.own_recipe
        )
        inputs_check = same_inputs(audited.anatomy, [one.anatomy for one in shadows.trainings])
        scores, examples, metrics = {}, {}, {}
        for name, attack in self.attacks.items():
            start = time.perf_counter()
            scores[name], examples[name] = self.evaluator.run(attack, view)
            metrics[name] = self._judge(attack, scores[name], examples[name], start)
        # An attack on groups of records says nothing of the risk to one record.
        single = {name: self.attacks[name] for name in metrics if metrics[name].group_size == 1}
        verdict, assessment = None, None
        if self.policy and single:
            verdict, assessment = Assessor(
                policy=self.policy,
                view=view,
                audited=audited,
                usable=self.evaluator.usable,
                groups=self.groups,
                attacks=single,
                scores={name: scores[name].values for name in single},
                same_inputs=inputs_check,
                is_random_split=self.is_random_split,
            ).assess()
        data_order = np.argsort(audited.split.rows[: view.pool.candidate_count])
        return MembershipResult(
            verdict=verdict,
            assessment=assessment,
            data=DataSummary.of(self.data, self._split_counts(), audited.notes),
            target=self._target_summary(target_requests),
            shadows=shadows,
            attacks=metrics,
            skipped=dict(self.skipped),
            device=view.shadows.recipe.device_type,
            records=ScoredRecords(
                view.candidates.ids, audited.split.is_member, data_order, scores, examples
            ),
            provenance=audited.provenance,
            small_groups=[group for group in self.groups if group.pooled],
            listed_records=self.listed_records,
            usual_target=view.candidates.task.usual_target,
        )

    def _target_requests(self) -> list[Request]:
        """What trains the target, if the pipeline does. It is kept if more queries may follow."""
        if self.audited.request is None:
            return []
        live = Access.NEW_INPUTS | Access.WEIGHTS
        keep = any(attack.reads(self.view) & live for attack in self.attacks.values())
        return [replace(self.audited.request, queries=self.view.pool.queries, keep=keep)]

    def _judge(
        self, attack: MembershipAttack, scores: Scores, rows: np.ndarray, start: float
    ) -> AttackMetrics:
        overall, notes = self.evaluator.judge(scores, rows), list(scores.notes)
        if overall.samples_differ:
            notes.append(_DIFFERENT_SAMPLES)
        if (group_size := attack.disclosure(self.view).group_size) > 1:
            notes.append(f"its figures are for groups of {group_size} records, not for records.")
        return AttackMetrics(
            overall=overall,
            parts=self._by_component(scores, rows) or None,
            chosen=dict(scores.chosen),
            notes=notes,
            group_size=group_size,
            is_strong=attack.is_strong,
            seconds=time.perf_counter() - start,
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
        is_member, pool = self.evaluator.is_member, self.view.pool
        sides = {"train": self.view.signals.records(is_member)}
        sides["test"] = self.view.signals.records(~is_member)
        utility: dict[str, Any] = {"train_accuracy": NO_ESTIMATE, "test_accuracy": NO_ESTIMATE}
        for side, signals in sides.items():
            for name, measure in pool.records.task.measures(signals).items():
                utility[f"{side}_{name}"] = mean_of(measure.values).mapped(measure.finish)
        if not requests:
            learned_nothing = int(not sides["train"].beats_a_constant)
            return ModelsSummary(utility, count=1, learned_nothing=learned_nothing)
        guarantee = guarantee_of(requests[0].recipe, pool.records, pool.training_size)
        return ModelsSummary.of(
            self.store.trainings(requests), self.store, utility=utility, dp=guarantee
        )

    def _split_counts(self) -> SplitCounts:
        pool = self.view.pool
        return SplitCounts(
            members=pool.training_size,
            non_members=pool.non_member_count,
            auxiliary=len(pool.records) - pool.candidate_count,
            duplicates_across_split=int((~self.evaluator.usable).sum()),
        )
