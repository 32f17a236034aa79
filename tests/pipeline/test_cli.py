import subprocess
import sys

import joblib
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from leaklab.access import Access
from leaklab.models.architectures.scikit_learn import Logistic
from leaklab.models.training import workers
from tests.helpers import OWN, QUICK, fitted, people, pipeline

FILE = ("dataset=file", "dataset.path=people.csv", "dataset.label=income")
ROLES = ("dataset.member=in_train", "dataset.id=person")


def test_the_default_audit_writes_what_it_promises(leaklab, all_cores):
    run = leaklab()
    result, scores = run.result, run.scores
    assert (result["format"], result["verdict"], result["models_trained"]) == (
        1,
        "inconclusive",
        17,
    )
    assert list(scores) == ["id", "is_member", "loss", "lira", "rmia", "meta"]
    assert result["target"]["train_accuracy"] > result["target"]["test_accuracy"] > 0.9
    for name, figures in result["attacks"].items():
        assert figures["auc"] == pytest.approx(roc_auc_score(scores["is_member"], scores[name]))
        for figure in ("auc", "tpr_at_fpr_0.01", "accuracy", "macro_precision", "macro_recall"):
            assert figures[f"{figure}_low"] <= figures[figure] <= figures[f"{figure}_high"]
        assert figures["tpr_at_fpr_0.001"] is None
    assert (run.folder / "scores.csv").stat().st_mode & 0o077 == 0
    assert (run.folder / "report.html").read_text().count("<svg") == 6
    assert "left" in run.err
    assert "report.html" in run.out


def test_scores_go_to_the_right_people(leaklab):
    table = people()
    table.to_csv("people.csv", index=False)
    run = leaklab(*FILE, *ROLES, "target=forest", "target.trees=30", "adversary=lira")
    assert run.scores["id"].tolist() == table["person"].tolist()
    assert run.result["target"]["train_accuracy"] > 0.98
    assert roc_auc_score(table["in_train"], run.scores["lira"]) > 0.7


def test_duplicates_across_the_split_are_counted_and_not_scored(leaklab):
    table = people().sort_values("in_train", ignore_index=True)
    features = table.columns.drop(["person", "in_train"])
    table.loc[:2, features] = table.loc[237:, features].to_numpy()
    table.to_csv("people.csv", index=False)
    run = leaklab(*FILE, *ROLES, *QUICK)
    assert run.result["data"]["duplicates_across_split"] == 6
    assert np.flatnonzero(run.scores["lira"].isna()).tolist() == [0, 1, 2, 237, 238, 239]
    assert run.result["attacks"]["lira"]["members"] == 117


def test_users_text_stays_text_and_records_stay_out_of_the_report(leaklab):
    name = "<script>é (1).csv"
    table = people().assign(person=["=1+1", "@x", *(f"secret{i}" for i in range(238))])
    table.to_csv(name, index=False)
    run = leaklab("dataset=file", f"dataset.path={name}", "dataset.label=income", *ROLES, *QUICK)
    assert run.scores["id"][:2].tolist() == ["'=1+1", "'@x"]
    report = (run.folder / "report.html").read_text()
    assert "<script>" not in report
    assert "&lt;script&gt;é (1).csv" in report
    assert "secret" in (run.folder / "records.html").read_text()
    assert (run.folder / "records.html").stat().st_mode & 0o077 == 0
    assert (run.folder / "report_without_ids.html").read_text() == report
    for text in (report, run.out, str(run.result)):
        assert "secret" not in text
        assert "oslo" not in text.lower()


def test_an_uneven_share_raises_the_default_number_of_shadows(leaklab):
    run = leaklab("split.members=50", "split.non_members=950", "target.epochs=2", "adversary=lira")
    assert run.result["shadows"]["count"] == 40


