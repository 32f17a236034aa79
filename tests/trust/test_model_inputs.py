"""The model and its shadows get the data as the user's own code would pass it."""

import importlib
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from lightgbm import LGBMClassifier, early_stopping
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import leaklab as package
from leaklab.errors import InputError, LeaklabError
from leaklab.models.training import workers
from tests.helpers import QUICK, command, halves, measurements

ROWS = 600
MEMBER = halves(ROWS)
FILE = ("dataset=file", "dataset.path=rows.csv", "dataset.label=y", "dataset.member=m")
JOBLIB = ("target=file", "target.path=model.joblib", "target.trusted=true")
FEW = {"adversary": ["loss", "lira"], "shadows.count": 8}
FEW_WORDS = ("adversary=[loss,lira]", "shadows.count=8")


def with_zip(kind="int64"):
    x, y = measurements(ROWS)
    codes = np.random.default_rng(0).integers(100, size=ROWS)
    if kind == "zeros":
        return x.assign(zip=[f"{code:05d}" for code in codes]), y
    values = pd.Series(codes + 1000) if kind == "int64" else pd.Series(codes).map("z{}".format)
    return x.assign(zip=values.astype(kind)), y


def one_hot(columns, numbers="passthrough"):
    numeric = make_column_selector(pattern="x")
    parts = (OneHotEncoder(handle_unknown="ignore"), columns), (numbers, numeric)
    return make_pipeline(make_column_transformer(*parts), LogisticRegression(C=10, max_iter=500))


def save(model, x, y):
    joblib.dump(model.fit(x[MEMBER], y[MEMBER]), "model.joblib")
    x.assign(y=y, m=MEMBER).to_csv("rows.csv", index=False)
    return model


def assert_faithful(result, scores, probabilities, y):
    """The target's own answers were scored, and its shadows are like it."""
    np.testing.assert_allclose(scores["loss"], np.log(probabilities[range(len(y)), y]), atol=1e-5)
    checks = result["assessment"]["checks"]
    assert result["shadows"]["own_recipe"]
    assert [checks[name]["passed"] for name in ("resemblance", "same_inputs")] == [True] * 2, checks


@pytest.mark.parametrize("kind", ["int64", "zeros"])
@pytest.mark.parametrize("setting", [(), ("dataset.categorical=[zip]",)])
def test_codes_in_a_csv_reach_an_encoder_as_it_knows_them(leaklab, kind, setting):
    x, y = with_zip(kind)
    model = save(one_hot(["zip"]), x, y)
    run = leaklab(*FILE, *JOBLIB, *FEW_WORDS, *setting)
    assert_faithful(run.result, run.scores, model.predict_proba(x), y)


def test_a_frame_with_a_column_of_another_type_is_refused():
    x, y = with_zip()
    model = one_hot(["zip"]).fit(x[MEMBER].astype({"zip": str}), y[MEMBER])
    with pytest.raises(InputError, match=r"knows values such as '10\d\d' in column 'zip'"):
        package.audit(model, x, y, MEMBER)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
def test_a_sparse_matrix_stays_sparse(layout):
    x, y = measurements(ROWS)
    x = sparse.csr_matrix(x.where(x > -0.3, 0))
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=10).fit(x[MEMBER], y[MEMBER])
    assert not np.allclose(model.predict_proba(x), model.predict_proba(x.toarray()), atol=0.05)
    report = package.audit(model, layout(x), y, MEMBER, settings=FEW)
    assert_faithful(report.result, report.scores, model.predict_proba(x), y)


@pytest.mark.parametrize(
    ("kind", "wrap"),
    [
        ("object", lambda model: VotingClassifier([("only", model)], voting="soft")),
        ("object", lambda model: CalibratedClassifierCV(model, cv=2)),
        ("category", lambda model: model),
    ],
)
def test_a_selector_by_type_chooses_the_same_columns_for_the_shadows(leaklab, kind, wrap):
    x, y = with_zip(kind)
    model = save(wrap(one_hot(make_column_selector(dtype_include=kind))), x, y)
    run = leaklab(*FILE, *JOBLIB, *FEW_WORDS)
    assert_faithful(run.result, run.scores, model.predict_proba(x), y)


