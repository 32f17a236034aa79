"""
Models and data as people have them, built with the real libraries on synthetic rows.

Each set-up gives the audit's result, and the model's own answers, worked out without leaklab.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from scipy import special
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, StackingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import resample
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import leaklab
from tests.helpers import pipeline

NUMBERS = ["age", "monthly pay", "visits"]
FEATURES = [*NUMBERS, "city", "branch"]
SETTINGS = {"shadows.count": 8, "adversary": "[loss,lira]"}
SETUPS = {}


@dataclass
class Outcome:
    """`answers` are class probabilities with `truth` as positions, or predicted numbers."""

    result: dict
    answers: Any
    truth: Any
    read: list | None = None

    @property
    def is_scored(self):
        """Where the model reads only a few columns, rows with a twin across the split are not."""
        rows = TABLE[self.read or ["id"]].assign(label=np.asarray(self.truth))
        sides = pd.Series(IS_MEMBER).groupby([rows[name] for name in rows]).transform("nunique")
        return (sides == 1).to_numpy()


def setup(function):
    SETUPS[function.__name__] = function
    return function


def customers(count=600, seed=0):
    """The first half are the training rows."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "monthly pay": rng.normal(2500, 900, count).round(2),
            "visits": rng.poisson(4, count),
            "city": rng.choice(["Oslo", "São Paulo", "New York", "Lagos"], count),
            "branch": rng.choice([11, 25, 30, 47, 52], count),
        }
    )
    signal = (table["monthly pay"] - 2500) / 600 + (table["city"] == "Oslo") + (table.branch == 25)
    noisy = signal + rng.logistic(size=count)
    return table.assign(
        churn=(noisy > 1.2).astype(int),
        tier=pd.cut(noisy, [-99, -0.5, 1.5, 99], labels=["low", "mid", "high"]).astype(str),
        spend=(40_000 + 9000 * noisy).round(2),
        survey_weight=np.where(table["age"] < 30, 6.0, 0.5),
        note=[f"{city} customer {number}" for number, city in enumerate(table["city"])],
        id=[f"{number:05d}" for number in range(count)],
    )


TABLE = customers()
IS_MEMBER = np.arange(len(TABLE)) < len(TABLE) // 2
TRAIN, TEST = TABLE[IS_MEMBER], TABLE[~IS_MEMBER]
TIER = pd.factorize(TABLE["tier"], sort=True)[0]
SCALED = StandardScaler().fit_transform(TABLE[NUMBERS]).astype(np.float32)
TYPED = TABLE[FEATURES].astype({"city": "category", "branch": "category"})


def in_python(model, inputs, labels, **arguments):
    """Audits with the training rows and the test rows given apart."""
    half = len(TRAIN)
    test = inputs[half:], labels[half:]
    return leaklab.audit(
        model, inputs[:half], labels[:half], test=test, settings=SETTINGS, **arguments
    ).result


def by_command(run, label, *words, columns=FEATURES, ending="csv"):
    """Audits from two files."""
    for name, rows in {"train": TRAIN, "test": TEST}.items():
        rows, path = rows[["id", *columns, label]], f"{name}.{ending}"
        rows.to_excel(path, index=False) if ending == "xlsx" else rows.to_csv(path, index=False)
    files = f"dataset.path=train.{ending}", f"dataset.test_path=test.{ending}"
    settings = [f"{key}={value}" for key, value in SETTINGS.items()]
    roles = f"dataset.label={label}", "dataset.id=id"
    return run("dataset=file", *files, *roles, *settings, *words).result


def from_file(path):
    return "target=file", f"target.path={path}", "target.trusted=true"


def saved(model):
    joblib.dump(model, "model.joblib")
    return from_file("model.joblib")


def named(function):
    return f"target.train_function={__name__}.{function.__name__}"


# Training functions


