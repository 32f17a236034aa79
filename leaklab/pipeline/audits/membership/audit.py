"""Setting up the membership game. Only this package holds both the scores and the truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.quantile import Quantile
from leaklab.attacks.membership.shadows import ShadowSettings
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.dataset import Data, Dataset
from leaklab.data.splits.membership import Splitter
from leaklab.data.splits.shift import Shift
from leaklab.defenses.defense import Defense, defend
from leaklab.defenses.query_budget import QueryBudget
from leaklab.errors import SettingError, UnmetNeedError
from leaklab.models.external.base import ExternalSource, Services
from leaklab.models.recipe import Recipe
from leaklab.models.store.cached_store import CachedStore
from leaklab.models.store.request import Request
from leaklab.pipeline.audits.base import lacking, refuse_unfit
from leaklab.pipeline.audits.membership.audit_target import (
    AuditTarget,
    check_supplied,
    supplied_subject,
    trained_subject,
    unasked_subjects,
)
from leaklab.pipeline.audits.membership.evaluator import Evaluator
from leaklab.pipeline.audits.membership.prepared import PreparedMembershipAudit, Rules


@dataclass(frozen=True, eq=False)
class MembershipAudit:
    """
    Where the user has not chosen the adversaries, one that cannot run is listed, not an error,
    and `quantile` joins them if the target's recipe is unknown.
    """

    target: Recipe | ExternalSource
    attacks: Mapping[str, MembershipAttack]
    defenses: Sequence[Defense]
    splitter: Splitter
    shift: Shift
    shadows: ShadowSettings
    rules: Rules
    seed: int
    default_attacks: bool
    load_mlflow: Callable[[str], Any]

    def prepare(
        self, dataset: Dataset, data_dir: Path, store: CachedStore
    ) -> PreparedMembershipAudit:
        if any(isinstance(defense, QueryBudget) for defense in self.defenses):
            raise SettingError(
                "defense=query_budget cannot stop a membership attack, which takes one query per "
                "record. Use it with adversary=snap."
            )
        data, target = dataset.load(data_dir), self.target
        self.rules.report.groupings(data.records[:1])
        if isinstance(target, ExternalSource):
            check_supplied(data, self.defenses)
            adapter = target.connect(data, Services(store.cache.locked_folder, self.load_mlflow))
            # A model with raw columns never sees the encoding that these notes are on.
            notes = data.encoding_notes if adapter.records.raw is None else ()
            data = replace(data, records=adapter.records, encoding_notes=notes, raw_features=None)
        data, split = self.shift.apply(
            data, self.splitter.split(data, self.seed), data_dir, self.seed
        )
        usable = ~split.duplicated()
        if len(np.unique(split.is_member[usable])) < 2:
            raise SettingError(
                "Every member or every non-member has an exact duplicate on the other side, so "
                "there is nothing to tell apart. Remove repeated rows, or keep more columns."
            )
        match = partial(self._match, data, usable, data_dir, store)
        if not isinstance(target, ExternalSource):
            return match(trained_subject(target, self.defenses, split, store, self.seed))
        if adapter.reach == "paid":
            # Setting up refuses whatever cannot run, before the answers are paid for.
            for subject in unasked_subjects(target, adapter, self.defenses, split):
                match(subject)
        return match(supplied_subject(target, adapter, self.defenses, split))

    def _match(
        self,
        data: Data,
        usable: np.ndarray,
        data_dir: Path,
        store: CachedStore,
        subject: AuditTarget,
    ) -> PreparedMembershipAudit:
        split, known_defenses = subject.split, self.defenses if self.shadows.defended else ()
        view = AttackerView(
            target=subject.target,
            records=split.records,
            candidate_count=len(split.is_member),
            training_size=int(split.is_member.sum()),
            recipe=defend(subject.recipe, known_defenses),
            store=store,
            shadows=self.shadows,
            seed=self.seed,
            population=subject.population,
            defend=partial(defend, defenses=known_defenses, skip_unfit=True),
            load=cache(lambda other: other.load(data_dir)),
        )
        attacks = dict(self.attacks)
        if self.default_attacks and not subject.own_recipe:
            attacks.setdefault("quantile", Quantile())
        cross_fit = data.is_member is not None and len(view.queries) == view.candidate_count
        evaluator = Evaluator(split.is_member, usable, cross_fit, self.seed)
        wanted, skipped = self._requests(attacks, view, evaluator)
        shadow_requests = [request for requests in wanted.values() for request in requests]
        store.check(shadow_requests)
        return PreparedMembershipAudit(
            rules=self.rules,
            data=data,
            subject=subject,
            view=view,
            evaluator=evaluator,
            store=store,
            attacks={name: attacks[name] for name in wanted},
            shadow_requests=shadow_requests,
            skipped=skipped,
            groupings=self.rules.report.groupings(view.candidates),
            stated=data.is_member is not None or self.shift.kind != "none",
        )

    def _requests(
        self, attacks: Mapping[str, MembershipAttack], view: AttackerView, evaluator: Evaluator
    ) -> tuple[dict[str, list[Request]], dict[str, str]]:
        """Each fit adversary's shadows, and why each of the others cannot run."""
        wanted, unfit = {}, {}
        for name, attack in attacks.items():
            try:
                if why := lacking(attack.needs, view.target.offers):
                    raise UnmetNeedError(f"{why} Try adversary=lira.")
                evaluator.folds(attack.disclosure(view))
                wanted[name] = list(attack.requests(view))
            except UnmetNeedError as error:
                unfit[name] = str(error)
        if unfit and not (self.default_attacks and wanted):
            raise refuse_unfit(unfit)
        if not wanted:
            raise SettingError("No adversary is chosen. Try adversary=lira.")
        return wanted, unfit
