"""Setting up a membership audit. Only this package holds both the scores and the truth."""

from functools import cache, partial

import numpy as np

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.calibration import ShadowSettings
from leaklab.attacks.membership.pool import RecordPool
from leaklab.attacks.membership.quantile import Quantile
from leaklab.attacks.membership.shadow_models import ShadowModels
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.dataset import Data
from leaklab.data.splits.membership import Splitter
from leaklab.data.splits.shift import Shift
from leaklab.defenses.defense import defend
from leaklab.defenses.output import OutputFilter
from leaklab.defenses.query_budget import QueryBudget
from leaklab.errors import SettingError
from leaklab.models.recipe import Recipe
from leaklab.models.store.request import Request
from leaklab.pipeline.audits.base import Audit, AuditSetup, plan_attacks
from leaklab.pipeline.audits.membership.audit_target import (
    AuditTarget,
    TargetBuilder,
    TrainedTargetBuilder,
)
from leaklab.pipeline.audits.membership.evaluator import Evaluator
from leaklab.pipeline.audits.membership.external_target import ExternalTargetBuilder
from leaklab.pipeline.audits.membership.prepared import PreparedMembershipAudit
from leaklab.pipeline.audits.membership.verdict.groups import ReportSettings, split_into_groups
from leaklab.pipeline.audits.membership.verdict.policy import Policy


class MembershipAudit(Audit):
    """
    Asks which of some candidate records the target was trained on.

    Where the user has not chosen the adversaries, `quantile` joins them if the target's recipe is
    unknown. With no `policy` there is no verdict.
    """

    name = "membership"
    attack_type = MembershipAttack

    shadows: ShadowSettings = ShadowSettings()
    split: Splitter = Splitter()
    shift: Shift = Shift()
    policy: Policy | None = Policy()
    report: ReportSettings = ReportSettings()

    @property
    def gives_verdict(self) -> bool:
        return self.policy is not None

    def prepare(self, setup: AuditSetup) -> PreparedMembershipAudit:
        if any(isinstance(defense, QueryBudget) for defense in setup.defenses):
            raise SettingError(
                "defense=query_budget cannot stop a membership attack, which takes one query per "
                "record. Use it with adversary=snap."
            )
        data = setup.dataset.load(setup.data_dir)
        self.report.groupings(data.records[:1])  # Refuses a wrong column before a model loads.
        builder = _target_builder(setup, data)
        split = self.split.split(builder.data, setup.seed)
        data, split = self.shift.apply(builder.data, split, setup.data_dir, setup.seed)
        usable = ~split.duplicated()
        if len(np.unique(split.is_member[usable])) < 2:
            raise SettingError(
                "Every member or every non-member has an exact duplicate on the other side, so "
                "there is nothing to tell apart. Remove repeated rows, or keep more columns."
            )
        # Preparing refuses whatever cannot run, so it is tried before answers are paid for.
        for preview in builder.previews(split):
            self._prepare_for(preview, setup, data, usable)
        return self._prepare_for(builder.build(split), setup, data, usable)

    def _prepare_for(
        self, target: AuditTarget, setup: AuditSetup, data: Data, usable: np.ndarray
    ) -> PreparedMembershipAudit:
        view, is_member = self._attacker_view(target, setup), target.split.is_member
        attacks = dict(setup.attacks)
        if setup.skips_unfit and not target.own_recipe:
            attacks.setdefault("quantile", Quantile())
        is_stated = data.is_member is not None
        has_population = len(view.pool.queries) > view.pool.candidate_count
        evaluator = Evaluator(is_member, usable, is_stated and not has_population, setup.seed)

        def shadows_of(attack: MembershipAttack) -> list[Request]:
            attack.check_access(view.target.offers)
            evaluator.folds(attack.disclosure(view))
            return list(attack.requests(view))

        requests, skipped = plan_attacks(attacks, shadows_of, setup.skips_unfit)
        shadow_requests = [request for wanted in requests.values() for request in wanted]
        setup.store.check(shadow_requests)
        return PreparedMembershipAudit(
            policy=self.policy,
            listed_records=self.report.records,
            data=data,
            audited=target,
            view=view,
            evaluator=evaluator,
            store=setup.store,
            attacks={name: attacks[name] for name in requests},
            shadow_requests=shadow_requests,
            skipped=skipped,
            groups=split_into_groups(self.report.groupings(view.candidates), is_member),
            is_random_split=not is_stated and self.shift.kind == "none",
        )

    def _attacker_view(self, target: AuditTarget, setup: AuditSetup) -> AttackerView:
        """The target behind its output defenses, and shadows with the defenses that are known."""
        split, shadows_defenses = target.split, setup.defenses if self.shadows.defended else ()
        recipe = defend(target.recipe, shadows_defenses)
        shadows_filter = OutputFilter.of(shadows_defenses)
        pool = RecordPool(
            split.records,
            candidate_count=len(split.is_member),
            training_size=int(split.is_member.sum()),
            population=target.population,
        )
        shadows = ShadowModels(
            pool,
            recipe,
            store=shadows_filter.around_store(setup.store),
            settings=self.shadows,
            seed=setup.seed,
            offers=shadows_filter.leaves(recipe.offers),
            defend=partial(defend, defenses=shadows_defenses, skip_unfit=True),
        )
        shown = OutputFilter.of(setup.defenses).around_target(target.target)
        return AttackerView(shown, shadows, load=cache(lambda other: other.load(setup.data_dir)))


def _target_builder(setup: AuditSetup, data: Data) -> TargetBuilder:
    if isinstance(setup.target, Recipe):
        return TrainedTargetBuilder(setup.target, setup, data)
    return ExternalTargetBuilder(setup.target, setup, data)