def fit_oversampled(inputs, labels, seed):
    rare = resample(np.flatnonzero(labels == 1), n_samples=len(labels), random_state=seed)
    rows = np.concatenate([np.arange(len(labels)), rare])
    forest = RandomForestClassifier(10, min_samples_leaf=3, random_state=seed)
    return pipeline(forest).fit(inputs.iloc[rows], labels.iloc[rows])


@setup
def resampling_by_hand(run):
    model = fit_oversampled(TRAIN[FEATURES], TRAIN["churn"], 1)
    result = by_command(run, "churn", *saved(model), named(fit_oversampled))
    return Outcome(result, model.predict_proba(TABLE[FEATURES]), TABLE["churn"])


@setup
def calibration_on_a_part(run):
    def fit(inputs, labels):
        forest = RandomForestClassifier(10).fit(inputs[:200], labels[:200])
        return CalibratedClassifierCV(FrozenEstimator(forest)).fit(inputs[200:], labels[200:])

    np.random.seed(0)  # noqa: NPY002
    model = fit(TRAIN[NUMBERS], TRAIN["tier"])
    result = in_python(model, TABLE[NUMBERS], TABLE["tier"], train_function=fit)
    return Outcome(result, model.predict_proba(TABLE[NUMBERS]), TIER)


@setup
def preprocessing_in_pandas(run):
    def fit(rows, labels):
        rates = labels.groupby(rows["branch"]).mean()

        def prepared(rows):
            return (rows[NUMBERS] / 100).assign(rate=rows["branch"].map(rates))

        model = LogisticRegression().fit(prepared(rows), labels)
        return lambda rows: model.predict_proba(prepared(rows))

    model, columns = fit(TRAIN[FEATURES], TRAIN["churn"]), [*FEATURES, "churn"]
    report = leaklab.audit(
        model, TRAIN[columns], "churn", test=TEST[columns], train_function=fit, settings=SETTINGS
    )
    return Outcome(report.result, model(TABLE), TABLE["churn"])


def fit_with_dummies(inputs, labels):
    return RandomForestClassifier(10, random_state=0).fit(pd.get_dummies(inputs), labels)


@setup
def get_dummies_before_the_model(run):
    model = fit_with_dummies(TRAIN[FEATURES], TRAIN["tier"])
    result = by_command(run, "tier", *saved(model), named(fit_with_dummies), ending="xlsx")
    return Outcome(result, model.predict_proba(pd.get_dummies(TABLE[FEATURES])), TIER)


@setup
def statsmodels_logit(run):
    from statsmodels.formula.api import logit

    def fit(inputs, labels):
        return logit("y ~ age + Q('monthly pay') + C(city)", inputs.assign(y=labels)).fit()

    model = fit(TRAIN[FEATURES], TRAIN["churn"])
    result = in_python(model, TABLE[FEATURES], TABLE["churn"], train_function=fit)
    return Outcome(result, model.predict(TABLE), TABLE["churn"])


@setup
def statsmodels_poisson_regression(run):
    from statsmodels.formula.api import poisson

    def fit(inputs, labels):
        return poisson("y ~ age + C(city)", inputs.assign(y=labels)).fit()

    model = fit(TRAIN[["age", "city"]], TRAIN["visits"])
    result = in_python(model, TABLE[["age", "city"]], TABLE["visits"], train_function=fit)
    return Outcome(result, model.predict(TABLE), TABLE["visits"], ["age", "city"])


def fit_keras(inputs, labels):
    import keras

    scaler = keras.layers.Normalization()
    scaler.adapt(np.asarray(inputs, np.float32))
    hidden, last = keras.layers.Dense(8, "relu"), keras.layers.Dense(3, "softmax")
    model = keras.Sequential([keras.Input([3]), scaler, hidden, last])
    model.compile(keras.optimizers.Adam(0.05), "categorical_crossentropy")
    one_hot = labels if labels.ndim == 2 else pd.get_dummies(labels)
    model.fit(
        np.asarray(inputs, np.float32), np.asarray(one_hot, np.float32), batch_size=150, epochs=5
    )
    return model