@pytest.mark.parametrize("library", ["lightgbm", "scikit-learn"])
def test_boosted_trees_in_a_pipeline_get_their_categories_from_a_csv(leaklab, library):
    x, y = with_zip("category")
    trees = LGBMClassifier(n_estimators=10, verbose=-1)
    trees = trees if library == "lightgbm" else HistGradientBoostingClassifier(max_iter=10)
    model = save(make_pipeline(trees), x, y)
    run = leaklab(*FILE, *JOBLIB, *FEW_WORDS)
    assert_faithful(run.result, run.scores, model.predict_proba(x), y)


def categories_only(frame):
    return list(frame.select_dtypes("category"))


def test_shadows_that_get_other_features_rule_out_a_pass(leaklab):
    save(one_hot(categories_only), *with_zip("category"))
    found = leaklab(*FILE, *JOBLIB, *FEW_WORDS).result["assessment"]
    assert found["checks"]["same_inputs"]["passed"] is False
    assert "the types that they had in training" in found["checks"]["same_inputs"]["cure"]


def test_xgboost_from_its_own_file_is_not_reported_as_its_own_recipe():
    xgboost, (x, y) = pytest.importorskip("xgboost"), measurements(ROWS)
    trained = xgboost.XGBClassifier(n_estimators=5, max_depth=1).fit(x[MEMBER], y[MEMBER])
    trained.save_model("model.json")
    (loaded := xgboost.XGBClassifier()).load_model("model.json")
    lost = package.audit(loaded, x, y, MEMBER, settings=FEW).result
    assert (lost["shadows"]["own_recipe"], lost["verdict"]) == (False, "inconclusive")
    assert "not the settings" in lost["assessment"]["reasons"][0]
    by_default = xgboost.XGBClassifier().fit(x[MEMBER], y[MEMBER])
    assert package.audit(by_default, x, y, MEMBER, settings=FEW).result["shadows"]["own_recipe"]


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_shadows_stop_where_the_model_stopped_early(library):
    x, y = measurements(ROWS)
    validation = {"eval_set": [measurements(300, seed=1)]}
    if library == "lightgbm":
        model = LGBMClassifier(n_estimators=300, verbose=-1)
        validation["callbacks"] = [early_stopping(5, verbose=False)]
    else:
        make = pytest.importorskip("xgboost").XGBClassifier
        model, validation["verbose"] = make(n_estimators=300, early_stopping_rounds=5), False
    model.fit(x[MEMBER], y[MEMBER], **validation)
    report = package.audit(model, x, y, MEMBER, settings=FEW)
    assert_faithful(report.result, report.scores, model.predict_proba(x), y)


@pytest.mark.parametrize("kind", [torch.int64, torch.float64])
@pytest.mark.parametrize("by_function", [False, True])
def test_a_torch_module_gets_the_type_that_it_takes(kind, by_function):
    x, y = measurements(ROWS)
    torch.manual_seed(0)
    if kind == torch.int64:
        array = (x.rank(pct=True) * 9).to_numpy(int)
        layers = torch.nn.Embedding(10, 3), torch.nn.Flatten(), torch.nn.Linear(18, 2)
    else:
        array, layers = x.to_numpy(), [torch.nn.Linear(6, 2).double()]

    def train(module, inputs, labels):
        assert inputs.dtype == kind
        optimizer = torch.optim.Adam(module.parameters(), 0.05)
        for _ in range(30):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(module(inputs), labels).backward()
            optimizer.step()

    train(
        module := torch.nn.Sequential(*layers), torch.tensor(array[MEMBER]), torch.tensor(y[MEMBER])
    )
    stated = {"target.training": {"epochs": 30, "batch_size": 300, "lr": 0.05}}
    how = {"train_function": train, "settings": FEW} if by_function else {"settings": FEW | stated}
    report = package.audit(module, array, y, MEMBER, **how)
    probabilities = module(torch.tensor(array)).softmax(1).detach().numpy()
    assert_faithful(report.result, report.scores, probabilities, y)
    assert any("cache is off" in note for note in report.result["data"]["notes"]) == by_function


