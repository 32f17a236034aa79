"""Figures and cautions in words, for the console and the report alike."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

COLUMNS = ("auc", "tpr_at_fpr_0.01", "tpr_at_fpr_0.001", "accuracy")
PROPERTY_COLUMNS = ("accuracy", "estimate", "f1", "subgroup_f1")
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
    low, high = figures[f"{name}_low"], figures[f"{name}_high"]
    span = f"{low:.3f} or more" if high is None else f"{low:.3f}, {high:.3f}"
    return f"{figures[name]:.3f} [{span}]{mark}"


def title(result: Mapping[str, Any]) -> str:
    names = result["names"]
    defense = "" if names["defense"] == "none" else f" with {names['defense']}"
    own = result["config"]["target"]
    source = str(own.get("path") or own.get("name") or "")
    target = source if ":/" in source else PurePath(source).name or names["target"]
    return f"{target}{defense} on {result['data']['name']}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def achievement(result: Mapping[str, Any]) -> str:
    """What the headline attack achieves, in plain words. A better attack may find more."""
    found, fpr = result["assessment"], percent(result["config"]["policy"]["fpr"])
    if found["withheld"]:
        return found["withheld"]
    if found["tpr"] is None:
        return f"There are too few non-members to measure a false-alarm rate as low as {fpr}."
    low = percent(found["tpr_low"])
    if found["tpr_high"] is None:
        span = f"{low} or more with 95% confidence, and this audit can set no upper limit"
    else:
        span = f"with a 95% interval of {low} to {percent(found['tpr_high'])}"
    return (
        f"An attacker can pick out at least {percent(found['tpr'])} of the training records while "
        f"wrongly accusing {fpr} of the others. That is what {found['strongest']} found, {span}."
    )


def headline(result: Mapping[str, Any]) -> str:
    """The setting of the game, and how good the target is."""
    data, target = result["data"], result["target"]
    if game := result.get("property"):
        setting = f"is {game['where']} {100 * game['t0']:g}% or {100 * game['t1']:g}% of the rows?"
    else:
        setting = f"{data['members']:,} members, {data['non_members']:,} non-members."
    measures = [m for m in ("accuracy", "error", "loss") if target.get(f"test_{m}") is not None]
    return setting + "".join(
        f" Train {m} {target[f'train_{m}']:.3f}, test {target[f'test_{m}']:.3f}." for m in measures
    )


def notes(result: Mapping[str, Any]) -> list[str]:
    """What a reader must know before trusting the figures."""
    found = list(_property_notes(result) if "property" in result else _membership_notes(result))
    target, shadows = result["target"], result["shadows"]
    if target["learned_nothing"] and target["count"] == 1:
        found.append("The target learned nothing: it is no better than a constant guess.")
    elif target["learned_nothing"]:
        found.append(f"{target['learned_nothing']} of {target['count']} targets learned nothing.")
    if shadows["learned_nothing"]:
        found.append(f"{shadows['learned_nothing']} of {shadows['count']} shadows learned nothing.")
    if dp := target.get("dp"):
        found.append(
            f"DP-SGD spent ε = {dp['epsilon']:.3g} at δ = {dp['delta']:g} per row. That does not "
            f"cover {'; '.join(dp['uncovered'])}. Its noise is seeded: for study only."
        )
    found += [f"Skipped {name}: {why}" for name, why in result["skipped"].items()]
    return found + result["data"]["notes"]


def _membership_notes(result: Mapping[str, Any]) -> Iterator[str]:
    if result.get("assessment", {}).get("withheld"):
        yield "These figures are not the model's leakage: the two samples differ without it."
    rates = [name for name in COLUMNS if name.startswith("tpr")]
    cells = [(a[n], a[f"{n}_reliable"]) for a in result["attacks"].values() for n in rates]
    if any(value is not None and not reliable for value, reliable in cells):
        yield "* Unreliable: that FPR allows fewer than 10 false positives here."
    if any(value is None for value, _ in cells):
        yield "A TPR of n/a means too few non-members to measure so low an FPR."
    if count := result["data"]["duplicates_across_split"]:
        yield (
            f"{count:,} candidates have an exact duplicate across the member split, and are "
            "not scored."
        )
    for name, figures in result["attacks"].items():
        yield from (f"{name}: {note}" for note in figures["notes"])


def _property_notes(result: Mapping[str, Any]) -> Iterator[str]:
    if source := result["property"]["source"]:
        yield f"Property and shares: {source}."
    if result["config"]["game"]["control"]:
        yield "This is a control: both worlds' targets were drawn at t0."
    for name, figures in result["attacks"].items():
        repeats = [
            f"{figures[key]:,.0f} {where}"
            for key, where in (
                ("repeated_poison_rows", "in the poison"),
                ("repeated_target_rows", "per target"),
                ("repeated_shadow_rows", "per shadow"),
            )
            if figures[key]
        ]
        if repeats:
            yield f"{name}: a pool ran short, so rows repeat: up to {', '.join(repeats)}."
