"""From a model's answers, in whatever form and class order, to the outputs that a task reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from leaklab.data.records import Records
from leaklab.data.user.roles import class_positions
from leaklab.errors import InputError, SettingError, data_error
from leaklab.models.external.base import Output, OutputMapping, RawOutput

_SLACK = 1e-4
_SUM_SLACK = 0.05
_BETTER_ORDER = 0.1


def infer_mapping(
    answer: RawOutput,
    classes: tuple[str, ...],
    order: Sequence[str] | None,
    output: Output,
    usual_order: Sequence[str] | None = None,
) -> OutputMapping:
    """
    What form a model's answers have, and which class each of its outputs stands for.

    The outputs follow `order` if that is given. Otherwise unnamed ones follow `usual_order`, by
    default the sorted classes, as scikit-learn numbers them.
    """
    usual = list(usual_order or _sorted(classes))
    output = answer.output if output == "auto" else output
    output = _recognised(answer, classes) if output == "auto" else output
    if output == "labels":
        return OutputMapping(output, _label_columns(answer, classes, order, usual), classes)
    width = max(2, answer.values.reshape(len(answer.values), -1).shape[1])
    names = answer.names if order is None else order
    if order is None and (names is None or _numbers_the_classes(names, usual)):
        as_numbers = pd.to_numeric(pd.Series(classes), errors="coerce")
        numbered = len(usual) != width and as_numbers.isin(range(width)).all()
        names = list(range(width)) if numbered else usual
    assert names is not None
    columns = class_positions(names, classes)
    found = columns[columns >= 0]
    if len(names) != width or len(found) < 2 or len(set(found)) < len(found):
        raise data_error(
            f"The model has {width} outputs{_listing(answer.names)}, which do not fit the data's "
            f"classes{_listing(classes)}.",
            "Give each output's class: 'target.classes=[a,b,…]'. If labels that differ in letter "
            "case are different classes, list the label column in dataset.categorical. If the "
            "model predicts a number, set dataset.task=regression.",
        )
    extra = tuple(str(name) for name, column in zip(names, columns, strict=True) if column < 0)
    columns[columns < 0] = len(classes) + np.arange(len(extra))
    return OutputMapping(output, columns, classes + extra)


def shadow_mapping(
    answer: RawOutput, classes: tuple[str, ...], trained_on: np.ndarray, order: Sequence[str] | None
) -> OutputMapping:
    """The mapping of a shadow, which has fewer outputs if its own labels lacked a class."""
    usual, seen = list(order or _sorted(classes)), np.unique(trained_on)
    if answer.values.reshape(len(answer.values), -1).shape[1] < len(usual):
        places = class_positions(usual, classes)
        usual = [name for name, place in zip(usual, places, strict=True) if place in seen]
    mapping = infer_mapping(answer, classes, None, "auto", usual)
    if mapping.classes != classes:
        raise SettingError(
            "The training function's model has a class that the audited one lacks. Train it on "
            "the labels that the function is given."
        )
    return mapping


def look_like_predicted_numbers(answer: RawOutput, classes: tuple[str, ...]) -> bool:
    """Whether there is one number per row, which can be neither a class nor a score of two."""
    values = answer.values
    if len(classes) <= 2 or values.dtype.kind != "f" or values.size != len(values):
        return False
    fractions = np.unique(values[values % 1 > 0])
    return bool(len(fractions) and (class_positions(list(fractions), classes) < 0).any())


def read_outputs(answer: RawOutput, mapping: OutputMapping | None, records: Records) -> np.ndarray:
    """A model's answers on these records as the outputs that their task reads."""
    if len(answer.values) != len(records):
        raise SettingError("The model does not give one answer per row. Check its output.")
    if mapping:
        return to_logits(answer, mapping)
    values = answer.values.reshape(len(records), -1)
    if not records.task.predicts_a_number:
        return values
    if values.shape[1] > 1 or values.dtype.kind not in "fiu":
        raise SettingError(
            f"The labels are numbers, and the model gives {values.shape[1]} values per row that "
            "are not one number. Multi-output regressors are not supported. If it is a "
            "classifier, set dataset.task=classification."
        )
    _require_finite(values)
    return records.task.standardised(values.astype(np.float64))


def only_labels(logits: np.ndarray) -> np.ndarray:
    """The logits of a model that gives only its likeliest class."""
    return np.where(np.arange(logits.shape[1]) == logits.argmax(axis=1)[:, None], 0.0, -np.inf)


def to_logits(answer: RawOutput, mapping: OutputMapping) -> np.ndarray:
    """A model's answers as logits of the data's classes. One that it lacks has probability 0."""
    count = len(answer.values)
    logits = np.full((count, len(mapping.classes)), -np.inf)
    if mapping.output == "labels":
        codes, said = pd.factorize(answer.values.ravel())
        places = (
            mapping.columns[said.astype(int)]
            if len(mapping.columns)
            else class_positions(said, mapping.classes)
        )
        if (places < 0).any() or (codes < 0).any():
            raise SettingError(
                "The model answers with a class that the data lacks. Check the label."
            )
        logits[np.arange(count), places[codes]] = 0
        return logits
    values = answer.values.reshape(count, -1).astype(np.float64)
    single = values.shape[1] == 1
    if mapping.output == "percentages":
        values /= 100
    if mapping.output == "logits":
        if single:
            is_certain = np.isposinf(values)
            values = np.hstack([np.where(is_certain, -np.inf, 0), np.where(is_certain, 0, values)])
    elif _in_unit_range(values):
        with np.errstate(divide="ignore"):
            values = np.log((np.hstack([1 - values, values]) if single else values).clip(0))
    else:
        raise SettingError(
            "The model's answers are not all in [0, 1]. Set target.output=logits, or "
            "target.output=percentages if they run from 0 to 100."
        )
    _require_finite(values)
    logits[:, mapping.columns] = values
    return logits


