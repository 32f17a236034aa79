"""Setting up a membership audit. Only this package holds both the scores and the truth."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.calibration import ShadowSettings
from leaklab.attacks.membership.defaults import default_attacks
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
from leaklab.errors import SettingError, UnmetNeedError
from leaklab.models.recipe import Recipe
from leaklab.models.store.request import Request
from leaklab.pipeline.audits.base import Audit, AuditSetup, plan_attacks
from leaklab.pipeline.audits.membership.audit_target import (
    AuditTarget,
    TargetBuilder,
    TrainedTargetBuilder,
)
from leaklab.pipeline.audits.membership.basis import Basis, choose_basis
from leaklab.pipeline.audits.membership.evaluator import Evaluator
from leaklab.pipeline.audits.membership.external_target import ExternalTargetBuilder
from leaklab.pipeline.audits.membership.prepared import PreparedMembershipAudit
from leaklab.pipeline.audits.membership.release import Release, choose_release
from leaklab.pipeline.audits.membership.verdict.groups import ReportSettings, split_into_groups
from leaklab.pipeline.audits.membership.verdict.policy import Policy


class MembershipAudit(Audit):
    """
    Asks which of some candidate records the target was trained on.

    Where the user has not chosen the adversaries, `quantile` joins them if the target's recipe is
    unknown, the attacks on tokens do for a language model, and those on its file if that is judged.
    With no `policy` there is no verdict.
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
        # Preparing refuses whatever cannot run, so it is tried before answers are paid for.
        for preview in builder.previews(split):
            self._prepare_for(preview, setup, data)
        return self._prepare_for(builder.build(split), setup, data)

    def _prepare_for(
        self, whole: AuditTarget, setup: AuditSetup, data: Data
    ) -> PreparedMembershipAudit:
        is_stated, usable = data.is_member is not None, ~whole.split.duplicated()
        is_random_split = not is_stated and self.shift.kind == "none"
        target, basis = whole, choose_basis(self.policy, whole, usable, is_random_split)
        if not (basis.has_hold_out or whole.split.is_member.all()):
            target = whole.without_hold_out()
            usable = ~target.split.duplicated()
        split, release = target.split, choose_release(self.policy, target, setup)
        _refuse_all_duplicates(split.is_member, usable)
        view = self._attacker_view(target, setup, basis, release)
        has_population = len(view.pool.queries) > view.pool.candidate_count
        cross_fit = is_stated and not has_population
        evaluator = Evaluator(split.is_member, usable, cross_fit, setup.seed, split.people)

        def shadows_of(attack: MembershipAttack) -> list[Request]:
            attack.check_access(view.target.offers)
            evaluator.folds(attack.disclosure(view))
            on_shadows = [] if basis.has_hold_out else _shadows_to_judge_on(attack, view)
            return [*on_shadows, *attack.requests(view)]

        attacks = _with_further_defaults(setup, target, release, view.target.offers)
        requests, skipped = plan_attacks(attacks, shadows_of, setup.skips_unfit)
        shadow_requests = [request for wanted in requests.values() for request in wanted]
        setup.store.check(shadow_requests)
        groupings = self.report.groupings(view.candidates)
        return PreparedMembershipAudit(
            policy=self.policy,
            basis=basis,
            release=release,
            listed_records=self.report.records,
            data=data,
            whole=whole,
            audited=target,
            view=view,
            evaluator=evaluator,
            store=setup.store,
            output_filter=OutputFilter.of(setup.defenses),
            attacks={name: attacks[name] for name in requests},
            shadow_requests=shadow_requests,
            skipped=skipped,
            groups=split_into_groups(
                groupings, split.is_member if basis.kind == "model" else None, split.people
            ),
            is_random_split=is_random_split,
        )

    def _attacker_view(
        self, target: AuditTarget, setup: AuditSetup, basis: Basis, release: Release
    ) -> AttackerView:
        """The target behind its output defenses, and shadows with the defenses that are known."""
        split, shadows_defenses = target.split, setup.defenses if self.shadows.defended else ()
        recipe = defend(target.recipe, shadows_defenses)
        shadows_filter = OutputFilter.of(shadows_defenses)
        pool = RecordPool(
            split.records,
            candidate_count=len(split.is_member),
            training_size=int(split.is_member.sum()),
            population=target.population,
            member_people=int(split.people.having(split.is_member).sum()),
            left_out=len(split.left_out),
            background=len(split.records) - len(split.left_out) + np.flatnonzero(split.left_out),
        )
        shadows = ShadowModels(
            pool,
            recipe,
            store=shadows_filter.around_store(setup.store),
            settings=self.shadows,
            seed=setup.seed,
            offers=shadows_filter.leaves(recipe.offers),
            defend=partial(defend, defenses=shadows_defenses, skip_unfit=True),
            size=basis.shadow_size,
            usual_count=basis.shadow_count,
        )
        shown = OutputFilter.of(setup.defenses).around_target(target.target)
        if release.kind == "file":
            shown = replace(shown, offers=shown.offers | Access.FILE)
        else:
            shown = replace(shown, open_file=None)
        return AttackerView(shown, shadows, load=cache(lambda other: other.load(setup.data_dir)))


def _with_further_defaults(
    setup: AuditSetup, target: AuditTarget, release: Release, offers: Access
) -> dict[str, MembershipAttack]:
    """An experiment that names its own adversaries keeps just those."""
    attacks = dict(setup.attacks)
    is_default = setup.skips_unfit and default_attacks(Access.LOSSES).keys() <= attacks.keys()
    for name, attack in default_attacks(offers).items() if is_default else ():
        attacks.setdefault(name, attack)
    if setup.skips_unfit and not target.own_recipe:
        attacks.setdefault("quantile", Quantile())
    if is_default and release.kind == "file":
        attacks |= release.file_attacks
    return attacks


def _shadows_to_judge_on(attack: MembershipAttack, view: AttackerView) -> list[Request]:
    """With no non-members, an attack can be judged only on the shadows."""
    if not attack.can_rehearse:
        raise UnmetNeedError(
            "it can be judged only against rows that were held out at random. Use adversary=lira."
        )
    if not view.shadows.played:
        raise SettingError(
            f"Without a hold-out, it takes {2 * view.shadows.block} shadows for each to be "
            "attacked with the others. Unset shadows.count, or raise it."
        )
    return [view.calibration_request()]


def _refuse_all_duplicates(is_member: np.ndarray, usable: np.ndarray) -> None:
    if len(np.unique(is_member[usable])) < len(np.unique(is_member)):
        raise SettingError(
            "Every member or every non-member has an exact duplicate on the other side, so "
            "there is nothing to tell apart. Remove repeated rows, or keep more columns."
        )


def _target_builder(setup: AuditSetup, data: Data) -> TargetBuilder:
    if isinstance(setup.target, Recipe):
        return TrainedTargetBuilder(setup.target, setup, data)
    return ExternalTargetBuilder(setup.target, setup, data)