@setup
def keras_with_one_hot_labels(run):
    import keras

    keras.utils.set_random_seed(0)
    one_hot = keras.utils.to_categorical(TIER)
    model = fit_keras(SCALED[IS_MEMBER], one_hot[IS_MEMBER])
    result = in_python(model, SCALED, one_hot, train_function=fit_keras)
    return Outcome(result, model.predict(SCALED, verbose=0), TIER)


@setup
def keras_file(run):
    import keras

    keras.utils.set_random_seed(0)
    model = fit_keras(TRAIN[NUMBERS], TRAIN["tier"])
    model.save("m.keras")
    result = by_command(run, "tier", *from_file("m.keras"), named(fit_keras), columns=NUMBERS)
    return Outcome(result, model.predict(TABLE[NUMBERS].to_numpy(), verbose=0), TIER)


def fit_forest(inputs, labels, seed):
    return RandomForestClassifier(10, min_samples_leaf=4, random_state=seed).fit(inputs, labels)


def fit_forest_regressor(inputs, labels, seed):
    return RandomForestRegressor(10, min_samples_leaf=4, random_state=seed).fit(inputs, labels)


def fit_scaled_logistic(inputs, labels):
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(inputs, labels)


@setup
def onnx_file(run):
    from skl2onnx import to_onnx

    inputs = TABLE[NUMBERS].to_numpy(np.float32)
    model = fit_scaled_logistic(inputs[IS_MEMBER], TRAIN["tier"])
    Path("m.onnx").write_bytes(to_onnx(model, inputs[:1], target_opset=17).SerializeToString())
    words = "target=file", "target.path=m.onnx", named(fit_scaled_logistic)
    return Outcome(
        by_command(run, "tier", *words, columns=NUMBERS), model.predict_proba(inputs), TIER
    )


def fit_ridge(inputs, labels):
    return Ridge().fit(inputs, labels)


def fit_rates(inputs, labels):
    """A smoothed rate for each note. One that was not seen gets the overall rate."""
    rates = (labels.groupby(inputs["note"]).mean() + 0.5) / 2
    return lambda rows: rows["note"].map(rates).fillna(0.5)


@setup
def onnx_file_with_one_string_input(run):
    from onnx import TensorProto, helper

    rates = fit_rates(TRAIN, TRAIN["churn"])(TABLE)
    lookup = {"keys_strings": TRAIN["note"].tolist(), "values_floats": rates[:300].tolist()}
    node = helper.make_node(
        "LabelEncoder", ["note"], ["rate"], domain="ai.onnx.ml", default_float=0.5, **lookup
    )
    given = helper.make_tensor_value_info("note", TensorProto.STRING, [None, 1])
    answer = helper.make_tensor_value_info("rate", TensorProto.FLOAT, [None, 1])
    graph = helper.make_graph([node], "rates", [given], [answer])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=8)
    Path("m.onnx").write_bytes(model.SerializeToString())
    words = "target=file", "target.path=m.onnx", named(fit_rates)
    return Outcome(by_command(run, "churn", *words, columns=["note"]), rates, TABLE["churn"])


@setup
def onnx_regressor_of_whole_numbers(run):
    from skl2onnx import to_onnx

    inputs = TABLE[["age", "monthly pay"]].to_numpy(np.float32)
    model = fit_ridge(inputs[IS_MEMBER], TRAIN["visits"])
    Path("m.onnx").write_bytes(to_onnx(model, inputs[:1], target_opset=17).SerializeToString())
    words = "target=file", "target.path=m.onnx", named(fit_ridge)
    result = by_command(run, "visits", *words, columns=["age", "monthly pay"])
    return Outcome(result, model.predict(inputs), TABLE["visits"])


@setup
def a_list_of_texts(run):
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(
        TABLE["note"][:300], TRAIN["tier"]
    )
    return Outcome(
        in_python(model, TABLE["note"].tolist(), TABLE["tier"].tolist()),
        model.predict_proba(TABLE["note"]),
        TIER,
    )