def check_outputs(member_labels: np.ndarray, mapping: OutputMapping) -> None:
    """Raise unless the model has an output for every class among its members."""
    lacking = np.setdiff1d(member_labels, mapping.columns)
    if mapping.output != "labels" and len(lacking):
        count = np.isin(member_labels, lacking).sum()
        raise data_error(
            f"The model has no output for the class '{mapping.classes[lacking[0]]}'.",
            f"{count:,} of the rows marked as its training rows have a class that the model "
            "lacks. Check the member column, and spell the labels as they were in training.",
        )


def check_order(
    logits: np.ndarray, labels: np.ndarray, mapping: OutputMapping, who: str = "The model"
) -> None:
    """
    Raise if another order of the classes fits the members far better.

    With its classes mixed up, the leakiest model would look safe.
    """
    size = len(mapping.classes)
    confusion = np.bincount(logits.argmax(axis=1) * size + labels, minlength=size**2).reshape(
        size, -1
    )
    said, meant = linear_sum_assignment(confusion + 0.5 * np.eye(size), maximize=True)
    now, best = np.trace(confusion) / len(labels), confusion[said, meant].sum() / len(labels)
    if best > max(0.5, now + _BETTER_ORDER + 2 / len(labels) ** 0.5):
        columns = mapping.columns if len(mapping.columns) else np.arange(size)
        order = ",".join(f'"{mapping.classes[meant[column]]}"' for column in columns)
        raise InputError(
            f"{who} is right on {now:.0%} of its members, but would be on {best:.0%} if its "
            f"classes were in another order. If they are, add 'target.classes=[{order}]'. "
            "If not, give their true order there.",
            shareable="The model's classes seem to be in another order. Set target.classes.",
        )


def _require_finite(values: np.ndarray) -> None:
    if count := (~np.isfinite(values.max(axis=1))).sum():
        raise SettingError(
            f"The model gives no finite answer for {count:,} rows. Look for missing or extreme "
            "values in them."
        )


def _in_unit_range(values: np.ndarray) -> bool:
    return not ((values < -_SLACK) | (values > 1 + _SLACK)).any()


def _recognised(answer: RawOutput, classes: tuple[str, ...]) -> Output:
    values = answer.values
    if answer.is_plainly_labels:
        return "labels"
    if values.dtype.kind not in "fiu":
        raise SettingError("The model's answers are neither numbers nor one label per row.")
    if values.size == len(values):
        if np.isfinite(values).all() and (values % 1 == 0).all():
            is_class = (class_positions(list(np.unique(values)), classes) >= 0).all()
            if is_class or np.ptp(values) < len(classes):
                return "labels"
        if _in_unit_range(values):
            return "probabilities"
        if len(classes) == 2 and _in_unit_range(values / 100):
            raise SettingError(
                "The model gives one number between 0 and 100 for each row, which could be a "
                "percentage or a logit. Set target.output=percentages or target.output=logits."
            )
        return "logits"
    if not _in_unit_range(values):
        sums_to_100 = np.allclose(values.sum(axis=1), 100, atol=100 * _SUM_SLACK)
        return "percentages" if sums_to_100 and _in_unit_range(values / 100) else "logits"
    if (np.abs(values.sum(axis=1) - 1) > _SUM_SLACK).mean() > 0.01:
        raise SettingError(
            "The model's answers lie in [0, 1] but do not sum to 1. Check that no class is "
            "missing, or set target.output=probabilities or target.output=logits."
        )
    return "probabilities"


def _label_columns(
    answer: RawOutput, classes: tuple[str, ...], order: Sequence[str] | None, usual: Sequence[str]
) -> np.ndarray:
    """Empty where the labels are names, and otherwise the class of each number."""
    said = pd.unique(answer.values.ravel())
    counted = said.dtype.kind in "iuf" and np.isin(said, np.arange(len(order or usual))).all()
    if counted and (order or (class_positions(said, classes) < 0).any()):
        return class_positions(order or usual, classes)
    return np.zeros(0, int)


def _numbers_the_classes(names: Sequence[Any], classes: Sequence[str]) -> bool:
    """Whether the model knows its classes only as 0, 1, 2, … or as False and True."""
    plain = [str(name).lower().removeprefix("label_").removesuffix(".0") for name in names]
    counted = plain in ([str(i) for i in range(len(names))], ["false", "true"])
    return (
        counted and len(names) == len(classes) and bool((class_positions(names, classes) < 0).any())
    )


def _sorted(classes: tuple[str, ...]) -> list[str]:
    numeric = pd.to_numeric(pd.Series(classes), errors="coerce").notna().all()
    return list(classes) if numeric else sorted(classes)


def _listing(names: Sequence[Any] | None) -> str:
    if names is None:
        return ""
    more = ", …" if len(names) > 10 else ""
    return f" ({', '.join(map(str, names[:10]))}{more})"