def test_onnx_weights_are_read_from_beside_the_model(leaklab):
    from onnx import TensorProto, helper, numpy_helper, save_model

    x, y = measurements(ROWS)
    x.assign(y=y, m=MEMBER).to_csv("rows.csv", index=False)
    weights = np.array([[0, 1], [0, 0.5], *[[0, 0]] * 4], np.float32)
    Path("export").mkdir()
    for path, own in (("model.onnx", 0.1 * weights), ("export/model.onnx", weights)):
        ends = [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, w])
            for n, w in (("x", 6), ("z", 2))
        ]
        nodes = [helper.make_node("MatMul", ["x", "w"], ["z"])]
        graph = helper.make_graph(
            nodes, "g", ends[:1], ends[1:], [numpy_helper.from_array(own, "w")]
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        location = f"{Path(path).parent.name}.data"
        save_model(model, path, save_as_external_data=True, location=location, size_threshold=0)
    Path("export.data").write_bytes(Path(".data").read_bytes())
    run = leaklab(*FILE, "target=file", "target.path=export/model.onnx", "adversary=loss")
    margin = (x["x0"] + x["x1"] / 2) * (2 * y - 1)
    np.testing.assert_allclose(run.scores["loss"], -np.logaddexp(0, -margin), atol=1e-5)


def test_a_multi_label_model_is_named_as_unsupported():
    x, y = measurements(ROWS)
    labels = np.column_stack([y, x["x2"] > 0])
    model = MLPClassifier((4,), solver="lbfgs", tol=1).fit(x[MEMBER], labels[MEMBER])
    for given in (y, labels):
        with pytest.raises(InputError, match=r"ulti-label .* not supported"):
            package.audit(model, x, given, MEMBER)


class ByIndex(TransformerMixin, BaseEstimator):
    """Reads the frame's index, as a join with another table does."""

    def fit(self, frame, labels=None):
        self.feature_names_in_ = np.array(frame.columns, object)
        return self

    def transform(self, frame):
        return frame.assign(parity=[int(name[1:]) % 2 for name in frame.index])


def test_a_frames_index_reaches_the_model_and_names_the_rows():
    x, y = measurements(ROWS)
    x.index = pd.Index(
        [f"p{n}" for n in np.random.default_rng(0).permutation(ROWS)], name="patient"
    )
    model = make_pipeline(ByIndex(), LogisticRegression()).fit(x[MEMBER], y[MEMBER])
    for named in ({}, {"id": "patient"}):
        report = package.audit(model, x, y, MEMBER, settings=FEW, **named)
        assert report.scores["id"].tolist() == x.index.tolist()
        assert_faithful(report.result, report.scores, model.predict_proba(x), y)


def test_auxiliary_rows_and_the_gate_work_from_python():
    x, y = with_zip("category")
    model = one_hot(["zip"]).fit(x[MEMBER], y[MEMBER])
    x.assign(y=y)[:50].to_csv("more.csv", index=False)
    arguments = model, x.assign(y=y), "y", MEMBER
    with pytest.raises(LeaklabError, match="Verdict: inconclusive") as raised:
        package.audit(*arguments, settings=FEW | {"dataset.aux_path": "more.csv", "gate": True})
    assert raised.value.report.result["data"]["auxiliary"] == 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"settings": {"target.training": {"epochs": 1, "batch_size": 9}}}, "training has no use"),
        ({"settings": {"dataset.label": "x0"}}, "as an argument"),
        ({"settings": {"target": {"trusted": True}}}, "these are in memory"),
        ({"settings": {"tracking.uri": "sqlite:///a.db"}}, "without output_dir"),
        ({"settings": {"game.trials": 3}}, "no use in a membership audit"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(arguments, message):
    x, y = measurements(ROWS)
    with pytest.raises(InputError, match=message):
        package.audit(lambda rows: rows["x0"].to_numpy(), x, y, MEMBER, **arguments)


TRAINING = """
import torch
from settings.values import EPOCHS

class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(6, 2)

def train(module, inputs, labels):
    from late import RATE
    optimizer = torch.optim.SGD(module.parameters(), RATE)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(module(inputs), labels).backward()
        optimizer.step()
"""


def test_the_cache_follows_a_users_imports(leaklab, monkeypatch):
    x, y = measurements(ROWS)
    x.assign(y=y, m=MEMBER).to_csv("rows.csv", index=False)
    torch.save(
        {"weight": torch.tensor([[0.0] * 6, [1, 0, 0, 0, 0, 0]]), "bias": torch.zeros(2)}, "net.pt"
    )
    Path("settings").mkdir()
    files = {"own_training": TRAINING, "settings/__init__": "", "settings/values": "EPOCHS = 5"}
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def trained(reload=True, **changes):
        for name, code in (files | {"late": "RATE = 0.1"} | changes).items():
            Path(f"{name}.py").write_text(code)
        for name in ("own_training", "settings", "settings.values", "late") if reload else ():
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        own = ("target.module=own_training.Net", "target.train_function=own_training.train")
        job = (*FILE, "target=file", "target.path=net.pt", *own, "adversary=loss", "policy=none")
        return leaklab(*job).result["models_trained"]

    assert [trained(), trained(), trained(late="RATE = 0.2")] == [1, 0, 1]
    # An edit that is not loaded yet must not file the old code's model under the new code.
    longer = {"settings/values": "EPOCHS = 500"}
    assert [trained(reload=False, **longer), trained(**longer), trained(**longer)] == [1, 1, 0]


@pytest.mark.parametrize("pattern", ["*.safetensors", "training.json"])
def test_a_damaged_cache_file_of_full_length_is_rebuilt(leaklab, tmp_path, pattern):
    first = leaklab(*QUICK, "adversary=lira")
    for file in tmp_path.glob(f"cache/*/{pattern}"):
        content = file.read_bytes()
        zeroed = content[:-2000] + bytes(2000)
        file.write_bytes(content.replace(b"true", b"null") if "json" in pattern else zeroed)
    again = leaklab(*QUICK, "adversary=lira")
    assert again.result["models_trained"] == 5
    pd.testing.assert_frame_equal(again.scores, first.scores)


class WantsThreads(LogisticRegression):
    def fit(self, rows, labels):
        LGBMClassifier(n_estimators=2, num_threads=2, verbose=-1).fit(rows, labels)
        return super().fit(rows, labels)


def test_models_that_ask_for_threads_do_not_hang_the_workers(all_cores):
    script = f"""
import sys
sys.path.append({str(Path(__file__).parents[2])!r})
from tests.trust.test_model_inputs import *
x, y = measurements(ROWS)
for model in (LGBMClassifier(n_estimators=5, num_threads=2, verbose=-1), WantsThreads()):
    print(package.audit(model.fit(x[MEMBER], y[MEMBER]), x, y, MEMBER, settings=FEW).verdict)
"""
    done = subprocess.run([command("python"), "-c", script], capture_output=True, timeout=200)
    assert done.stdout.count(b"inconclusive") == 2, done.stderr


def test_spawned_workers_keep_scikit_learns_settings(monkeypatch, all_cores):
    monkeypatch.setattr(workers, "_can_fork", lambda: False)
    x, y = measurements(ROWS)
    by_name = make_column_transformer(("passthrough", ["x0", "x1"]))
    with sklearn.config_context(transform_output="pandas"):
        model = make_pipeline(StandardScaler(), by_name, LogisticRegression())
        report = package.audit(model.fit(x[MEMBER], y[MEMBER]), x, y, MEMBER, settings=FEW)
        assert_faithful(report.result, report.scores, model.predict_proba(x), y)
