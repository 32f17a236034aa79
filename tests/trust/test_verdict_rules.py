"""Ordinary ways in which a leaky model could pass, or a harmless one could not. Synthetic data."""

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import leaklab
from leaklab.access import Access
from leaklab.attacks.membership.defaults import default_attacks
from tests.helpers import ROOT, halves, measurements

QUICK = {"adversary": "lira"}
"""Enough wherever the test is of a fail or of one check, not of a pass."""


def boosted(**settings):
    return LGBMClassifier(**{"n_estimators": 40, "verbose": -1, "n_jobs": 1} | settings)


def with_codes(c):
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["code"]), remainder="passthrough"
    )
    return make_pipeline(encoder, LogisticRegression(C=c))


def audit(model, x, y, member, fitted_on=None, **arguments):
    rows = member if fitted_on is None else fitted_on
    return leaklab.audit(model.fit(x[rows], y[rows]), x, y, member, **arguments)


def reasons(report):
    return " ".join(report.result["assessment"]["reasons"])


def failed_checks(report):
    checks = report.result["assessment"]["checks"]
    return {name for name, check in checks.items() if check["passed"] is False}


def test_an_exposed_rare_class_fails_the_model_and_is_named():
    x, _ = measurements(6000)
    y = np.where(np.arange(6000) < 70, "ill", "well")
    report = audit(boosted(), x, y, halves(6000), **QUICK)
    assert (report.verdict, "class 'ill'" in reasons(report)) == ("fail", True)
    assert report.result["assessment"]["bounds"]["lira"]["tpr_low"] < 0.05


def test_an_exposed_group_rules_out_a_pass_once_it_is_given():
    x, y = measurements(5000)
    is_rare = np.arange(5000) < 100
    x["code"] = np.where(is_rare, np.arange(5000).astype(str), "usual")
    x["site"] = is_rare * 1
    report = audit(with_codes(3), x, y, halves(5000), settings={"report.by": "site"})
    assert report.verdict != "pass"
    assert "group '1' of column site" in reasons(report)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("inverted", "probably inverted"),
        ("another split", "from another split"),
        ("refitted", "refitted on all rows"),
        ("another file", "another model's file"),
        ("swapped columns", "another order"),
    ],
)
def test_a_table_that_is_not_the_models_gets_its_likely_cause(mistake, cause):
    x, y = (np.asarray(part) for part in measurements(3000))
    member, model = halves(3000), boosted()
    rows = {
        "inverted": ~member,
        "another split": halves(3000, seed=1),
        "refitted": member | ~member,
    }
    model.fit(x[rows.get(mistake, member)], y[rows.get(mistake, member)])
    if mistake == "another file":
        model.fit(*(np.asarray(part) for part in measurements(1500, seed=9)))
    if mistake == "swapped columns":
        x = x[:, [2, 1, 0, 3, 4, 5]]
    report = leaklab.audit(model, x, y, member, **QUICK)
    assert (report.verdict != "pass", "resemblance" in failed_checks(report)) == (True, True)
    assert cause in report.result["assessment"]["checks"]["resemblance"]["cure"]
    assert report.result["assessment"]["tpr_high"] is None


@pytest.mark.parametrize("library", ["lightgbm", "tree", "xgboost"])
def test_trees_tell_that_the_table_lacks_most_of_their_training_rows(library):
    x, y = measurements(7000)
    model = boosted(n_estimators=5, num_leaves=4)
    if library == "tree":
        model = DecisionTreeClassifier(max_depth=2)
    if library == "xgboost":
        model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, max_depth=2)
    model.fit(x[:5000], y[:5000])
    report = leaklab.audit(model, x[3000:], y[3000:], np.arange(4000) < 2000, **QUICK)
    assert (report.verdict, "same_inputs" in failed_checks(report)) == ("inconclusive", True)
    assert "all of its training rows" in reasons(report)


def test_lira_on_a_forest_is_on_a_par_with_rmia():
    x, y = measurements(3000, share=0.12)
    forest = RandomForestClassifier(40, min_samples_leaf=2, random_state=0)
    result = audit(forest, x, y, halves(3000), adversary=["lira", "rmia"]).result
    lira, rmia = (result["assessment"]["shadows"][name]["tpr"] for name in ("lira", "rmia"))
    assert (result["attacks"]["lira"]["chosen"]["signal"], lira > 0.85 * rmia) == ("arcsine", True)


def test_hidden_sample_weights_are_noticed():
    x, y = measurements(3000, share=0.15)
    member = halves(3000)
    model = LogisticRegression().fit(x[member], y[member], sample_weight=1 + 3 * y[member])
    report = leaklab.audit(model, x, y, member, **QUICK)
    assert (failed_checks(report), "sample weights" in reasons(report)) == ({"resemblance"}, True)


def test_wrongly_stated_torch_settings_are_noticed():
    x, y = measurements(600)
    inputs, member = torch.tensor(x.to_numpy(), dtype=torch.float32), halves(600)
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(6, 64), torch.nn.ReLU(), torch.nn.Linear(64, 2))
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(200):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(
            network(inputs[member]), torch.tensor(y[member])
        ).backward()
        optimizer.step()
    for epochs, is_like in ((200, True), (50, False)):
        stated = {"target.training": {"epochs": epochs, "batch_size": 300, "lr": 0.01}}
        report = leaklab.audit(network, x, y, member, settings=stated, **QUICK)
        assert report.result["assessment"]["checks"]["resemblance"]["passed"] is is_like


