from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from leaklab import memory
from leaklab.attacks.membership.calibration import shadow_masks
from leaklab.pipeline.audits.membership.verdict import checks
from leaklab.pipeline.audits.membership.verdict.crossing import find_crossing
from leaklab.pipeline.audits.membership.verdict.groups import split_into_groups
from leaklab.pipeline.audits.membership.verdict.leakage import Leakage
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal
from leaklab.pipeline.audits.membership.verdict.rules import Grounds, decide_verdict
from leaklab.pipeline.stats.bounds import epsilon_bound, roc_band
from leaklab.pipeline.stats.metrics import RankingMetrics
from tests.helpers import FEATURES, OWN, fitted, people, pipeline

GATE = (*OWN, "target=file", "target.path=model.joblib", "target.trusted=true", "gate=true")


def save(table, classifier):
    table.drop(columns="joined").to_csv("people.csv", index=False)
    joblib.dump(model := fitted(pipeline(classifier), table), "model.joblib")
    return model


def test_a_sound_model_passes_only_with_its_own_recipe_and_a_strong_attack(leaklab):
    model = save(table := people(3000), LogisticRegression())
    run = leaklab(*GATE, "report.by=[city,age]")
    assert run.gated == (0, "pass")
    found = run.result["assessment"]
    assert all(check["passed"] for check in found["checks"].values())
    assert [len(found["risk"][f"column {name}"]) for name in ("city", "age")] == [3, 5]
    report = (run.folder / "report.html").read_text()
    headings = ["<strong>Pass", "An attacker can", "these attacks only", "95% band", "retrained"]
    headings += [
        "Risk by class",
        "column city",
        "ε is at least",
        "Self-checks",
        "try next",
        "repeat",
    ]
    assert (np.diff([report.index(heading) for heading in headings]) > 0).all()
    said = pd.DataFrame(model.predict_proba(table[FEATURES]), table["person"], model.classes_)
    said.to_csv("p.csv")
    for weaker, reason in (
        ((*GATE, "adversary=loss"), "needs every default attack"),
        ((*GATE, "shadows.count=2"), "needs 8 shadows"),
        ((*GATE, "target.training_size=9000", "adversary=loss"), "fitted on 9,000 rows"),
        (
            (*OWN, "target=predictions", "target.path=p.csv", "gate=true", "adversary=loss"),
            "stand-ins",
        ),
    ):
        run = leaklab(*weaker)
        assert (run.gated, reason in run.out) == ((4, "inconclusive"), True)
    assert leaklab("-m", *GATE, "adversary=default,loss").status == 4


def test_a_leaky_model_fails(leaklab):
    save(people(3000), RandomForestClassifier(20, random_state=0))
    assert leaklab(*GATE, "adversary=lira").gated == (3, "fail")
    assert leaklab(*GATE[:-1], "adversary=lira").gated == (0, "fail")


def test_members_from_another_population_are_inconclusive(leaklab):
    table = people(3000)
    save(table.assign(age=table["age"] + 25 * table["in_train"]), LogisticRegression())
    run = leaklab(*GATE, "adversary=lira")
    assert (run.gated, "could explain the result" in run.out) == ((4, "inconclusive"), True)


def test_too_few_non_members_are_inconclusive(leaklab):
    save(people(300), LogisticRegression())
    assert (
        "Hold out at least 1,000 rows" in leaklab(*GATE, "adversary=lira", "policy.basis=model").out
    )


def leakage(scores, is_member, classes=None, rehearsals=None, seed=0):
    groups = split_into_groups({} if classes is None else {"class": pd.Series(classes)}, is_member)
    usable = np.ones(len(is_member), bool)
    return Leakage(Policy(), scores, is_member, usable, groups, rehearsals or {}, seed)


def verdict(found):
    members, policy = int(found.is_member.sum()), found.policy
    sound = {
        "same_population": checks.same_population(None, policy),
        "records": checks.enough_records(members, len(found.is_member) - members, policy),
    }
    return decide_verdict(found, Grounds(sound)).verdict


def simulated(rng, shift, members, non_members, classes, attacks=4, shadows=4):
    """Independent attacks, each with Gaussian scores whose ROC is known, on target and shadows."""
    count = members + non_members
    is_member, labels = np.arange(count) < members, rng.integers(classes, size=count)
    is_in = rng.random((shadows, count)) < members / count
    scores = {f"a{n}": rng.normal(size=count) + shift * is_member for n in range(attacks)}
    played = {
        name: Rehearsal(rng.normal(size=is_in.shape) + shift * is_in, is_in) for name in scores
    }
    return leakage(scores, is_member, labels, played if shadows else None)


def test_the_limit_is_the_curve_through_the_policys_point():
    policy = Policy()
    assert policy.curve.mu == pytest.approx(2.32635 - 1.64485, abs=1e-5)
    assert policy.curve.tpr_at(0.1) == pytest.approx(0.27424, abs=1e-4)
    assert policy.group_limit == pytest.approx(0.2, abs=0.002)
    assert Policy(max_group_tpr=0.1).group_curve.tpr_at(0.01) == pytest.approx(0.1)


def test_a_crossing_has_the_chance_that_counting_orders_gives():
    """On the diagonal all orders are as likely, and 1 in C(12, 6) puts every member on top."""
    curve = Policy(max_tpr=0.010000001).curve
    crossing = find_crossing(np.arange(6.0, 12), np.arange(6.0), curve, alpha=0.05)
    assert (crossing.found, crossing.accused) == (6, 0)
    assert crossing.chance == pytest.approx(1 / 924, rel=1e-3)