def test_a_model_that_learned_nothing_is_flagged(leaklab):
    people().assign(income=["high"] * 230 + ["low"] * 10).to_csv("people.csv", index=False)
    run = leaklab(*FILE, *ROLES, "target=logistic", "target.c=1e-9", "adversary=lira")
    assert run.result["shadows"]["learned_nothing"] == 16
    assert "The target learned nothing" in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("target.epoch=3", "Did you mean 'target.epochs'?"),
        ("+target.epoch=3", "Did you mean 'epochs'?"),
        ("+tracking.url=x", "Did you mean 'uri'?"),
        ("datset=adult", "Did you mean 'dataset'?"),
        ("dataset=locaton", "Did you mean 'location'?"),
        ("adversary=[loss,lra]", "Did you mean 'lira'?"),
        ("adversary=loss,lira", "Add -m to sweep"),
        ("adversary=[]", "No adversary"),
        ("adversary=loss adversary.lira.mode=offline", "add adversary=lira"),
        ("adversary.lira.mode=of", "'online' or 'offline'"),
        ("target.lr=0 target.epochs=x", "target.lr=0 is not allowed: it should be greater than 0"),
        ("seed=-1", "seed=-1 is not allowed"),
        ("seed", "Write key=value"),
        ("shadows.count=1", "at least 2"),
        ("shadows.count=1000000", "less than or equal to 1024"),
        ("split.members=5000", "Lower split.members"),
        ("split.members=800 adversary=ml_leaks_1", "needs 850 auxiliary records"),
        ("dataset=file", "Add dataset.path=…"),
        ("dataset=file dataset.path=people.csv", "Add dataset.label=…"),
        ("dataset=file dataset.path=peple.csv dataset.label=x", "Did you mean 'people.csv'?"),
        ("dataset=file dataset.path=people.csv dataset.label=incom", "Did you mean 'income'?"),
        (" ".join([*FILE, "target=cnn"]), "Use target=mlp"),
        (" ".join([*FILE, *ROLES, "adversary=ml_leaks_1"]), "dataset.aux_path"),
        (" ".join([*FILE, *ROLES, "split.members=5"]), "Unset split.members"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(leaklab, tmp_path, arguments, message):
    people().to_csv("people.csv", index=False)
    run = leaklab(*arguments.split())
    assert run.status == 1
    assert run.err.startswith("Error: ")
    assert message in run.err
    assert not list(tmp_path.glob("cache/*"))


def test_an_adversary_that_needs_what_the_target_lacks(leaklab, monkeypatch):
    monkeypatch.setattr(Logistic, "offers", Access.LABELS)
    run = leaklab("target=logistic", "adversary=[correctness,loss]")
    assert run.status == 1
    assert "adversary=loss cannot run: it needs losses" in run.err


@pytest.mark.parametrize("slip", ["target.epoch=3", "target.epochs=0"])
def test_an_older_result_is_kept_but_never_passes_for_the_new_one(leaklab, slip):
    first = leaklab(*QUICK)
    content = (first.folder / "result.json").read_bytes()
    assert leaklab(slip, folder=first.folder).status == 1
    assert not (first.folder / "result.json").exists()
    assert (first.folder / "previous/1/result.json").read_bytes() == content


def test_an_input_is_never_written_over(leaklab, tmp_path):
    people().to_csv("scores.csv", index=False)
    run = leaklab(
        "dataset=file", "dataset.path=scores.csv", "dataset.label=income", folder=tmp_path
    )
    assert "is an input" in run.err
    assert (tmp_path / "scores.csv").read_text().startswith("person,age")


def test_a_sweep_finishes_its_other_jobs_and_then_fails(leaklab):
    run = leaklab("-m", "target.epochs=1,0,2", "adversary=correctness")
    assert run.status == 1
    assert "1 of 3 jobs have no result" in run.err
    assert "target.epochs=0 is not allowed" in (run.folder / "summary.html").read_text()
    assert "Job 1 failed: target.epochs=0" in run.err
    assert sorted(path.parent.name for path in run.folder.glob("*/result.json")) == ["0", "2"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "leaklab", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "hydra" in imported
    assert not imported & {"torch", "mlflow", "sklearn", "pandas", "numpy"}
    assert "ml_leaks_1" in done.stdout


def test_a_swept_group_takes_settings_that_its_default_lacks(leaklab):
    run = leaklab("-m", "defense=top_k,[top_k,rounding]", "defense.top_k.k=1", *QUICK)
    assert [result["config"]["defense"]["top_k"]["k"] for result in run.results] == [1, 1]


def test_jobs_run_where_workers_cannot_be_forked(leaklab, monkeypatch, all_cores):
    monkeypatch.setattr(workers, "_can_fork", lambda: False)
    joblib.dump(fitted(pipeline(LogisticRegression()), table := people()), "m.joblib")
    table.to_csv("people.csv", index=False)
    own = (*OWN, "target=file", "target.path=m.joblib", "target.trusted=true", "shadows.count=4")
    attacks = ("adversary=[lira,gp_mia]", "adversary.gp_mia.steps=2")
    for job in (QUICK, own):
        assert list(leaklab(*job, *attacks).result["attacks"]) == ["lira", "gp_mia"]