def test_an_uneven_split_gets_the_shadows_that_every_attack_needs():
    x, y = measurements(3000)
    settings = {"policy.basis": "model", "policy.release": "answers"}
    result = audit(LogisticRegression(), x, y, halves(3000, share=0.9), settings=settings).result
    assert (result["shadows"]["count"], result["skipped"]) == (20, {})
    assert list(result["assessment"]["shadows"]) == ["loss", "lira", "rmia", "meta"]


@pytest.mark.parametrize(
    ("settings", "missing"),
    [
        ({"adversary": "lira"}, "loss, rmia, meta, stored_data"),
        ({"adversary.meta.epochs": 1}, "meta"),
    ],
)
def test_a_pass_needs_every_default_attack(settings, missing):
    x, y = measurements(4000)
    report = audit(LogisticRegression(), x, y, halves(4000), settings=settings)
    assert (report.verdict, f"{missing} did not run" in reasons(report)) == ("inconclusive", True)


def test_the_attacks_that_a_pass_needs_are_those_of_the_default_config():
    listed = yaml.safe_load((ROOT / "leaklab/conf/adversary/default.yaml").read_text())["defaults"]
    assert list(default_attacks(~Access.TOKEN_LOSSES)) == listed


def test_a_class_that_was_oversampled_before_the_split_is_unscored_and_blocks_the_pass():
    x, y = measurements(4000, share=0.01)
    rows = np.concatenate([np.arange(4000), *[np.flatnonzero(y)] * 10])
    x, y = x.iloc[rows].reset_index(drop=True), y[rows]
    report = audit(LogisticRegression(), x, y, halves(len(y)), **QUICK)
    assert "members in class '1' are scored" in reasons(report)


@pytest.mark.parametrize(("rows", "share"), [(400, 0.8), (600, 0.5)])
def test_a_small_study_that_plainly_leaks_fails(rows, share):
    x, y = measurements(rows)
    report = audit(ExtraTreesClassifier(20, random_state=0), x, y, halves(rows, share), **QUICK)
    assert (report.verdict, "beyond the limit's curve" in reasons(report)) == ("fail", True)


def test_the_step_offered_to_a_small_harmless_study_leads_to_a_pass():
    x, y = measurements(1400)
    report = audit(LogisticRegression(), x, y, halves(1400), settings={"policy.basis": "model"})
    assert (report.verdict, failed_checks(report)) == ("inconclusive", {"records"})
    offered = dict(word.rstrip(".").split("=") for word in reasons(report).split() if "=" in word)
    offered["policy.basis"] = "model"
    assert audit(LogisticRegression(), x, y, halves(1400), settings=offered).verdict == "pass"


@pytest.mark.parametrize("model", [DecisionTreeClassifier(max_depth=3), DummyClassifier()])
def test_ties_do_not_block_a_harmless_model(model):
    x, y = measurements(4000)
    report = audit(model, x, y, halves(4000))
    assert report.verdict == "pass", reasons(report)


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.soak) for s in (1, 2, 3))])
def test_a_harmless_model_passes_at_any_seed(seed):
    x, y = measurements(6000)
    report = audit(LogisticRegression(), x, y, halves(6000, 0.75), settings={"seed": seed})
    found = report.result["assessment"]
    assert (report.verdict, found["tpr_high"] < 0.05) == ("pass", True)
    assert found["strongest"] == max(found["shadows"], key=lambda n: found["shadows"][n]["tpr"])
    assert "can pick out at least" in repr(report)


def test_after_a_split_by_time_the_confounded_figures_are_withheld():
    x, y = measurements(3000)
    x["day"] = np.arange(3000)
    report = audit(LogisticRegression(max_iter=1000), x, y, np.arange(3000) < 1500, **QUICK)
    found = report.result["assessment"]
    assert (report.verdict, "same_population" in failed_checks(report)) == ("inconclusive", True)
    withheld = [found[key] for key in ("tpr", "tpr_low", "precision", "epsilon_lower_bound")]
    assert {*withheld, found["bounds"]["lira"]["tpr"], found["risk"]["class"][0]["tpr"]} == {None}
    assert ("ε is at least" in report.html, "are withheld" in report.html) == (False, True)


def test_a_stand_in_gives_no_upper_limit_and_says_what_a_pass_takes():
    x, y = measurements(2400)
    member = halves(2400)
    model = boosted().fit(x[member], y[member])
    report = leaklab.audit(lambda rows: model.predict_proba(rows), x, y, member, **QUICK)
    assert report.result["assessment"]["tpr_high"] is None
    assert "no upper limit" in repr(report)


def test_rows_that_are_all_alike_fail_the_duplicate_and_memoriser_checks():
    x, y = measurements(2400)
    x = pd.DataFrame({"level": np.where(np.arange(2400) < 200, x["x0"], x["x0"] > 0)})
    report = audit(LogisticRegression(), x, y, halves(2400), **QUICK)
    assert {"duplicates", "memoriser"} <= failed_checks(report)


class Rounded(LogisticRegression):
    digits = 16

    def predict_proba(self, rows):
        return super().predict_proba(rows).round(self.digits)


def test_answers_that_were_rounded_after_fitting_are_noticed():
    x, y = measurements(2400)
    member = halves(2400)
    model = Rounded().fit(x[member], y[member])
    model.digits = 2
    assert "ties" in failed_checks(leaklab.audit(model, x, y, member, **QUICK))
