"""The membership game. Only this module holds both the scores and the truth."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.shadows import ShadowSettings
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.dataset import Data, Dataset
from leaklab.data.records import Kind
from leaklab.data.shift import Shift
from leaklab.data.split import Split, Splitter
from leaklab.defenses.defense import Defense, defend
from leaklab.defenses.query_budget import QueryBudget
from leaklab.errors import InputError, UnmetNeedError
from leaklab.hashing import derive_seed, digest
from leaklab.models.lab import Request
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.models.signals import Signals
from leaklab.models.target import Access
from leaklab.pipeline.game import (
    data_figures,
    lacking,
    privacy_figures,
    refuse_unfit,
    stage_figures,
)
from leaklab.pipeline.lab import CachedLab, LabTarget
from leaklab.pipeline.membership.audit import Audit
from leaklab.pipeline.membership.scoring import DIFFERENT_SAMPLES, Examiner
from leaklab.pipeline.metrics import (
    Figures,
    accuracy_figure,
    figure,
    mean_figure,
)


@dataclass(frozen=True, eq=False)
class MembershipGame:
    """`skip_unfit` lists an adversary that cannot run, where otherwise it is an error."""

    recipe: Recipe
    attacks: Mapping[str, MembershipAttack]
    defenses: Sequence[Defense] = ()
    splitter: Splitter = field(default_factory=Splitter)
    shadows: ShadowSettings = field(default_factory=ShadowSettings)
    shift: Shift = field(default_factory=Shift)
    seed: int = 0
    skip_unfit: bool = False

    def prepare(self, dataset: Dataset, data_dir: Path, lab: CachedLab) -> "MembershipMatch":
        if any(isinstance(defense, QueryBudget) for defense in self.defenses):
            raise InputError(
                "defense=query_budget cannot stop a membership attack, which takes one query per "
                "record. Use it with adversary=snap."
            )
        recipe = defend(self.recipe, self.defenses)
        known_defenses = self.defenses if self.shadows.defended else ()
        data = dataset.load(data_dir)
        recipe.check(data.records)
        split = self.splitter.split(data, self.seed)
        data, split = self.shift.apply(data, split, data_dir, self.seed)
        duplicated = split.duplicated()
        _check_enough_left(split.is_member, duplicated)
        members = np.flatnonzero(split.is_member)
        plan = Plan(members, derive_seed(self.seed, "target"))
        target = LabTarget(lab, recipe, split.records, plan)
        recipe.guarantee(split.records, len(members))
        view = AttackerView(
            target=target,
            records=split.records,
            candidate_count=len(split.is_member),
            training_size=len(members),
            recipe=defend(self.recipe, known_defenses),
            lab=lab,
            shadows=self.shadows,
            seed=self.seed,
            defend=partial(defend, defenses=known_defenses, skip_unfit=True),
            load=cache(lambda other: other.load(data_dir)),
        )
        cross_fit = data.is_member is not None and not len(view.auxiliary)
        examiner = Examiner(split.is_member, ~duplicated, cross_fit, self.seed)
        wanted, skipped = self._requests(view, examiner)
        return MembershipMatch(self, data, split, examiner, target, view, lab, wanted, skipped)

    def _requests(
        self, view: AttackerView, examiner: Examiner
    ) -> tuple[dict[str, list[Request]], dict[str, str]]:
        """Each fit adversary's shadows, and why each of the others cannot run."""
        wanted, unfit = {}, {}
        for name, attack in self.attacks.items():
            try:
                if why := lacking(attack.needs, view.target.offers):
                    raise UnmetNeedError(f"{why} Try adversary=lira.")
                examiner.folds(attack.disclosure(view))
                wanted[name] = list(attack.requests(view))
            except UnmetNeedError as error:
                unfit[name] = str(error)
        if unfit and not (self.skip_unfit and wanted):
            raise refuse_unfit(unfit)
        if not wanted:
            raise InputError("No adversary is chosen. Try adversary=lira.")
        return wanted, unfit