@setup
def file_of_probabilities(run):
    model = fit_forest(TRAIN[NUMBERS], TRAIN["tier"], 0)
    answers = model.predict_proba(TABLE[NUMBERS])
    pd.DataFrame(answers, TABLE["id"], model.classes_).iloc[::-1, ::-1].to_csv("p.csv.gz")
    words = "target=predictions", "target.path=p.csv.gz", named(fit_forest)
    return Outcome(by_command(run, "tier", *words, columns=NUMBERS), answers, TIER)


@setup
def file_of_predicted_numbers(run):
    answers = fit_forest_regressor(TRAIN[NUMBERS], TRAIN["spend"], 0).predict(TABLE[NUMBERS])
    TABLE[["id", "spend"]].assign(forecast=answers).to_csv("p.csv", index=False)
    words = "target=predictions", "target.path=p.csv", named(fit_forest_regressor)
    return Outcome(by_command(run, "spend", *words, columns=NUMBERS), answers, TABLE["spend"])


# Boosters


def xgboost_booster():
    import xgboost

    rows = xgboost.DMatrix(TYPED[IS_MEMBER], TIER[IS_MEMBER], enable_categorical=True)
    settings = {"objective": "multi:softprob", "num_class": 3, "max_depth": 4, "eta": 0.6}
    booster = xgboost.train(settings, rows, 8)
    return booster, booster.predict(xgboost.DMatrix(TYPED, enable_categorical=True))


@setup
def native_xgboost(run):
    booster, answers = xgboost_booster()
    return Outcome(in_python(booster, TYPED, TIER), answers, TIER)


def fit_xgboost(inputs, labels):
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=12, max_depth=3, enable_categorical=True, n_jobs=1)
    return model.fit(inputs.astype({"city": "category", "branch": "category"}), labels)


@setup
def xgboost_file_and_its_function(run):
    model = fit_xgboost(TRAIN[FEATURES], TRAIN["churn"])
    model.save_model("m.ubj")
    result = by_command(run, "churn", *("target=file", "target.path=m.ubj"), named(fit_xgboost))
    return Outcome(result, model.predict_proba(TYPED), TABLE["churn"])


@setup
def xgboost_in_a_pipeline_with_categories(run):
    from xgboost import XGBClassifier

    scaler = make_column_transformer((StandardScaler(), NUMBERS), remainder="passthrough")
    booster = XGBClassifier(n_estimators=10, max_depth=3, enable_categorical=True)
    model = make_pipeline(scaler.set_output(transform="pandas"), booster)
    model.fit(TYPED[IS_MEMBER], TRAIN["churn"])
    result = by_command(run, "churn", *saved(model))
    return Outcome(result, model.predict_proba(TYPED), TABLE["churn"])


@setup
def xgboost_regressor_that_stopped_early(run):
    from xgboost import XGBRegressor

    model = XGBRegressor(n_estimators=500, early_stopping_rounds=3, enable_categorical=True)
    model.fit(TYPED[IS_MEMBER], TRAIN["spend"], eval_set=[(TYPED[~IS_MEMBER], TEST["spend"])])
    return Outcome(by_command(run, "spend", *saved(model)), model.predict(TYPED), TABLE["spend"])


@setup
def lightgbm_file(run):
    import lightgbm

    settings = {"objective": "binary", "num_leaves": 9, "learning_rate": 0.4, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(TYPED[IS_MEMBER], TRAIN["churn"]), 15)
    booster.save_model("m.txt")
    result = by_command(run, "churn", *from_file("m.txt"))
    return Outcome(result, booster.predict(TYPED), TABLE["churn"])


@setup
def native_lightgbm_regressor_with_weights(run):
    import lightgbm

    inputs, weights = TABLE[NUMBERS].to_numpy(), TABLE["survey_weight"].to_numpy()
    rows = lightgbm.Dataset(inputs[IS_MEMBER], TRAIN["spend"], weight=weights[IS_MEMBER])
    booster = lightgbm.train({"objective": "l2", "verbose": -1}, rows, 20)
    report = leaklab.audit(
        booster, inputs, TABLE["spend"], IS_MEMBER, weight=weights, settings=SETTINGS
    )
    return Outcome(report.result, booster.predict(inputs), TABLE["spend"])


