"""The membership game. Only this module holds both the scores and the truth."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np

from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.shadows import ShadowSettings
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.dataset import Data, Dataset
from leaklab.data.split import Split, Splitter
from leaklab.defenses.defense import Defense, defend
from leaklab.errors import InputError, UnmetNeedError
from leaklab.hashing import derive_seed
from leaklab.models.lab import Request
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.models.target import Access
from leaklab.pipeline.cache import Training
from leaklab.pipeline.lab import CachedLab, LabTarget
from leaklab.pipeline.metrics import Figures, accuracy_figure, decision_figures, ranking_figures


@dataclass(frozen=True, eq=False)
class Audit:
    """
    Attributes:
        figures: The game's part of `result.json`.
        ids: The candidates, in the order of the data. `is_member` and `scores` follow it.
        scores: By adversary. NaN means not scored.
        features: What each attack model saw, for the adversaries that have one.
        trainings: How the target and the shadows trained.
    """

    figures: Figures
    ids: np.ndarray
    is_member: np.ndarray
    scores: Mapping[str, np.ndarray]
    features: Mapping[str, np.ndarray]
    trainings: Mapping[str, list[Training]]


@dataclass(frozen=True, eq=False)
class MembershipGame:
    """`skip_unfit` lists an adversary that cannot run, where otherwise it is an error."""

    recipe: Recipe
    attacks: Mapping[str, MembershipAttack]
    defenses: Sequence[Defense] = ()
    splitter: Splitter = field(default_factory=Splitter)
    shadows: ShadowSettings = field(default_factory=ShadowSettings)
    seed: int = 0
    skip_unfit: bool = False

    def play(self, dataset: Dataset, data_dir: Path, lab: CachedLab) -> Audit:
        recipe = defend(self.recipe, self.defenses)
        known_defenses = self.defenses if self.shadows.defended else ()
        data = dataset.load(data_dir)
        split = self.splitter.split(data, self.seed)
        duplicated = split.duplicated()
        _check_enough_left(split.is_member, duplicated)
        members = np.flatnonzero(split.is_member)
        plan = Plan(members, derive_seed(self.seed, "target"))
        target = LabTarget(lab, recipe, split.records, plan)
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
        wanted, skipped = self._requests(view)
        shadow_requests = [request for requests in wanted.values() for request in requests]
        live = any(
            self.attacks[name].needs & (Access.NEW_INPUTS | Access.WEIGHTS) for name in wanted
        )
        target_request = target.request(view.queries, keep=live)

        start = time.perf_counter()
        lab.run([target_request, *shadow_requests])
        training_seconds = time.perf_counter() - start

        order = np.argsort(split.rows[: view.candidate_count])
        scores, features, attack_figures = {}, {}, {}
        for name in wanted:
            start = time.perf_counter()
            guess = self.attacks[name].score(view)
            scored = ~duplicated & ~np.isnan(guess.values)
            scores[name] = np.where(scored, guess.values, np.nan)[order]
            if guess.features is not None:
                features[name] = guess.features[order]
            judged = _judge(guess, scored, split.is_member) | {"chosen": dict(guess.chosen)}
            for part, rows in recipe.parts(plan).items():
                within = scored & (~split.is_member | np.isin(np.arange(len(scored)), rows))
                if (within & split.is_member).any():
                    judged.setdefault("parts", {})[part] = _judge(guess, within, split.is_member)
            attack_figures[name] = judged | {"seconds": time.perf_counter() - start}

        trainings = {"target": lab.trainings([target_request])}
        trainings["shadows"] = lab.trainings(shadow_requests)
        figures = {
            "data": _data_figures(data, split, duplicated),
            "target": _utility(view, split.is_member) | _stage(trainings["target"], lab),
            "shadows": _stage(trainings["shadows"], lab),
            "attacks": attack_figures,
            "skipped": skipped,
            "training_seconds": training_seconds,
        }
        return Audit(
            figures,
            view.candidates.ids[order],
            split.is_member[order],
            scores,
            features,
            {stage: list(models.values()) for stage, models in trainings.items()},
        )

    def _requests(self, view: AttackerView) -> tuple[dict[str, list[Request]], dict[str, str]]:
        """Each fit adversary's shadows, and why each of the others cannot run."""
        wanted, unfit = {}, {}
        for name, attack in self.attacks.items():
            try:
                if lacking := attack.needs & ~view.target.offers:
                    raise UnmetNeedError(
                        f"it needs {lacking.describe()}, but this target offers only "
                        f"{view.target.offers.describe()}. Try adversary=correctness."
                    )
                wanted[name] = list(attack.requests(view))
            except UnmetNeedError as error:
                unfit[name] = str(error)
        if unfit and not (self.skip_unfit and wanted):
            raise InputError(
                "\n".join(f"adversary={name} cannot run: {why}" for name, why in unfit.items())
            )
        if not wanted:
            raise InputError("No adversary is chosen. Try adversary=lira.")
        return wanted, unfit


def _check_enough_left(is_member: np.ndarray, duplicated: np.ndarray) -> None:
    if len(np.unique(is_member[~duplicated])) < 2:
        raise InputError(
            "Every member or every non-member has an exact duplicate on the other side, so there "
            "is nothing to tell apart. Remove repeated rows, or keep more columns."
        )


def _judge(guess: Scores, scored: np.ndarray, is_member: np.ndarray) -> Figures:
    figures = ranking_figures(guess.values[scored], is_member[scored])
    if guess.decisions is not None:
        figures |= decision_figures(guess.decisions[scored], is_member[scored])
    return figures


def _utility(view: AttackerView, is_member: np.ndarray) -> Figures:
    predictions, labels = view.signals.predictions, view.candidates.labels
    train = accuracy_figure("train_accuracy", predictions[is_member], labels[is_member])
    return train | accuracy_figure("test_accuracy", predictions[~is_member], labels[~is_member])


def _stage(models: Mapping[str, Training], lab: CachedLab) -> Figures:
    return {
        "count": len(models),
        "trained": len(lab.trained & models.keys()),
        "learned_nothing": sum(not model.learned for model in models.values()),
        "seconds": sum(model.seconds for key, model in models.items() if key in lab.trained),
    }


def _data_figures(data: Data, split: Split, duplicated: np.ndarray) -> Figures:
    members = int(split.is_member.sum())
    return {
        "name": data.name,
        "digest": data.records.digest,
        "records": len(data.records),
        "features": int(np.prod(data.records.shape)),
        "classes": len(data.records.classes),
        "members": members,
        "non_members": len(split.is_member) - members,
        "auxiliary": len(split.records) - len(split.is_member),
        "duplicates_across_split": int(duplicated.sum()),
        "notes": list(data.notes),
    }