@dataclass(frozen=True, eq=False)
class MembershipMatch:
    game: MembershipGame
    data: Data
    split: Split
    examiner: "Examiner"
    target: LabTarget
    view: AttackerView
    lab: CachedLab
    wanted: Mapping[str, list[Request]]
    skipped: Mapping[str, str]

    @property
    def shadow_requests(self) -> list[Request]:
        return [request for requests in self.wanted.values() for request in requests]

    @property
    def inputs(self) -> str:
        requests = [self.target.request(self.view.queries), *self.shadow_requests]
        keys = [self.lab.keys(request) for request in requests]
        return digest(keys, self.data.name, self.view.candidates.ids.astype(str))

    def play(self) -> Audit:
        view, lab, split, attacks = self.view, self.lab, self.split, self.game.attacks
        live = any(attacks[n].needs & (Access.NEW_INPUTS | Access.WEIGHTS) for n in self.wanted)
        target_request = self.target.request(view.queries, keep=live)
        lab.run([target_request, *self.shadow_requests])

        guesses, examples, attack_figures = {}, {}, {}
        for name in self.wanted:
            start = time.perf_counter()
            guess, rows = guesses[name], examples[name] = self.examiner.run(attacks[name], view)
            judged = self.examiner.judge(guess, rows)
            for part, own in target_request.recipe.parts(target_request.plans[0]).items():
                within = rows[~split.is_member[rows] | np.isin(rows, own)]
                if split.is_member[within].any():
                    judged.setdefault("parts", {})[part] = self.examiner.judge(guess, within)
            notes = [*guess.notes, *[DIFFERENT_SAMPLES] * judged.get("samples_differ", False)]
            if (size := attacks[name].disclosure(view).group_size) > 1:
                notes.append(f"its figures are for groups of {size} records, not for records.")
            facts = {"chosen": dict(guess.chosen), "notes": notes, "group_size": size}
            attack_figures[name] = judged | facts | {"seconds": time.perf_counter() - start}

        trainings = {"target": lab.trainings([target_request])}
        trainings["shadows"] = lab.trainings(self.shadow_requests)
        figures = {
            "data": data_figures(self.data) | _split_figures(split, ~self.examiner.usable),
            "target": _utility(view.signals, split.is_member, view.records.kind)
            | stage_figures(trainings["target"], lab)
            | privacy_figures(target_request.recipe, view.records, view.training_size),
            "shadows": stage_figures(trainings["shadows"], lab),
            "attacks": attack_figures,
            "skipped": dict(self.skipped),
            "training_seconds": lab.seconds,
            "device": view.recipe.device_type,
        }
        return Audit(
            figures,
            {stage: list(models.values()) for stage, models in trainings.items()},
            view.candidates.ids,
            split.is_member,
            np.argsort(split.rows[: view.candidate_count]),
            guesses,
            examples,
        )


def _check_enough_left(is_member: np.ndarray, duplicated: np.ndarray) -> None:
    if len(np.unique(is_member[~duplicated])) < 2:
        raise InputError(
            "Every member or every non-member has an exact duplicate on the other side, so there "
            "is nothing to tell apart. Remove repeated rows, or keep more columns."
        )


def _utility(signals: Signals, is_member: np.ndarray, kind: Kind) -> Figures:
    figures = figure("train_accuracy", None, None) | figure("test_accuracy", None, None)
    for side, rows in (("train", is_member), ("test", ~is_member)):
        own = signals.records(rows)
        if kind == "classes":
            figures |= accuracy_figure(f"{side}_accuracy", own.predictions, own.labels)
        else:
            for name, values in own.utility.items():
                figures |= mean_figure(f"{side}_{name}", values)
    return figures


def _split_figures(split: Split, duplicated: np.ndarray) -> Figures:
    members = int(split.is_member.sum())
    return {
        "members": members,
        "non_members": len(split.is_member) - members,
        "auxiliary": len(split.records) - len(split.is_member),
        "duplicates_across_split": int(duplicated.sum()),
    }
