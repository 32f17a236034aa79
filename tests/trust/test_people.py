"""Audits by person, and noticing people where none are declared. Synthetic unless it says so."""

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import leaklab
from leaklab.attacks import Lira
from leaklab.attacks.membership.calibration import shadow_masks
from leaklab.attacks.membership.lira import _on_means_by_person
from leaklab.data.dataset import Data
from leaklab.data.people import People
from leaklab.data.records import Records
from leaklab.data.splits.membership import Splitter
from leaklab.errors import LeaklabError
from leaklab.pipeline.audits.membership.verdict.twins import share_with_near_twins
from tests.helpers import halves, visits

PEOPLE = 2200
TABLE, LABELS, PERSON = visits(PEOPLE)
BY_PERSON, BY_ROW = halves(PEOPLE)[PERSON], halves(len(PERSON))
ANSWERS = {"policy.release": "answers"}


def boosted():
    return LGBMClassifier(n_estimators=30, learning_rate=0.2, verbose=-1, n_jobs=1)


def audit(model, member, rows=slice(None), **more):
    x, y, member = TABLE[rows], LABELS[rows], member[rows]
    return leaklab.audit(model.fit(x[member], y[member]), x, y, member, **more)


def reasons(report):
    return " ".join(report.result["assessment"]["reasons"])


def test_split_by_person_a_leaky_model_fails_and_its_rates_count_people():
    report = audit(boosted(), BY_PERSON, person=PERSON, adversary="lira", settings=ANSWERS)
    lira, found = report.result["attacks"]["lira"], report.result["assessment"]
    assert (report.verdict, found["unit"], found["basis"]) == ("fail", "person", "model")
    assert (lira["members"], lira["non_members"]) == (1100, 1100)
    assert report.result["data"]["people"] == {"members": 1100, "non_members": 1100}
    assert (report.scores.groupby("person")["lira"].nunique() == 1).all()
    assert "of the people in the training data" in repr(report)


def test_split_by_person_a_harmless_model_passes_but_not_with_its_people_undeclared():
    assert audit(LogisticRegression(), BY_PERSON, person=PERSON).verdict == "pass"
    undeclared = audit(LogisticRegression(), BY_ROW, slice(4000))
    assert (undeclared.verdict, "dataset.person=" in reasons(undeclared)) == ("inconclusive", True)


def test_split_by_row_the_recipe_is_audited_by_person():
    rows = slice(6000)
    report = audit(boosted(), BY_ROW, rows, person=PERSON[rows], adversary="lira", settings=ANSWERS)
    found = report.result["assessment"]
    assert (report.verdict, found["basis"], found["unit"]) == ("fail", "recipe", "person")
    assert "people have rows both among the members and" in found["basis_in_words"]
    assert report.scores["lira"].notna().tolist() == BY_ROW[rows].tolist()
    assert report.result["target"]["test_accuracy"] > 0.5


def test_the_leaves_are_solved_for_people_and_give_more_than_for_rows():
    only = {"adversary": "leaf_statistics", "settings": {"policy": "none"}}
    by_person, by_row = (
        audit(boosted(), BY_PERSON, person=person, **only).result["attacks"]["leaf_statistics"]
        for person in (PERSON, None)
    )
    assert by_person["tpr_at_fpr_0.01_low"] > by_row["tpr_at_fpr_0.01_high"]


def test_no_shadow_has_a_part_of_a_person_and_sizes_are_judged_apart():
    rng, seen = np.random.default_rng(0), []
    rows = np.flatnonzero((PERSON < 300) & (rng.random(len(PERSON)) < (PERSON % 3 + 1) / 3))

    def fit(inputs, labels):
        seen.append(inputs.index)
        return LogisticRegression().fit(inputs, labels)

    x, y, member = TABLE.iloc[rows], LABELS[rows], BY_PERSON[rows]
    model, settings = fit(x[member], y[member]), {"shadows.count": 6}
    report = leaklab.audit(
        model,
        x,
        y,
        member,
        person=PERSON[rows],
        train_function=fit,
        settings=settings,
        adversary=["lira", "rmia", "quantile"],
    )
    sizes = pd.Series(PERSON[rows]).value_counts()
    for index in seen:
        counts = pd.Series(PERSON[index]).value_counts()
        assert counts.sort_index().equals(sizes[counts.index].sort_index())
    assert (len(seen), len({len(set(PERSON[index])) for index in seen})) == (7, 1)
    groups = {row["group"] for row in report.result["assessment"]["risk"]["rows per person"]}
    assert {"4 to 7", "8 to 15"} <= groups
    assert report.result["attacks"]["quantile"]["members"] == len(set(PERSON[rows][member]))


def test_twenty_rows_with_a_small_shift_each_give_the_known_auc():
    """Φ(μ·√(g/2)) is 0.736 for μ = 0.2 and g = 20."""
    rng, people = np.random.default_rng(0), People(np.repeat(np.arange(3000), 20), True)
    is_in = shadow_masks(3000, 1500, 130, 0)[:, people.of_row]
    signals = rng.normal(size=is_in.shape) + 0.2 * is_in
    compare = _on_means_by_person(lambda *a: Lira().compare(*a, pooled=True), people)
    scores = compare(signals[0], signals[2:], is_in[2:])
    assert roc_auc_score(is_in[0], scores) == pytest.approx(special.ndtr(0.2 * 10**0.5), abs=0.025)


