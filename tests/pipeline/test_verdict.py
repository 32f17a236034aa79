import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from leaklab.pipeline import memory
from leaklab.pipeline.bounds import epsilon_bound, roc_band
from leaklab.pipeline.membership import checks
from leaklab.pipeline.membership.risk import risk_by_group
from leaklab.pipeline.membership.verdict import Policy, rule
from leaklab.pipeline.metrics import ranking_figures
from tests.helpers import FEATURES, OWN, fitted, people, pipeline

GATE = (*OWN, "target=file", "target.path=model.joblib", "target.trusted=true", "gate=true")


def save(table, classifier):
    table.drop(columns="joined").to_csv("people.csv", index=False)
    joblib.dump(model := fitted(pipeline(classifier), table), "model.joblib")
    return model


def test_a_sound_model_passes_only_with_its_own_recipe_and_a_strong_attack(leaklab):
    model = save(table := people(5000), LogisticRegression())
    run = leaklab(*GATE, "report.by=[city,age]")
    assert run.gated == (0, "pass")
    found = run.result["assessment"]
    assert all(check["passed"] for check in found["checks"].values())
    assert [len(found["risk"][f"column {name}"]) for name in ("city", "age")] == [3, 5]
    report = (run.folder / "report.html").read_text()
    headings = ["<strong>Pass", "An attacker can", "these attacks only", "95% band", "most exposed"]
    headings += [
        "Risk by class",
        "column city",
        "ε is at least",
        "Self-checks",
        "try next",
        "repeat",
    ]
    assert (np.diff([report.index(heading) for heading in headings]) > 0).all()
    for weaker in ("adversary=loss", "shadows.count=2", "target.training_size=9000"):
        assert leaklab(*GATE, weaker).gated == (4, "inconclusive")
    pd.DataFrame(model.predict_proba(table[FEATURES]), table["person"], model.classes_).to_csv(
        "p.csv"
    )
    assert leaklab(*OWN, "target=predictions", "target.path=p.csv", "gate=true").gated[0] == 4
    assert leaklab("-m", *GATE, "adversary=lira,loss").status == 4


def test_a_leaky_model_fails(leaklab):
    save(people(3000), RandomForestClassifier(20, random_state=0))
    assert leaklab(*GATE).gated == (3, "fail")
    assert leaklab(*GATE[:-1]).gated == (0, "fail")


def test_members_from_another_population_are_inconclusive(leaklab):
    table = people(3000)
    save(table.assign(age=table["age"] + 25 * table["in_train"]), RandomForestClassifier(20))
    run = leaklab(*GATE)
    assert (run.gated, "could explain the result" in run.out) == ((4, "inconclusive"), True)


def test_too_few_non_members_are_inconclusive(leaklab):
    save(people(300), LogisticRegression())
    assert "1,000 non-members" in leaklab(*GATE).out


def test_a_tie_across_the_threshold_blocks_a_pass_and_one_at_the_top_counts():
    others = np.sort(np.arange(2000) < 60) * 1.0
    members = np.sort(np.arange(2000) < 600) * 1.0
    bounds = Policy().bounds({"tied": (members, others)})
    assert (bounds["tied"]["tpr"], bounds["tied"]["tpr_high"] > 0.3) == (0, True)
    sound = {"same_population": checks.same_population(None, 0.01, 0.05)}
    assert rule(Policy(), bounds, 0.5, None, sound, []).verdict == "inconclusive"
    figures = ranking_figures(np.append(2 * members, others), np.arange(4000) < 2000)
    assert figures["tpr_at_fpr_0.001"] == 0.3


def test_without_a_leak_the_epsilon_bound_is_zero_as_often_as_stated():
    rng = np.random.default_rng(0)
    assert sum(epsilon_bound(*rng.normal(size=(2, 1000))) > 0 for _ in range(200)) <= 10


def test_the_epsilon_bound_on_randomised_response():
    rng, truthful = np.random.default_rng(0), special.expit(2)
    said = rng.random((200, 2, 5000)) < np.array([[truthful], [1 - truthful]])
    bounds = np.array([epsilon_bound(*pair * 1.0) for pair in said])
    assert ((bounds >= 1.5) & (bounds <= 2)).mean() >= 0.9


def test_bands_and_intervals_cover_a_known_roc():
    rng, covered = np.random.default_rng(0), []
    truth = special.ndtr(1 + special.ndtri(0.01))
    for _ in range(200):
        members, others = np.sort(rng.normal([[1], [0]], size=(2, 1000)))
        fpr, low, high = roc_band(members, others)
        curve, own = (
            special.ndtr(1 + special.ndtri(fpr)),
            Policy().bounds({"a": (members, others)})["a"],
        )
        groups = {"": pd.Series(["all"] * 2000)}
        ((group,),) = risk_by_group(
            groups, np.append(members, others), np.arange(2000) < 1000, 0.01
        ).values()
        inside = [figures["tpr_low"] <= truth <= figures["tpr_high"] for figures in (own, group)]
        covered.append([((low <= curve) & (curve <= high)).all(), *inside])
    assert (np.mean(covered, axis=0) >= 0.93).all()


def test_small_groups_are_pooled():
    names = pd.Series(["big"] * 200 + [f"person {i}" for i in range(30)])
    (rows,) = risk_by_group({"": names}, np.arange(230.0), np.arange(230) % 2 == 0, 0.01).values()
    assert {row["group"] for row in rows} == {"big", "(small groups, pooled)"}


@pytest.mark.parametrize("arguments", ["target.hidden=[65536,65536,65536]", "shadows.count=1024"])
def test_what_cannot_fit_in_memory_is_refused_with_the_estimate(leaklab, monkeypatch, arguments):
    monkeypatch.setattr(memory, "memory_limit", lambda: 600 << 20)
    assert "This job needs about" in leaklab(arguments).err