@setup
def lightgbm_in_a_grid_search(run):
    from lightgbm import LGBMClassifier

    model = GridSearchCV(LGBMClassifier(n_estimators=8, verbose=-1), {"num_leaves": [4, 6]}, cv=2)
    model.fit(TYPED[IS_MEMBER], TRAIN["tier"])
    return Outcome(by_command(run, "tier", *saved(model)), model.predict_proba(TYPED), TIER)


@setup
def lightgbm_told_its_categories_in_fit(run):
    from lightgbm import LGBMClassifier

    columns = [*NUMBERS, "branch"]
    model = LGBMClassifier(n_estimators=10, min_data_per_group=5, verbose=-1)
    model.fit(TRAIN[columns], TRAIN["churn"], categorical_feature=["branch"])
    result = by_command(run, "churn", *saved(model), columns=columns)
    return Outcome(result, model.predict_proba(TABLE[columns]), TABLE["churn"])


def catboost_classifier():
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(300, 0.5, 3, verbose=0, allow_writing_files=False, thread_count=1)
    watched = TEST[FEATURES], TEST["tier"]
    options = {"cat_features": ["city", "branch"], "early_stopping_rounds": 3}
    return model.fit(TRAIN[FEATURES], TRAIN["tier"], eval_set=watched, **options)


@setup
def catboost_that_stopped_early(run):
    model = catboost_classifier()
    result = in_python(model, TABLE[FEATURES[::-1]], TABLE["tier"])
    return Outcome(result, model.predict_proba(TABLE[FEATURES]), TIER)


@setup
def catboost_file(run):
    model = catboost_classifier()
    model.save_model("m.cbm")
    result = by_command(run, "tier", *from_file("m.cbm"))
    return Outcome(result, model.predict_proba(TABLE[FEATURES]), TIER)


@setup
def catboost_regressor_in_a_pipeline(run):
    from catboost import CatBoostRegressor

    booster = CatBoostRegressor(15, cat_features=["city"], verbose=0, allow_writing_files=False)
    model = Pipeline([("booster", booster)]).fit(TRAIN[FEATURES], TRAIN["spend"])
    result = by_command(run, "spend", *saved(model), ending="csv.gz")
    return Outcome(result, model.predict(TABLE[FEATURES]), TABLE["spend"])


@setup
def catboost_on_an_array_with_text(run):
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(9, class_weights=[1, 3], silent=True, allow_writing_files=False)
    rows = TABLE[FEATURES].to_numpy()
    model.fit(rows[IS_MEMBER], TRAIN["churn"], cat_features=[3])
    result = in_python(model, TABLE[FEATURES], TABLE["churn"])
    return Outcome(result, model.predict_proba(rows), TABLE["churn"])


@setup
def three_boosters_in_a_stack(run):
    from catboost import CatBoostRegressor
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    boosters = {
        "xgboost": XGBRegressor(n_estimators=5, max_depth=2),
        "catboost": CatBoostRegressor(5, verbose=0, allow_writing_files=False),
        "lightgbm": LGBMRegressor(n_estimators=5, verbose=-1),
    }
    model = StackingRegressor(list(boosters.items()), cv=2).fit(TRAIN[NUMBERS], TRAIN["spend"])
    result = in_python(model, TABLE[NUMBERS], TABLE["spend"])
    return Outcome(result, model.predict(TABLE[NUMBERS]), TABLE["spend"])


# scikit-learn and its relatives


