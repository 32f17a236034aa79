"""Verdicts that rest on retrained models. Synthetic data, unless a test takes the real sets."""

import joblib
import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import special
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

import leaklab
from leaklab.attacks.membership.calibration import shadow_masks
from leaklab.errors import LeaklabError
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.recipe import RecipeLeakage
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal
from tests.helpers import halves, measurements

QUICK = {"adversary": "lira"}


def leaky():
    return LGBMClassifier(n_estimators=20, learning_rate=0.5, verbose=-1, n_jobs=1)


def outcome(report):
    return report.verdict, report.result["assessment"]["basis"]


def reasons(report):
    return " ".join(report.result["assessment"]["reasons"])


def test_a_harmless_model_of_all_the_rows_passes_and_says_what_that_rests_on():
    x, y = measurements(2000)
    report = leaklab.audit(LogisticRegression().fit(x, y), x, y)
    found = report.result["assessment"]
    assert outcome(report) == ("pass", "recipe")
    assert "40 models that were retrained by the same recipe, each on 1,800 rows" in repr(report)
    assert (found["tpr_high"] < 0.05, found["epsilon_lower_bound"]) == (True, None)
    assert (report.result["target"]["test_accuracy"], report.result["data"]["non_members"]) == (
        None,
        0,
    )
    assert report.scores["meta"].notna().all()
    assert "these figures are of retrained models" in report.html


def test_a_leaky_model_of_all_the_rows_fails():
    x, y = measurements(1200)
    report = leaklab.audit(leaky().fit(x, y), x, y, np.ones(1200, int), **QUICK)
    assert outcome(report) == ("fail", "recipe")
    assert report.result["attacks"]["lira"]["auc_low"] > 0.6


def test_a_harmless_function_cannot_pass_a_model_that_it_did_not_train():
    x, y = measurements(1200)
    model = leaky().fit(x, y).predict_proba
    report = leaklab.audit(
        model, x, y, train_function=lambda *rows: LogisticRegression().fit(*rows)
    )
    assert outcome(report) == ("inconclusive", "recipe")
    assert "fit its training rows as the shadows fit theirs? No" in reasons(report)


def test_nor_one_that_memorises_some_rows_while_its_mean_loss_stays_the_same():
    x, y = measurements(1200)
    plain = LogisticRegression().fit(x, y)

    def model(rows):
        lead = np.where(rows.index < 240, 0.5, -0.08)
        return special.expit(plain.decision_function(rows) + lead * (2 * y[rows.index] - 1))

    report = leaklab.audit(model, x, y, train_function=lambda *rows: clone(plain).fit(*rows))
    assert report.result["assessment"]["checks"]["resemblance"]["passed"]
    assert (report.verdict, "model's own members" in reasons(report)) == ("inconclusive", True)


def test_names_that_were_added_to_the_file_after_fitting_rule_out_a_pass():
    x, y = measurements(1200)
    model = LogisticRegression().fit(x, y)
    model.trained_on_ = set(x["x0"][:600])
    report = leaklab.audit(model, x, y, adversary="stored_data")
    assert "stored_data finds 50% of the model's own members" in reasons(report)


def test_without_a_hold_out_it_asks_for_the_recipe_and_for_attacks_that_can_be_rehearsed():
    x, y = measurements(300)
    model = LogisticRegression().fit(x, y)
    with pytest.raises(LeaklabError, match=r"(?s)No rows are marked as held out.*def fit"):
        leaklab.audit(model.predict_proba, x, y)
    with pytest.raises(LeaklabError, match="only against rows that were held out"):
        leaklab.audit(model, x, y, adversary="quantile")
    with pytest.raises(LeaklabError, match="it takes 20 shadows"):
        leaklab.audit(model, x, y, settings={"shadows.count": 10})


def test_a_sweep_without_a_hold_out_is_summarised(leaklab):
    x, y = measurements(300)
    x.assign(y=y).to_csv("t.csv", index=False)
    joblib.dump(LogisticRegression().fit(x, y), "m.joblib")
    run = leaklab(
        *("-m", "seed=0,1", "dataset=file", "dataset.path=t.csv", "dataset.label=y"),
        *("target=file", "target.path=m.joblib", "target.trusted=true"),
        *("adversary=lira", "shadows.count=20"),
        tracked=True,
    )
    assert [result["assessment"]["basis"] for result in run.results] == ["recipe"] * 2
    assert "lira" in (run.folder / "summary.html").read_text()


def by_time(model, **more):
    x, y = measurements(2400)
    x["x5"] += np.linspace(0, 4, 2400)
    early = np.arange(2400) < 1600
    return leaklab.audit(model.fit(x[early], y[early]), x, y, early, **more)


