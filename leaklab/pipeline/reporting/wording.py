"""Names and figures in words, for the console and the reports alike."""

_NAMES = {
    "auc": "AUC",
    "aupr": "AUPR",
    "tpr_at_fpr_0.01": "TPR at 1% FPR",
    "tpr_at_fpr_0.001": "TPR at 0.1% FPR",
    "f1": "F1",
    "subgroup_f1": "Subgroup F1",
    "train_rmse": "Train RMSE",
    "test_rmse": "Test RMSE",
    "train_r2": "Train R²",
    "test_r2": "Test R²",
}


def metric_name(key: str) -> str:
    """A metric's key as a heading. In `controls/blind/auc`, the last owner is named too."""
    *owners, metric = key.split("/")
    name = _NAMES.get(metric, metric.replace("_", " ").capitalize())
    return f"{name}, {owners[-1]}" if owners else name


def measure_name(key: str) -> str:
    """A measure of utility within a sentence."""
    return {"rmse": "RMSE", "r2": "R²"}.get(key, key)


def figure(value: float) -> str:
    """A number of any size with three decimals, or with as many digits as matter."""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"


def percent(share: float) -> str:
    """A fraction as a percentage of three digits."""
    return f"{100 * share:.3g}%"