@given(st.lists(st.integers(0, 30), min_size=60, max_size=90), st.integers(0, 99))
def test_the_pipelines_own_split_divides_no_person(names, seed):
    names = np.array([*names, *range(8)])
    rows = np.arange(len(names))
    records = Records(rows, rows[:, None], 0 * rows, ("a",), people=names)
    split = Splitter().split(Data("made up", records), seed)
    parts = np.r_[split.is_member, np.full(len(names) - len(split.is_member), 2)]
    assert (pd.Series(parts).groupby(split.records.people).nunique() == 1).all()
    assert len(set(split.records.people[parts == 1])) == len(set(names)) // 4
    assert sorted(split.rows) == list(rows)


def test_from_files_a_person_may_be_spelt_in_two_ways_and_be_one_of_the_features(leaklab):
    table = TABLE[:2000].assign(y=LABELS[:2000], patient=[f"P{n}" for n in PERSON[:2000]])
    train, test = table[BY_ROW[:2000]], table[~BY_ROW[:2000]]
    encoder = (OneHotEncoder(handle_unknown="ignore"), ["patient"])
    model = make_pipeline(
        make_column_transformer(encoder, remainder="passthrough"), LogisticRegression()
    )
    joblib.dump(model.fit(train.drop(columns="y"), train["y"]), "m.joblib")
    train.to_csv("train.csv", index=False)
    test.assign(patient=test["patient"].str.lower()).to_csv("test.csv", index=False, sep=";")
    run = leaklab(
        *(
            "dataset=file",
            "dataset.path=train.csv",
            "dataset.test_path=test.csv",
            "dataset.label=y",
        ),
        *("dataset.person=patient", "target=file", "target.path=m.joblib", "target.trusted=true"),
        *("adversary=stored_data", "shadows.count=20", "gate=true"),
    )
    both = len(set(train["patient"]) & set(test["patient"]))
    assert (run.gated, f"{both} of the 200 people" in run.out) == ((3, "fail"), True)
    assert "OneHotEncoder.categories_ holds rare values" in run.out
    assert ">P1" in (run.folder / "records.html").read_text()
    assert "P1" not in (run.folder / "result.json").read_text()


def test_people_on_both_sides_need_the_models_recipe():
    model = LogisticRegression().fit(TABLE[BY_ROW], LABELS[BY_ROW])
    with pytest.raises(LeaklabError, match=r"(?s)rows both among.*def fit"):
        leaklab.audit(model.predict_proba, TABLE, LABELS, BY_ROW, person=PERSON)


def twins_in(table):
    table = np.random.default_rng(0).permutation(np.asarray(table, np.float32))
    rows = np.arange(len(table))
    return share_with_near_twins(Records(rows, table, 0 * rows, ("a",)))


def repeated(rng, width, rows, noise):
    people = rng.normal(size=(6000 // rows, width))
    return np.repeat(people, rows, axis=0) + noise * rng.normal(size=(6000, width))


def basic_facts(rng):
    facts = [rng.integers(18, 90, 600), rng.integers(2, size=600), rng.integers(300, size=600)]
    facts.append(rng.normal(170, 9, 600).round())
    return np.c_[np.repeat(np.transpose(facts), 10, axis=0), rng.normal(size=(6000, 8))]


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: repeated(rng, 6, 10, 0.1),
        lambda rng: repeated(rng, 20, 10, 0.5),
        lambda rng: repeated(rng, 10, 2, 0.1),
        lambda rng: repeated(rng, 10, 30, 0.2),
        lambda rng: repeated(rng, 900, 10, 0.5),
        lambda rng: np.c_[repeated(rng, 4, 10, 0), rng.normal(size=(6000, 6))],
        basic_facts,
    ],
)
def test_repeated_people_are_noticed(make):
    assert twins_in(make(np.random.default_rng(1))) > 0.45


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(4000, 1)),
        lambda rng: rng.normal(size=(4000, 30)),
        lambda rng: rng.normal(size=(4000, 3)).round(1),
        lambda rng: rng.random((4000, 12)) < 0.3,
        lambda rng: rng.integers(30, size=(8000, 3)),
        lambda rng: rng.normal(size=(4000, 1)) + 0.01 * rng.normal(size=(4000, 10)),
        lambda rng: make_blobs(4000, 10, centers=30, random_state=0)[0],
        lambda rng: load_digits().data,
        lambda rng: load_breast_cancer().data,
        lambda rng: load_diabetes().data,
    ],
)
def test_independent_rows_have_few_near_twins(make):
    assert twins_in(make(np.random.default_rng(1))) < 0.2


@pytest.mark.parametrize("name", ["adult", "bank", "location", "fraud"])
def test_near_twins_in_real_tables(real_data, name):
    pytest.importorskip("xgboost")
    from tests.trust.model_suite import table

    rows = pd.get_dummies(table(real_data, name).drop(columns="y"))
    shares = [
        twins_in(rows),
        twins_in(rows[:: len(rows) // 2000]),
        twins_in(rows[:500].loc[lambda t: t.index.repeat(3)]),
    ]
    print(name, shares)
    assert max(shares[:2]) < 1 / 3 < shares[2]
