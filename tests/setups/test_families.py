"""On the Adult census, each family of model has a setting that fails and one that passes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from scipy.special import expit
from sklearn.ensemble import (
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from torch import nn

import leaklab
from leaklab.attacks import Lira, Meta
from leaklab.data.named.adult import Adult
from tests.helpers import pipeline

MEMBERS = 2000
IS_MEMBER = np.arange(2 * MEMBERS) < MEMBERS


@pytest.fixture(scope="module")
def census(real_data):
    """4,000 different people, with columns of text as categories, and whether each earns much."""
    records = Adult(path=real_data).load(Path()).records
    table = records.columns.assign(rich=records.labels).drop_duplicates()
    table = table.sample(len(IS_MEMBER), random_state=0, ignore_index=True)
    text = table.select_dtypes(exclude="number")
    return table.drop(columns="rich").astype(dict.fromkeys(text, "category")), table["rich"]


def encoded(table):
    return StandardScaler().fit_transform(pd.get_dummies(table)).astype(np.float32)


def native_xgboost(table, labels, leaky):
    import xgboost

    settings = {"max_depth": 12, "min_child_weight": 0} if leaky else {"max_depth": 2, "eta": 0.1}
    rows = xgboost.DMatrix(table[IS_MEMBER], labels[IS_MEMBER], enable_categorical=True)
    return xgboost.train(settings | {"objective": "binary:logistic"}, rows, 30), table, None


def native_lightgbm(table, labels, leaky):
    import lightgbm

    settings = {"num_leaves": 128, "min_data_in_leaf": 2} if leaky else {"num_leaves": 4}
    rows = lightgbm.Dataset(table[IS_MEMBER], labels[IS_MEMBER])
    return lightgbm.train(settings | {"objective": "binary", "verbose": -1}, rows, 30), table, None


def catboost(table, labels, leaky):
    from catboost import CatBoostClassifier

    settings = (
        {"depth": 9, "learning_rate": 0.5, "one_hot_max_size": 50}
        if leaky
        else {"depth": 2, "learning_rate": 0.1}
    )
    model = CatBoostClassifier(80, verbose=0, allow_writing_files=False, thread_count=1, **settings)
    text = list(table.select_dtypes("category"))
    return model.fit(table[IS_MEMBER], labels[IS_MEMBER], cat_features=text), table, None


def imbalanced_learn(table, labels, leaky):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    last = RandomForestClassifier(20, random_state=0) if leaky else LogisticRegression(C=0.01)
    inputs = encoded(table)
    model = make_pipeline(SMOTE(random_state=0), last).fit(inputs[IS_MEMBER], labels[IS_MEMBER])
    return model, inputs, None


def statsmodels(table, labels, leaky):
    from statsmodels.api import OLS, Logit

    inputs = encoded(table).astype(float)
    if leaky:  # Nearly as many made-up features as rows.
        inputs = np.cos(inputs @ np.random.default_rng(0).normal(size=(inputs.shape[1], 1600)))
    else:
        inputs = np.column_stack([np.ones(len(table)), table.select_dtypes("number")])

    def fit(inputs, labels):
        model = (OLS if leaky else Logit)(labels, inputs).fit()
        return (lambda rows: expit(model.predict(rows) - 0.5)) if leaky else model

    return fit(inputs[IS_MEMBER], labels[IS_MEMBER]), inputs, fit


def keras_network(table, labels, leaky):
    import keras

    def fit(inputs, labels):
        hidden = [keras.layers.Dense(128, "relu")] if leaky else []
        last = keras.layers.Dense(1, "sigmoid", kernel_regularizer=None if leaky else "l2")
        model = keras.Sequential([*hidden, last])
        model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy")
        model.fit(inputs, labels, batch_size=500, epochs=30 if leaky else 5)
        return model

    keras.utils.set_random_seed(0)
    inputs = encoded(table)
    return fit(inputs[IS_MEMBER], labels[IS_MEMBER]), inputs, fit


class Network(pl.LightningModule):
    def __init__(self, features, leaky):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(features, 128), nn.ReLU(), nn.Linear(128, 2))
        self.decay = 0 if leaky else 0.1

    def forward(self, inputs):
        return self.layers(inputs)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02, weight_decay=self.decay)


def lightning_module(table, labels, leaky):
    torch.manual_seed(0)
    inputs = encoded(table)
    rows = torch.utils.data.TensorDataset(
        torch.tensor(inputs[IS_MEMBER]), torch.tensor(labels[IS_MEMBER])
    )
    module = Network(inputs.shape[1], leaky)
    trainer = pl.Trainer(max_epochs=30 if leaky else 4, barebones=True, accelerator="cpu")
    trainer.fit(module, torch.utils.data.DataLoader(rows, 500, shuffle=True))
    return module, inputs, None


def a_function_of_the_rows(table, labels, leaky):
    """Only its answers are known, as with a service, an ONNX file or a file of predictions."""

    def fit(inputs, labels):
        last = RandomForestClassifier(20) if leaky else DecisionTreeClassifier(min_samples_leaf=100)
        return pipeline(last).fit(inputs, labels)

    np.random.seed(0)  # noqa: NPY002
    return fit(table[IS_MEMBER], labels[IS_MEMBER]).predict_proba, table, fit


SLOW = (keras_network, lightning_module, statsmodels, catboost)
FAMILIES = [
    *(native_xgboost, native_lightgbm, imbalanced_learn, a_function_of_the_rows),
    *(pytest.param(family, marks=pytest.mark.soak) for family in SLOW),
]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("verdict", ["fail", "pass"])
def test_a_leaky_setting_fails_and_a_mild_one_passes(census, family, verdict):
    table, labels = census
    model, inputs, fit = family(table, labels, leaky=verdict == "fail")
    # The files of SMOTE and of statsmodels hold training rows, however mild the model is.
    given = {"train_function": fit, "settings": {"policy.release": "answers"}}
    report = leaklab.audit(model, inputs, labels.to_numpy(), IS_MEMBER, **given)
    print(family.__name__, report.job.result.conclusion()[0])
    assert report.verdict == verdict, report.result["assessment"]["reasons"]


def hours(census):
    table, _ = census
    name = next(name for name in table if "hours" in name)
    return table.drop(columns=name), table[name]


@pytest.mark.parametrize(
    ("regressor", "verdict"),
    [(RandomForestRegressor(10, random_state=0), "fail"), (Ridge(), "pass")],
)
def test_a_forest_regressor_fails_and_a_ridge_regression_passes(census, regressor, verdict):
    table, labels = hours(census)
    model = pipeline(regressor).fit(table[IS_MEMBER], labels[IS_MEMBER])
    report = leaklab.audit(model, table, labels, IS_MEMBER)
    assert report.verdict == verdict, report.result["assessment"]["reasons"]
    assert list(report.result["attacks"])[:5] == ["loss", "lira", "rmia", "meta", "stored_data"]
    assert f"RMSE {report.result['target']['train_rmse']:.3f}" in str(report)
    assert "fifth 5 of 5" in report.html
    assert ("target=mlp_regressor" in report.html) == (verdict == "fail")


def test_meta_finds_more_than_lira_on_the_squared_error_of_a_boosted_regressor(census):
    """Each shadow plays the target too, which measures the gap on 16 times the records."""
    table, labels = hours(census)
    booster = GradientBoostingRegressor(n_estimators=30, max_depth=6, max_features=0.3)
    model = pipeline(booster.set_params(random_state=0)).fit(table[IS_MEMBER], labels[IS_MEMBER])
    attacks = [Lira(signal="squared_error"), Lira(signal="residual"), Meta()]
    result = leaklab.audit(model, table, labels, IS_MEMBER, adversary=attacks).result
    squared, signed, meta = (one["tpr"] for one in result["assessment"]["shadows"].values())
    print(squared, signed, meta, [one["tpr_at_fpr_0.01"] for one in result["attacks"].values()])
    assert meta > 1.1 * squared
    assert signed > 0.9 * squared


def test_a_precise_regressor_is_judged_on_the_scale_of_its_errors():
    """Its R² is 0.999999. Shadows that do not memorise must not be taken for its like."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(1200, 300))
    labels = 1000 * inputs[:, 0] + rng.normal(size=1200)
    model = make_pipeline(StandardScaler(), Ridge(1e-6)).fit(inputs[:600], labels[:600])

    def unlike(rows, values):
        fitted = Ridge(1e-6).fit(rows[:, :1], values)
        return lambda rows: fitted.predict(rows[:, :1])

    is_member = np.arange(1200) < 600
    report = leaklab.audit(
        model, inputs, labels, is_member, train_function=unlike, adversary="lira"
    )
    assert report.result["assessment"]["checks"]["resemblance"]["passed"] is False
    own = leaklab.audit(model, inputs, labels, is_member, adversary="rmia")
    assert own.verdict == "fail"
