import numpy as np
import pytest

from leaklab.data.named.fraud import Fraud
from leaklab.data.named.svhn import Svhn
from leaklab.data.named.wikitext import WikiText
from tests.helpers import people

GP = ("adversary=gp_mia", "adversary.gp_mia.steps=40")
MEMORISER = ("dataset=clusters", "dataset.distance=0", "target.lr=0.03", "split.members=500")
FILE = ("dataset=file", "dataset.path=people.csv", "dataset.label=income", "dataset.id=person")


def test_a_matched_audit_scores_only_what_it_was_not_told(leaklab):
    run = leaklab(*GP, *MEMORISER)
    figures, scores = run.result["attacks"]["gp_mia"], run.scores.dropna()
    assert (len(scores), scores["is_member"].sum()) == (200, 100)
    assert scores["gp_mia"].between(0, 1).all()
    assert (scores["gp_mia_uncertainty"] > 0).all()
    assert figures["auc_low"] > 0.6
    assert figures["brier_score"] == pytest.approx(
        ((scores["gp_mia"] - scores["is_member"]) ** 2).mean()
    )
    assert (set(figures["controls"]), figures["samples_differ"]) == (
        {"blind", "untrained", "loss"},
        False,
    )
    report = (run.folder / "report.html").read_text()
    for text in ("Reliability", "PCA", "t-SNE", "Called member", "An untrained model"):
        assert text in report
    assert "not leakage" not in report


def test_shifted_non_members_are_not_called_leakage(leaklab):
    run = leaklab(*GP, "dataset=clusters", "shift.kind=noise", "target.epochs=1")
    assert run.result["attacks"]["gp_mia"]["controls"]["blind"]["auc"] > 0.8
    for text in (run.out, (run.folder / "report.html").read_text()):
        assert "a difference between the two samples, not leakage" in text


def test_groups_are_surer_than_records_and_can_judge_a_whole_set(leaklab):
    options = ("adversary.gp_mia.group_size=10", "adversary.gp_mia.judge_auxiliary=true")
    figures = leaklab(*GP, *MEMORISER, *options).result["attacks"]["gp_mia"]
    assert (figures["members"], figures["group_size"]) == (10, 10)
    assert figures["auc"] > 0.95
    assert figures["chosen"]["auxiliary_probability"] < 0.2 < 0.8 < figures["member_probability"]


def test_a_black_box_on_a_users_file_is_cross_fitted_with_the_features_it_offers(leaklab):
    people().to_csv("people.csv", index=False)
    run = leaklab(*GP, *FILE, "dataset.member=in_train", "target=forest", "target.trees=10")
    assert run.scores["gp_mia"].notna().all()
    assert run.result["attacks"]["gp_mia"]["chosen"]["families"] == "common,gradient"
    assert "only features of the answers" in run.out
    refused = leaklab(*GP, "target=forest", "adversary.gp_mia.families=ntk")
    assert "the NTK needs weights" in refused.err


def test_language_models_are_ordinary_targets(leaklab, generated_data, tmp_path):
    text = ("dataset=wikitext2", f"dataset.path={generated_data}", "dataset.length=16")
    model = ("target=gpt2_tiny", "target.layers=1", "target.width=32", "target.lr=0.01")
    run = leaklab(*text, *model, "target.epochs=30", "shadows.count=4")
    assert run.result["target"]["train_loss"] < run.result["target"]["test_loss"]
    assert [run.result["attacks"][n]["auc"] > 0.85 for n in ("loss", "lira", "rmia")] == [True] * 3
    answers = [f for f in tmp_path.glob("cache/*/*.safetensors") if f.stem != "model"]
    assert max(file.stat().st_size for file in answers) < 62 * 16 * 4 * 4 + 200


def test_regressors_are_ordinary_targets(leaklab):
    result = leaklab("dataset=diabetes", "target=mlp_regressor", "target.lr=0.01").result
    assert result["target"]["train_error"] < 0.2 < result["target"]["test_error"]
    assert min(figures["auc"] for figures in result["attacks"].values()) > 0.75


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dataset=diabetes", "Try target=mlp_regressor"),
        ("dataset=diabetes target=mlp_regressor adversary=shokri", "it needs probabilities"),
        ("dataset=diabetes target=mlp_regressor defense=top_k", "needs a classifier"),
        ("dataset=clusters shift.kind=augmented", "needs images"),
        ("adversary=gp_mia adversary.gp_mia.group_size=200", "groups"),
    ],
)
def test_bad_input(leaklab, arguments, message):
    assert message in leaklab(*arguments.split()).err


def test_the_publishers_formats(generated_data):
    svhn, fraud = (kind(path=generated_data).load(generated_data).records for kind in (Svhn, Fraud))
    assert (svhn.labels[:2].tolist(), svhn.inputs[0, :, 5, 7].tolist()) == ([0, 9], [1, 0, 0])
    assert (fraud.inputs.shape, fraud.labels.sum()) == ((200, 29), 50)


def test_real_fraud_and_text(real_data):
    fraud, text = Fraud(path=real_data).load(real_data), WikiText().load(real_data).records
    assert ("subset" in fraud.name, fraud.records.labels.sum()) == (True, 492)
    assert (text.inputs.shape, len(text.classes), text.classes[0]) == ((2000, 128), 8000, "<unk>")
    assert np.unique(text.inputs, axis=0).shape == text.inputs.shape
