"""GP-MIA: a Gaussian process on features of the target's answers, gradients and tangent kernel."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from leaklab.access import Access
from leaklab.attacks.membership.attack import (
    Control,
    Disclosure,
    MembershipAttack,
    ReportSection,
    Scores,
)
from leaklab.attacks.membership.gp_mia.features import (
    Family,
    FeatureExtractor,
    Scope,
    input_statistics,
    rescaled,
)
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.errors import UnmetNeedError
from leaklab.hashing import derive_seed, stream
from leaklab.models.architectures.networks import Mlp
from leaklab.models.plan import Plan
from leaklab.models.store.request import Request
from leaklab.models.torch_model import TorchModel
from leaklab.models.torch_recipe import TorchRecipe
from leaklab.models.training.workers import WorkItem, run_all
from leaklab.settings import listed

_MIN_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class _GpTrainingSet:
    """What the GP learns from: some `rows` of `records`, whose membership is known."""

    records: Records
    rows: np.ndarray
    is_member: np.ndarray
    reference: Records | None


@dataclass(eq=False)
class _Measured:
    """One model. What needs no reference set is computed once for all folds."""

    extractor: FeatureExtractor
    answer: Any
    computed: dict[str, pd.DataFrame] = field(default_factory=dict)

    def features(
        self, records: Records, families: list[Family], training_set: _GpTrainingSet
    ) -> np.ndarray:
        if records.digest not in self.computed:
            found = self.extractor.record_features(records, self.answer(records), families)
            self.computed[records.digest] = found
        table = self.computed[records.digest]
        if "ntk" in families and training_set.reference is not None:
            table = table.join(self.extractor.ntk_features(records, training_set.reference))
        return rescaled(table)


class GpMia(MembershipAttack):
    """
    GP-MIA (Huang, Zhang and Mumtaz, 2025): a Gaussian process on features of the target.

        score = Φ(μ / √(1 + σ²))

    μ and σ² are the mean and the variance of the process at the record's features, which
    `features.py` lists. The odds are then rescaled to the share of members among the candidates.

    `mode=audit` is the paper's: the GP learns from the `known_share` of the candidates whose
    membership is declared. `mode=shadow` learns from one shadow, and is told nothing.

    With a `group_size` above 1, one example is the mean of so many records' features.
    `judge_auxiliary` also gives the mean probability that the auxiliary set was trained on.
    """

    needs = Access.LOSSES

    mode: Literal["audit", "shadow"] = "audit"
    families: Annotated[tuple[Family, ...], BeforeValidator(listed), Field(min_length=1)] = (
        "common",
        "gradient",
        "ntk",
    )
    known_share: float = Field(0.8, gt=0, lt=1)
    group_size: int = Field(1, ge=1)
    judge_auxiliary: bool = False
    references: int = Field(500, ge=1, le=5000)
    parameters: Scope = "auto"
    inducing_points: int = Field(64, ge=2, le=1024)
    steps: int = Field(150, ge=1, le=100_000)
    memory_mb: int = Field(256, ge=1)

    def reads(self, view: AttackerView) -> Access:
        return view.target.offers if self._white_box(view) or self.judge_auxiliary else self.needs

    def disclosure(self, view: AttackerView) -> Disclosure:
        return Disclosure(self.known_share if self.mode == "audit" else 0, self.group_size)

    def requests(self, view: AttackerView) -> list[Request]:
        if not self._families(view):
            raise UnmetNeedError("the NTK needs weights and a reference set. Add other families.")
        if self.judge_auxiliary and (self.mode != "audit" or len(view.auxiliary) < self.group_size):
            raise UnmetNeedError("judge_auxiliary needs mode=audit and a set in dataset.aux_path.")
        rarer = min(view.pool.training_size, view.pool.non_member_count)
        if 0.75 * self.known_share * rarer < _MIN_EXAMPLES * self.group_size:
            raise UnmetNeedError("there are too few records to learn from. Lower group_size.")
        return [] if self.mode == "audit" else [self._shadow(view)]

    def score(self, view: AttackerView) -> Scores:
        families, training_set = self._families(view), self._training_set(view)
        target, untrained_model, shadow = (
            self._measured(view, n) for n in ("target", "untrained", "shadow")
        )
        asked = view.pool.records if self.judge_auxiliary else view.candidates

        def pair(taught: _Measured, tested: _Measured) -> tuple[np.ndarray, np.ndarray]:
            scored = tested.features(asked, families, training_set)
            learned_from = (
                scored
                if self.mode == "audit"
                else taught.features(training_set.records, families, training_set)
            )
            return learned_from[training_set.rows], scored

        tables = {
            "gp": pair(shadow, target),
            "untrained": pair(untrained_model, untrained_model),
            "blind": (
                input_statistics(training_set.records[training_set.rows]).to_numpy(),
                input_statistics(asked).to_numpy(),
            ),
        }
        count = view.pool.candidate_count
        groups = view.disclosed.groups if view.disclosed else np.arange(count)
        all_groups = np.append(groups, count + np.arange(len(asked) - count) // self.group_size)
        share = view.pool.training_size / count
        classify = partial(self._classify, training_set.is_member, share, view.shadows.seed)
        fits = run_all(
            [WorkItem(partial(classify, a, _pooled(b, all_groups))) for a, b in tables.values()]
        )
        (probability, variance), (untrained, _), (blind, _) = fits
        loss = _pooled(view.signals.log_likelihood()[:, None], groups)[:, 0]
        chosen: dict[str, float | str] = {"families": ",".join(families)}
        if target.extractor.model:
            chosen["parameters"] = target.extractor.gradients.scope
        notes = self._notes(view, families)
        if self.judge_auxiliary:
            chosen["auxiliary_probability"] = mean = float(probability[count:].mean())
            notes.append(f"the auxiliary set was trained on with mean probability {mean:.2f}.")
        return Scores(
            probability[:count],
            probability[:count] > 0.5,
            chosen,
            tables["gp"][1][:count],
            notes,
            probabilities=probability[:count],
            uncertainty=variance[:count],
            controls={
                "blind": Control("Blind: the inputs alone", blind[:count], is_blind=True),
                "untrained": Control("An untrained model", untrained[:count], is_blind=True),
                "loss": Control("The loss threshold", loss),
            },
            section=ReportSection(plots_features=True),
        )

    def _classify(
        self,
        is_member: np.ndarray,
        share: float,
        seed: int,
        learned_from: np.ndarray,
        scored: np.ndarray,
        _: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        from leaklab.attacks.membership.gp_mia.classifier import GpClassifier

        size, width = self.group_size, learned_from.shape[1]
        sides = [learned_from[side] for side in (~is_member, is_member)]
        means = [s[: len(s) // size * size].reshape(-1, size, width).mean(axis=1) for s in sides]
        labels = np.repeat([False, True], [len(side) for side in means])
        rng = stream(seed, "attacker", "gp")
        process = GpClassifier.fit(np.vstack(means), labels, self.inducing_points, self.steps, rng)
        probability, variance = process.predict(scored)
        # From the share of members that it learned on, to the share among the candidates.
        odds = share / (1 - share) * (1 - labels.mean()) / labels.mean()
        return odds * probability / (odds * probability + 1 - probability), variance

    def _white_box(self, view: AttackerView) -> bool:
        models_show_weights = self.mode == "audit" or view.shadows.show_weights
        has_weights = Access.WEIGHTS in view.target.offers and models_show_weights
        return has_weights and not view.pool.records.is_sparse

    def _families(self, view: AttackerView) -> list[Family]:
        has_reference = self.mode == "audit" or view.shadows.has_disjoint_data
        return [f for f in self.families if f != "ntk" or (self._white_box(view) and has_reference)]

    def _notes(self, view: AttackerView, families: list[Family]) -> list[str]:
        if not self._white_box(view):
            return ["with no gradients to take, it uses only features of the answers and inputs."]
        if len(families) < len(self.families):
            return ["with no auxiliary reference set, it has no NTK."]
        return []

    def _shadow(self, view: AttackerView) -> Request:
        request = (
            view.disjoint_request()
            if view.shadows.has_disjoint_data
            else view.calibration_request(1)
        )
        return replace(request, keep=self._white_box(view))

    def _training_set(self, view: AttackerView) -> _GpTrainingSet:
        """The reference set is taken out of what is known, so it is neither fitted nor scored."""
        if self.mode == "audit":
            assert view.disclosed
            records, rows, is_member = (
                view.candidates,
                view.disclosed.rows,
                view.disclosed.is_member,
            )
        else:
            request = self._shadow(view)
            records = request.queries if view.shadows.has_disjoint_data else view.candidates
            rows = np.arange(len(records))
            trained = request.plans[0].rows
            is_member = (
                rows < len(trained) if view.shadows.has_disjoint_data else np.isin(rows, trained)
            )
        if "ntk" not in self._families(view):
            return _GpTrainingSet(records, rows, is_member, None)
        # An attacker who is told nothing has no members of the target, so it uses non-members.
        side = np.flatnonzero(is_member == (self.mode == "audit"))
        taken = side[: min(self.references, max(1, len(side) // 4))]
        rest = np.delete(np.arange(len(rows)), taken)
        return _GpTrainingSet(records, rows[rest], is_member[rest], records[rows[taken]])

    def _measured(self, view: AttackerView, role: str) -> _Measured:
        if role == "shadow" and self.mode == "audit":
            role = "target"
        if (self, role) not in view.memo:
            white, model = self._white_box(view), None
            if role == "untrained":
                model = _untrained(view)
                answer: Any = model.query
            elif role == "target":
                model = view.target.reveal() if white else None
                answer = partial(_answers, view)
            else:
                request = self._shadow(view)
                model = view.shadows.store.models(request)[0] if white else None  # type: ignore[assignment]

                def answer(records: Records) -> Signals:
                    return view.shadows.store.signals(request).model(0).records(slice(len(records)))

            extractor = FeatureExtractor(
                model if white else None,
                view.pool.records[:1],
                self.parameters,
                self.memory_mb << 20,
            )
            view.memo[self, role] = _Measured(extractor, answer)
        return view.memo[self, role]


def _answers(view: AttackerView, records: Records) -> Signals:
    return view.signals if len(records) == view.pool.candidate_count else view.target.query(records)


def _untrained(view: AttackerView) -> TorchModel:
    """The target's kind of network if it is one, with preprocessing fitted on all candidates."""
    recipe: Any = view.shadows.recipe
    while hasattr(recipe, "inner"):
        recipe = recipe.inner
    network = recipe if isinstance(recipe, TorchRecipe) else Mlp()
    plan = Plan(np.arange(view.pool.candidate_count), derive_seed(view.shadows.seed, "untrained"))
    return network.untrained(view.pool.records, plan)


def _pooled(features: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row replaced by the mean of its group."""
    return pd.DataFrame(features).groupby(groups).transform("mean").to_numpy()
