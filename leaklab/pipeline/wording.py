"""Figures and cautions in words, for the console and the report alike."""

from collections.abc import Mapping
from typing import Any

COLUMNS = ("auc", "tpr_at_fpr_0.01", "tpr_at_fpr_0.001", "accuracy")
_NAMES = {
    "auc": "AUC",
    "aupr": "AUPR",
    "tpr_at_fpr_0.01": "TPR at 1% FPR",
    "tpr_at_fpr_0.001": "TPR at 0.1% FPR",
    "f1": "F1",
    "subgroup_f1": "Subgroup F1",
}


def metric_name(key: str) -> str:
    *owners, metric = key.split("/")
    name = _NAMES.get(metric, metric.replace("_", " ").capitalize())
    return f"{name}, {owners[-1]}" if owners else name


def with_interval(figures: Mapping[str, Any], name: str) -> str:
    if figures.get(name) is None:
        return "n/a"
    mark = "" if figures.get(f"{name}_reliable", True) else "*"
    return (
        f"{figures[name]:.3f} [{figures[name + '_low']:.3f}, {figures[name + '_high']:.3f}]{mark}"
    )


def title(result: Mapping[str, Any]) -> str:
    names = result["names"]
    defense = "" if names["defense"] == "none" else f" with {names['defense']}"
    return f"{names['target']}{defense} on {result['data']['name']}"


def notes(result: Mapping[str, Any]) -> list[str]:
    """What a reader must know before trusting the figures."""
    data, found = result["data"], []
    rates = [name for name in COLUMNS if name.startswith("tpr")]
    cells = [(a[n], a[f"{n}_reliable"]) for a in result["attacks"].values() for n in rates]
    if any(value is not None and not reliable for value, reliable in cells):
        found.append("* Unreliable: that FPR allows fewer than 10 false positives here.")
    if any(value is None for value, _ in cells):
        found.append("A TPR of n/a means too few non-members to measure so low an FPR.")
    if count := data["duplicates_across_split"]:
        found.append(
            f"{count:,} candidates have an exact duplicate across the member split, and are "
            "not scored."
        )
    if result["target"]["learned_nothing"]:
        found.append("The target learned nothing: it is no better than guessing one class.")
    if count := result["shadows"]["learned_nothing"]:
        found.append(f"{count} of {result['shadows']['count']} shadows learned nothing.")
    for name, figures in result["attacks"].items():
        if other := figures["chosen"].get("shadow_data"):
            found.append(f"The shadow of {name} learned {other}.")
    found += [f"Skipped {name}: {why}" for name, why in result["skipped"].items()]
    return found + data["notes"]