def test_after_a_split_by_time_the_recipe_can_fail_a_model_unasked():
    report = by_time(leaky(), **QUICK)
    assert (outcome(report), report.result["assessment"]["tpr"]) == (("fail", "recipe"), None)


def test_after_a_split_by_time_a_pass_must_be_asked_for():
    unasked = by_time(LogisticRegression(), **QUICK)
    assert (unasked.verdict, "policy.basis=recipe" in reasons(unasked)) == ("inconclusive", True)
    asked = by_time(LogisticRegression(), settings={"policy.basis": "recipe"})
    assert outcome(asked) == ("pass", "recipe")
    assert "each on 1,440 rows, where this one had 1,600" in repr(asked)


@pytest.mark.parametrize(
    ("model", "verdict"),
    [(LogisticRegression(), "pass"), (ExtraTreesClassifier(5, min_samples_leaf=2), "fail")],
)
def test_a_study_of_400_rows(model, verdict):
    (x, y), member = measurements(400), halves(400, 0.8)
    report = leaklab.audit(model.fit(x[member], y[member]), x, y, member)
    assert outcome(report) == (verdict, "recipe")
    assert "each on 320 rows, where this one had 320" in repr(report)


def simulated(rng, records, share, shadows, kind):
    """Scores on shadows that share their records, and the recipe's true TPR at 1% FPR."""
    is_in = shadow_masks(records, round(share * records), shadows, int(rng.integers(10**9)))
    noise, cut = rng.normal(size=is_in.shape), -special.ndtri(0.01)
    mu = Policy().curve.mu
    if kind == "a few leak":
        exposed = rng.random(records) < 0.04
        return Rehearsal(noise + 5 * exposed * is_in, is_in), 0.96 * 0.01 + 0.04 * special.ndtr(
            5 - cut
        )
    if kind == "records persist":
        noise = 0.8 * rng.normal(size=records) + 0.6 * noise
    if kind == "shadows differ":
        noise = 0.6 * rng.normal(size=(shadows, 1)) + 0.8 * noise
    return Rehearsal(noise + mu * is_in, is_in), 0.05


@pytest.mark.parametrize("runs", [40, pytest.param(1000, marks=pytest.mark.soak)])
@pytest.mark.parametrize("kind", ["even", "a few leak", "records persist", "shadows differ"])
@pytest.mark.parametrize(
    ("records", "share", "shadows"), [(200, 0.9, 60), (400, 0.8, 50), (2000, 0.9, 40)]
)
def test_the_intervals_cover_and_a_recipe_at_the_limit_seldom_passes_or_fails(
    runs, kind, records, share, shadows
):
    rng, covered, passed, failed = np.random.default_rng(0), [], [], []
    for _ in range(runs):
        rehearsal, truth = simulated(rng, records, share, shadows, kind)
        recipe = RecipeLeakage(Policy(), {"a": rehearsal}, np.ones(records, bool), [], 0)
        tpr = recipe.estimates["a"]
        covered.append(tpr.low <= truth <= tpr.high)
        passed.append(tpr.high < truth)
        failed.append(bool(recipe.failures))
    print(kind, records, *(f"{np.mean(one):.3f}" for one in (covered, passed, failed)))
    slack = 2 * np.sqrt(0.05 / runs)
    assert np.mean(covered) >= 0.95 - slack
    assert (np.mean(passed) <= 0.025 + slack, np.mean(failed) <= 0.01 + slack) == (True, True)


@pytest.mark.soak
def test_the_recipes_tpr_is_never_clearly_below_the_models(real_data):
    """Each model is audited against its hold-out, and again as if there were none."""
    pytest.importorskip("xgboost")
    from tests.trust.model_suite import HARMLESS, LEAKY

    cases = [LEAKY[n] for n in (0, 3, 4, 5, 8, 10, 11, 16)] + [HARMLESS[n] for n in (0, 3, 5, 11)]
    below = []
    for case in cases:
        model, x, y, member = case.draw(real_data, 0)
        model.fit(x[member], y[member])
        answers = {"policy.release": "answers"}
        on_model = leaklab.audit(model, x, y, member, settings=answers | {"policy.basis": "model"})
        on_recipe = leaklab.audit(model, x[member], y[member], settings=answers)
        found, retrained = on_model.result["assessment"], on_recipe.result["assessment"]
        figures = [
            [round(one[f"tpr{end}"] or 0, 3) for end in ("", "_low", "_high")]
            for one in (found, retrained)
        ]
        print(case, on_model.verdict, figures[0], on_recipe.verdict, figures[1])
        if retrained["tpr_high"] is None or retrained["tpr_high"] < found["tpr_low"]:
            below.append(str(case))
    assert below == []