@pytest.mark.parametrize("runs", [100, pytest.param(1000, marks=pytest.mark.soak)])
@pytest.mark.parametrize(
    ("members", "non_members", "attacks", "shadows"),
    [(2000, 2000, 4, 4), (2000, 2000, 1, 0), (320, 80, 4, 4), (9000, 1000, 1, 4)],
)
def test_exactly_at_the_limit_few_pass_and_few_fail(runs, members, non_members, attacks, shadows):
    rng, shift = np.random.default_rng(0), Policy().curve.mu
    found = Counter(
        verdict(simulated(rng, shift, members, non_members, 5, attacks, shadows))
        for _ in range(runs)
    )
    print(dict(found))
    assert max(found["pass"], found["fail"]) <= 0.05 * runs


@pytest.mark.parametrize("runs", [20, pytest.param(1000, marks=pytest.mark.soak)])
def test_at_chance_thirty_classes_pass(runs):
    rng = np.random.default_rng(0)
    found = Counter(verdict(simulated(rng, 0, 3000, 3000, 30)) for _ in range(runs))
    print(dict(found))
    assert found["pass"] >= 0.9 * runs


def test_classes_exactly_at_their_limit_seldom_fail_and_one_far_over_it_does():
    rng, shift = np.random.default_rng(0), Policy().group_curve.mu
    runs = [simulated(rng, shift, 1200, 1200, 20, shadows=0) for _ in range(100)]
    assert sum(any("for groups" in line for line in run.failures) for run in runs) <= 5
    is_member, classes = np.arange(4000) % 2 == 0, np.where(np.arange(4000) < 80, "rare", "usual")
    scores = rng.normal(size=4000) + 4 * (is_member & (classes == "rare"))
    (reason,) = leakage({"a": scores}, is_member, classes).failures
    assert "class 'rare'" in reason


def test_a_class_with_high_scores_on_both_sides_is_not_exposed():
    rng, classes = np.random.default_rng(0), np.where(np.arange(20_000) < 1000, "high", "low")
    scores = rng.normal(size=20_000) + 3 * (classes == "high")
    found = leakage({"a": scores}, rng.random(20_000) < 0.5, classes)
    assert all(row.tpr.value < 0.04 for row in found.risk_tables(found.headline[0])["class"])


def test_ties_count_as_far_as_a_random_choice_among_them_gets():
    """Of the 3% of non-members in the tie a third are accused, so a third of its members found."""
    is_member = np.arange(8000) < 4000
    tied = np.concatenate([np.arange(4000) < 1200, np.arange(4000) < 120]) * 1.0
    found = leakage({"tied": tied}, is_member)
    assert (verdict(found), found.headline[1].value) == ("fail", pytest.approx(0.1, abs=0.03))
    assert Rehearsal(tied[None], is_member[None]).tpr(0.01) == pytest.approx(0.1)
    assert verdict(leakage({"constant": np.zeros(8000)}, is_member)) == "pass"
    metrics = RankingMetrics.of(tied * (1 + is_member), is_member)
    assert metrics.points["tpr_at_fpr_0.001"].tpr.value == 0.3


def test_the_headline_is_chosen_on_the_shadows_unless_the_target_refutes_that():
    rng = np.random.default_rng(0)
    is_member, is_in = rng.random(4000) < 0.5, rng.random((8, 4000)) < 0.5
    played = {
        name: Rehearsal(rng.normal(size=is_in.shape) + shift * is_in, is_in)
        for name, shift in (("weak", 0), ("strong", 0.4))
    }
    noise = rng.normal(size=4000)
    for lead, wanted in ((0.05, "strong"), (2, "weak")):
        scores = {"weak": noise + lead * is_member, "strong": noise}
        assert leakage(scores, is_member, None, played).headline[0] == wanted


def test_the_interval_over_shadows_allows_for_the_reuse_of_records():
    """A tenth of the records leak, in every shadow alike."""
    rng, covered = np.random.default_rng(0), []
    truth = 0.9 * 0.01 + 0.1 * special.ndtr(4 + special.ndtri(0.01))
    for seed in range(150):
        is_in = shadow_masks(1500, 750, 16, seed)
        scores = rng.normal(size=is_in.shape) + 4 * (rng.random(1500) < 0.1) * is_in
        low, high = Rehearsal(scores, is_in).interval(0.01)
        covered.append(low <= truth <= high and high - low < 0.05)
    assert np.mean(covered) >= 0.93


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
        curve = special.ndtr(1 + special.ndtri(fpr))
        found = leakage({"a": np.append(members, others)}, np.arange(2000) < 1000, ["all"] * 2000)
        overall, (group,) = found.headline[1], found.risk_tables(found.headline[0])["class"]
        inside = [tpr.low <= truth <= tpr.high for tpr in (overall, group.tpr)]
        covered.append([((low <= curve) & (curve <= high)).all(), *inside])
    assert (np.mean(covered, axis=0) >= 0.93).all()


def test_small_groups_are_pooled_and_only_those_of_many_rows_are_named():
    names = ["big"] * 200 + [f"person {i}" for i in range(30)] + ["mostly members"] * 25
    is_member = (np.arange(255) % 2 == 0) | (np.arange(255) >= 232)
    rows = leakage({"a": np.arange(255.0)}, is_member, names).risk_tables("a")["class"]
    pool = next(row for row in rows if row.group != "big")
    assert (len(rows), pool.group) == (2, "(small groups, pooled)")
    assert (pool.pooled_groups, pool.pooled) == (31, ["mostly members"])


@pytest.mark.parametrize("arguments", ["target.hidden=[65536,65536,65536]", "shadows.count=1024"])
def test_what_cannot_fit_in_memory_is_refused_with_the_estimate(leaklab, monkeypatch, arguments):
    monkeypatch.setattr(memory, "memory_limit", lambda: 600 << 20)
    assert "This job needs about" in leaklab(arguments).err
