"""What is not supported is named as that, before any shadow is trained."""

import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from torch.utils.data import DataLoader, TensorDataset

import leaklab
from leaklab.errors import LeaklabError
from leaklab.models.store.cached_store import CachedStore
from tests.setups import catalogue
from tests.setups.catalogue import IS_MEMBER, SCALED, TABLE, TIER

SPEND, TENSORS = TABLE["spend"].to_numpy(), TensorDataset(torch.tensor(SCALED), torch.tensor(TIER))


def ranker():
    from xgboost import XGBRanker

    return XGBRanker(n_estimators=2).fit(SCALED, TIER, qid=np.arange(600) // 20)


def native_ranker():
    import lightgbm

    rows = lightgbm.Dataset(SCALED, TIER, group=[20] * 30)
    return lightgbm.train({"objective": "lambdarank", "verbose": -1}, rows, 2)


def logistic():
    return LogisticRegression().fit(SCALED[IS_MEMBER], TIER[IS_MEMBER])


def private_module():
    return catalogue.train_privately(torch.nn.Linear(3, 3), *TENSORS[:300])


STATED = {"target.training": {"epochs": 2, "batch_size": 50, "lr": 0.01}}
CASES = {
    "Multi-label data": (logistic, {"label": SCALED > 0}),
    "multi-output regression": (logistic, {"label": SCALED}),
    "segmentation": (logistic, {"label": np.zeros((600, 4, 4))}),
    "multi-output regressors are not": (lambda: Ridge().fit(SCALED, SCALED), {"label": SPEND}),
    "Multi-output regressors are not": (lambda: torch.nn.Linear(3, 2), {"label": SPEND}),
    "Unsupervised models, such as this KMeans": (lambda: KMeans(3).fit(SCALED), {}),
    "such as this IsolationForest": (lambda: IsolationForest(n_estimators=2).fit(SCALED), {}),
    "Ranking models are not supported": (ranker, {}),
    "Ranking models .* lambdarank": (native_ranker, {}),
    "StandardScaler is not a model": (lambda: StandardScaler().fit(SCALED), {}),
    "Ridge is not fitted": (Ridge, {}),
    "A regressor predicts numbers": (lambda: Ridge().fit(SCALED, SPEND), {"label": TABLE["tier"]}),
    "output needs a classifier": (
        lambda: Ridge().fit(SCALED, SPEND),
        {"label": SPEND, "settings": {"defense": "rounding"}},
    ),
    "too many to be classes": (logistic, {"label": SPEND}),
    "predicts classes. Unset dataset.task": (
        logistic,
        {"settings": {"dataset.task": "regression"}},
    ),
    "takes no sample weights": (
        lambda: KNeighborsClassifier().fit(SCALED[IS_MEMBER], TIER[IS_MEMBER]),
        {"weight": np.ones(600)},
    ),
    "weight of 0 or more in every row": (logistic, {"weight": -np.ones(600)}),
    "as the test argument, or name": (
        logistic,
        {"member": None, "settings": {"policy.basis": "model"}},
    ),
    "both say who is a member": (logistic, {"test": (SCALED, TIER)}),
    r"test=\(inputs, labels\)": (logistic, {"member": None, "test": SCALED}),
    "Only a torch module can take a Dataset": (logistic, {"data": TENSORS, "label": None}),
    "a DataLoader's dataset": (logistic, {"data": DataLoader(TENSORS), "label": None}),
    "trained by Opacus too": (private_module, {"settings": STATED}),
    "target.training.lr is not what that gives": (
        catalogue.Smoothed,
        {"label": np.arange(600) % 3, "settings": STATED},
    ),
}


@pytest.mark.parametrize("message", CASES)
def test_it_is_refused_by_its_name(message, monkeypatch):
    monkeypatch.delattr(CachedStore, "run")
    make, changes = CASES[message]
    arguments = {"data": SCALED, "label": TIER, "member": IS_MEMBER} | changes
    with pytest.raises(LeaklabError, match=message):
        leaklab.audit(make(), **arguments)
