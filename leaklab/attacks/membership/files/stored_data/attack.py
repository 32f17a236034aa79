"""The attack that looks for the candidates themselves in a model's file."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from leaklab.attacks.membership.attack import Scores
from leaklab.attacks.membership.files.attack import SERVE_ANSWERS, FileAttack, Gaps
from leaklab.attacks.membership.files.stored_data.finding import Finding
from leaklab.attacks.membership.files.stored_data.out_of_bag import find_out_of_bag
from leaklab.attacks.membership.files.stored_data.rows import find_rows
from leaklab.attacks.membership.files.stored_data.values import RareValues
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.people import People
from leaklab.models.external.boosters.kinds import booster_of
from leaklab.models.inspection.contents import Part, StoredArray
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.store.request import Measure
from leaklab.sources import comes_from

_MANY_RARE = 0.01


class StoredData(FileAttack):
    """
    leaklab's own attack: it looks for each candidate's row, or its rare values, in the file.

        score = Σ, over the attributes that match the person, of the share of people they match

    It goes by content, so it needs to know no class. A row is looked for as each step of the
    model receives it. An attribute that matches many outweighs one that matches a few by chance.
    """

    scores_people = True

    def findings(self, view: AttackerView) -> list[Finding]:
        """The target's attributes that match any candidates."""
        return view.remembered(self, lambda: _search(view.file))

    def score(self, view: AttackerView) -> Scores:
        return Scores(_scores(self.findings(view), view.pool.people))

    def on_a_shadow(self, view: AttackerView) -> tuple[Measure, Any]:
        """A shadow still has any attribute that the user deleted, so only the target's count."""
        attributes = sorted({finding.attribute for finding in self.findings(view)})
        return partial(_score_shadow, attributes), attributes

    def has_leads(self, view: AttackerView) -> bool:
        return bool(self.findings(view))

    def gaps(self, view: AttackerView, is_member: np.ndarray) -> Gaps:
        model, size = view.file, int(is_member.sum())
        per_row = [one.attribute for one in model.contents.arrays if _is_per_row(one, model, size)]
        limits = [
            f"{attribute} has one entry for each training row. If the model answers without it, "
            f"delete it before saving; {SERVE_ANSWERS}"
            for attribute in dict.fromkeys(per_row)
        ]
        weights = filter(None, map(_learned_weights, model.contents.parts))
        return Gaps(list(dict.fromkeys(weights)), [*limits, *_hidden_categories(model)])


def _search(model: OpenedModel) -> list[Finding]:
    """One finding per attribute. If it holds whole rows, their values add nothing."""
    found: dict[str, Finding] = {}
    for new in [*find_rows(model), *find_out_of_bag(model), *RareValues(model).find()]:
        if (old := found.setdefault(new.attribute, new)).kind == new.kind:
            found[new.attribute] = replace(
                old,
                matched=old.matched | new.matched,
                is_unmistakable=old.is_unmistakable or new.is_unmistakable,
            )
    return [finding for finding in found.values() if finding.matched.any()]


def _scores(findings: Sequence[Finding], people: People) -> np.ndarray:
    scores = np.zeros(len(people))
    for matched in (people.having(finding.matched) for finding in findings):
        scores += matched * matched.mean()
    return scores[people.of_row]


def _score_shadow(attributes: Collection[str], model: OpenedModel, size: int) -> np.ndarray:
    findings = [finding for finding in _search(model) if finding.attribute in attributes]
    return _scores(findings, People.of(model.records))


def _is_per_row(stored: StoredArray, model: OpenedModel, size: int) -> bool:
    """Whether it has an entry per training row, with more in it than the row's class."""
    values = stored.values
    if values.shape[0] != size:
        return False
    if stored.part and _NETWORK in map(_learned_weights, islice(stored.part.and_owners(), 2)):
        return False  # A layer, or its optimiser's state, may as well have one per unit.
    inputs = [model.table, *model.step_inputs.values()]
    if any(getattr(one, "shape", ())[1:] == (size,) for one in inputs):
        return False  # It may as well have one per feature.
    if isinstance(values, np.ndarray) and values.size == size:
        return len(pd.unique(values.ravel())) > max(1, model.class_count)
    return True


_NETWORK = "a network's weights"


def _learned_weights(part: Part) -> str | None:
    """Weights are searched for copies of rows, but no attack works back from them to members."""
    if comes_from(part.value, "torch") or part.name in ("Keras", "Gemm", "MatMul"):
        return _NETWORK
    names = getattr(part.value, "__dict__", {})
    if "coefs_" in names:
        return _NETWORK
    if "coef_" in names or part.name in ("LinearClassifier", "LinearRegressor"):
        return "a linear model's coefficients"
    return None


def _hidden_categories(model: OpenedModel) -> Iterator[str]:
    for part in model.contents.parts:
        if (booster := booster_of(part.value)) and (places := booster.unreadable_categories()):
            table = pd.DataFrame(model.input_of(part))
            share = RareValues(model).share_with_a_rare_text(table.iloc[:, p] for p in places)
            if share > _MANY_RARE:
                yield (
                    f"The {part.name} keeps its categories in a form that leaklab cannot read, "
                    f"and {share:.0%} of the rows have a category of their own. Leave such "
                    f"columns out, or merge their rare values before training; {SERVE_ANSWERS}"
                )