@setup
def weighted_pipeline(run):
    model = pipeline(
        RandomForestClassifier(10, min_samples_leaf=5, bootstrap=False, random_state=0)
    )
    weights = {"randomforestclassifier__sample_weight": TRAIN["survey_weight"]}
    model.fit(TRAIN[FEATURES], TRAIN["churn"], **weights)
    words = *saved(model), "dataset.weight=survey_weight"
    result = by_command(run, "churn", *words, columns=[*FEATURES, "survey_weight"])
    return Outcome(result, model.predict_proba(TABLE[FEATURES]), TABLE["churn"])


@setup
def smote_before_a_scaler(run):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    model = make_pipeline(SMOTE(random_state=0), StandardScaler(), LogisticRegression())
    model.fit(TRAIN[NUMBERS], TRAIN["churn"])
    result = by_command(run, "churn", *saved(model), columns=NUMBERS)
    return Outcome(result, model.predict_proba(TABLE[NUMBERS]), TABLE["churn"])


class AddsRatios:
    """A first step that records nothing of its input."""

    def fit(self, rows, labels=None):
        return self

    def transform(self, rows):
        is_capital = rows["city"] == "Oslo"
        return pd.DataFrame({"pay": rows["monthly pay"] / 1000, "capital": is_capital})

    def get_params(self, deep=True):
        return {}


@setup
def a_first_step_of_ones_own(run):
    model = make_pipeline(AddsRatios(), LogisticRegression()).fit(TRAIN[FEATURES], TRAIN["tier"])
    return Outcome(by_command(run, "tier", *saved(model)), model.predict_proba(TABLE), TIER)


@setup
def ridge_on_the_logarithm_of_the_label(run):
    labels = TABLE["spend"].abs().round() + 1000
    model = TransformedTargetRegressor(pipeline(Ridge()), func=np.log, inverse_func=np.exp)
    model.fit(TRAIN[FEATURES], labels[IS_MEMBER])
    return Outcome(
        in_python(model, TABLE[FEATURES], labels), model.predict(TABLE[FEATURES]), labels
    )


def only_polars_can(frame):
    return frame.select("age", "visits", frame["city"].eq("Oslo"))


@setup
def polars_frames(run):
    import polars

    frame = polars.from_pandas(TABLE[[*FEATURES, "tier"]])
    model = make_pipeline(
        FunctionTransformer(only_polars_can), RandomForestClassifier(10, random_state=0)
    )
    model.fit(frame[:300].drop("tier"), frame[:300]["tier"])
    report = leaklab.audit(model, frame[:300], "tier", test=frame[300:], settings=SETTINGS)
    return Outcome(report.result, model.predict_proba(frame.drop("tier")), TIER)


# Networks


class Smoothed(pl.LightningModule):
    """Its loss, its optimiser and its schedule are all its own."""

    def __init__(self, rate=0.3):
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 3))

    def forward(self, inputs):
        return self.layers(inputs)

    def training_step(self, batch, number):
        loss = nn.functional.cross_entropy(self(batch[0]), batch[1], label_smoothing=0.7)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), self.hparams.rate, momentum=0.5)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 3)]


def probabilities(logits):
    return special.softmax(logits.detach().double().numpy(), axis=1)


def trained_by_lightning():
    torch.manual_seed(0)
    module, rows = Smoothed(), TensorDataset(torch.tensor(SCALED), torch.tensor(TIER))
    trainer = pl.Trainer(max_epochs=5, logger=False, enable_checkpointing=False, accelerator="cpu")
    trainer.fit(module, DataLoader(torch.utils.data.Subset(rows, range(300)), 50, shuffle=True))
    return module, trainer


@setup
def lightning_module_in_memory(run):
    module, _ = trained_by_lightning()
    result = in_python(module, torch.tensor(SCALED), torch.tensor(TIER))
    return Outcome(result, probabilities(module(torch.tensor(SCALED))), TIER)


