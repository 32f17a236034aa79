import numpy as np
import pandas as pd
import pytest
import yaml

from tests.helpers import ROOT

GAME = [
    *("dataset=file", "dataset.path=shop.csv", "dataset.label=bought"),
    *("property.where=club=gold", "property.t0=0.03", "property.t1=0.15", "game.rows=1000"),
    *("target=mlp", "target.hidden=[]", "target.epochs=12", "target.lr=0.1"),
]
GUESSERS = sorted(
    file.stem
    for file in (ROOT / "leaklab/conf/adversary").glob("*.yaml")
    if ".property." in file.read_text() and file.stem != "snap_size"
)


@pytest.fixture(autouse=True)
def shop():
    rng, rows = np.random.default_rng(0), 9000
    visits, gold = rng.normal(size=rows), rng.random(rows) < 0.3
    bought = visits - 1 - 1.5 * gold + rng.logistic(size=rows) > 0
    table = {"visits": visits, "club": np.where(gold, "Gold", "Basic"), "bought": bought}
    pd.DataFrame(table).to_csv("shop.csv", index=False)


def setting(name):
    own = {
        "snap_existence": ["property.t0=0", "poison.count=8"],
        "snap_label_only": ["defense=label_only"],
        "mahloujifar": [
            *("adversary.mahloujifar.ensemble=4", "adversary.mahloujifar.shadows=20"),
            *("poison.rate=0.05", "defense=label_only"),
        ],
    }
    return [*GAME, f"adversary={name}", *own.get(name, ["poison.rate=0.05"])]


@pytest.mark.parametrize("name", GUESSERS)
def test_each_adversary_tells_the_worlds_apart(leaklab, name):
    assert leaklab(*setting(name), "game.targets=20").result["attacks"][name]["accuracy"] >= 0.85


@pytest.mark.parametrize("name", GUESSERS)
def test_and_is_at_chance_when_both_are_drawn_at_t0(leaklab, name):
    run = leaklab(*setting(name), "game.targets=50", "game.control=true")
    assert abs(run.result["attacks"][name]["accuracy"] - 0.5) < 0.2  # four standard errors


def test_the_size_estimate_follows_the_true_share(leaklab):
    for share in (0.06, 0.3):
        run = leaklab(
            *setting("snap_size"), f"game.share={share}", f"game.targets={1 + 2 * (share < 0.1)}"
        )
        assert run.result["attacks"]["snap_size"]["estimate"] == pytest.approx(share, rel=0.4)


def test_the_planner_the_trials_and_the_report(leaklab):
    run = leaklab(*GAME, "adversary=snap", "adversary.snap.rule=gaussian", "game.trials=3")
    figures, guesses = run.result["attacks"]["snap"], run.scores
    assert 0.005 < figures["poison_rate"] <= 0.1
    assert (len(figures["accuracy_by_trial"]), len(guesses)) == (3, 60)
    assert figures["accuracy"] == (guesses["world"] == guesses["snap"]).mean() > 0.85
    assert 0 < figures["f1_low"] < figures["f1"] < figures["f1_high"] < 1
    report = (run.folder / "report.html").read_text()
    assert "World 1, predicted" in report
    assert "World 0, observed" in report


def test_a_query_budget_binds(leaklab):
    run = leaklab(*setting("snap"), "defense=query_budget", "defense.query_budget.queries=7")
    assert run.result["attacks"]["snap"]["queries"] == 7


def test_repeated_rows_are_counted(leaklab):
    run = leaklab(*GAME, "adversary=snap", "poison.count=800", "game.rows=2000", "game.targets=1")
    assert run.result["attacks"]["snap"]["repeated_poison_rows"] > 300
    assert "rows repeat" in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("property.where=clubs=gold", "Did you mean 'club'?"),
        ("property.where=club=glod", "Did you mean 'gold'?"),
        ("property.where=club", "write column=value"),
        ("property.where=club=1..2", "holds text"),
        ("property.where=visits=50..", "No record of shop.csv has visits=50.."),
        ("property.sub=club=basic adversary.snap.subproperty=true", "0 fresh records"),
        ("property.t0=0.15", "must be below t1"),
        ("property.t1=null", "Add property.t1="),
        ("property.where=null", "needs a property"),
        ("game.rows=5000", "too small for training sets of 5,000"),
        ("poison.rate=0.9", "Over half"),
        ("poison.rate=0.1 poison.count=3", "Give only one"),
        ("shadows.count=3", "Make it even"),
        ("adversary=[snap,lira]", "infers membership"),
        ("adversary=snap_existence", "property.t0=0"),
        ("defense=label_only", "Try adversary=snap_label_only"),
    ],
)
def test_bad_input(leaklab, tmp_path, arguments, message):
    run = leaklab(*GAME, "adversary=snap", *arguments.split())
    assert (run.status, message in run.err) == (1, True), run.err
    assert not list(tmp_path.glob("cache/*"))


def test_the_papers_18_properties_ship_with_their_source():
    files = [f for f in (ROOT / "leaklab/conf/property").glob("*/*") if "cifar" not in str(f)]
    assert len([yaml.safe_load(file.read_text())["property"]["source"] for file in files]) == 18