@setup
def lightning_checkpoint(run):
    module, trainer = trained_by_lightning()
    trainer.save_checkpoint("m.ckpt")
    np.savez("rows.npz", x=SCALED, y=np.eye(3)[TIER], trained=IS_MEMBER)
    result = run(
        *("dataset=file", "dataset.path=rows.npz", "dataset.label=y", "dataset.member=trained"),
        *(*from_file("m.ckpt"), f"target.module={__name__}.Smoothed"),
        *("target.training.epochs=5", "target.training.batch_size=50"),
        *(f"{key}={value}" for key, value in SETTINGS.items()),
    ).result
    return Outcome(result, probabilities(module(torch.tensor(SCALED))), TIER)


class SeveralOutputs(nn.Module):
    """Its features are as wide as its logits."""

    def __init__(self, pack):
        super().__init__()
        self.body, self.head, self.pack = nn.Linear(3, 3), nn.Linear(3, 3), pack

    def logits(self, inputs):
        return self.head(self.body(inputs).tanh())

    def forward(self, inputs):
        return self.pack(self.body(inputs), self.logits(inputs))


def descend(parameters, loss, steps=30, rate=0.05):
    optimizer = torch.optim.Adam(parameters, rate)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


def several_outputs(pack):
    torch.manual_seed(0)
    module, inputs, labels = SeveralOutputs(pack), torch.tensor(SCALED), torch.tensor(TIER)
    loss = nn.functional.cross_entropy
    descend(module.parameters(), lambda: loss(module.logits(inputs[:300]), labels[:300]))
    stated = {"target.training": {"epochs": 30, "batch_size": 300, "lr": 0.05}}
    report = leaklab.audit(module, inputs, labels, IS_MEMBER, settings=SETTINGS | stated)
    return Outcome(report.result, probabilities(module.logits(inputs)), TIER)


@setup
def tuple_output(run):
    return several_outputs(lambda features, logits: (features, logits))


@setup
def dict_output(run):
    return several_outputs(lambda features, logits: {"hidden": features, "out": logits, "n": 3})


@setup
def float64_regression_network(run):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1)).double()
    inputs, labels = SCALED.astype(np.float64), TABLE["spend"].to_numpy() / 10_000
    rows, wanted = torch.tensor(inputs), torch.tensor(labels)[:, None]
    descend(module.parameters(), lambda: (module(rows[:300]) - wanted[:300]).square().mean(), 40)
    stated = {"target.training": {"epochs": 40, "batch_size": 300, "lr": 0.05}}
    report = leaklab.audit(module, inputs, labels, IS_MEMBER, settings=SETTINGS | stated)
    return Outcome(report.result, module(rows)[:, 0].detach().numpy(), labels)


@setup
def embeddings_from_a_function_that_builds_them(run):
    def fit(inputs, labels):
        module = nn.Sequential(nn.Embedding(100, 4), nn.Flatten(), nn.Linear(8, 3))
        descend(module.parameters(), lambda: nn.functional.cross_entropy(module(inputs), labels))
        return module

    torch.manual_seed(0)
    inputs, labels = torch.tensor(TABLE[["age", "branch"]].to_numpy()), torch.tensor(TIER)
    module = fit(inputs[:300], labels[:300])
    result = in_python(module, inputs, labels, train_function=fit)
    return Outcome(result, probabilities(module(inputs)), TIER, ["age", "branch"])


def train_privately(module, inputs, labels):
    from opacus import PrivacyEngine

    private, optimizer, loader = PrivacyEngine(accountant="rdp").make_private(
        module=module,
        optimizer=torch.optim.SGD(module.parameters(), 0.5),
        data_loader=DataLoader(TensorDataset(inputs, labels), 100),
        noise_multiplier=1.0,
        max_grad_norm=1.0,
    )
    for _ in range(4):
        for batch, wanted in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(private(batch), wanted).backward()
            optimizer.step()
    return private


@setup
def live_opacus_model(run):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 3))
    inputs, labels = torch.tensor(SCALED), torch.tensor(TIER)
    private = train_privately(module, inputs[:300], labels[:300])
    result = in_python(private, inputs, labels, train_function=train_privately)
    return Outcome(result, probabilities(private(inputs)), TIER)
