"""Ordinary models on real data, and an attack that tells the leaky ones without leaklab."""

import io
import tarfile
import zipfile
from dataclasses import dataclass
from functools import cache
from typing import Any

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

ADULT = "age work weight degree schooling marital job relation race sex gain loss hours country y"


@cache
def table(folder, name):
    """A real data set without repeated rows. Its label `y` counts from 0."""
    if name == "adult":
        rows = pd.read_csv(folder / "adult/adult.data", names=ADULT.split(), skipinitialspace=True)
    elif name == "bank":
        with zipfile.ZipFile(folder / "bank_marketing/bank.zip") as archive:
            rows = pd.read_csv(archive.open("bank-full.csv"), sep=";")
    elif name == "fraud":
        rows = pd.read_csv(folder / "creditcard/creditcard_subset.csv.gz")
        rows = rows.rename(columns={"Class": "y"})
    else:
        with tarfile.open(folder / "location/dataset_location.tgz") as archive:
            largest = max(archive.getmembers(), key=lambda member: member.size)
            rows = pd.read_csv(io.BytesIO(archive.extractfile(largest).read()), header=None)
        rows = rows.add_prefix("x").rename(columns={"x0": "y"})
    return rows.drop_duplicates().assign(y=lambda own: pd.factorize(own["y"], sort=True)[0])


@dataclass(frozen=True)
class Case:
    """`positives` makes class 1 rare, and `share` of the rows are members."""

    data: str
    rows: int
    classifier: Any
    share: float = 0.5
    positives: int | None = None

    def draw(self, folder, seed):
        """The unfitted pipeline, the features, the labels and the members."""
        rows = table(folder, self.data).sample(frac=1, random_state=seed)
        if self.positives:
            rows = pd.concat([rows[rows["y"] == 1][: self.positives], rows[rows["y"] == 0]])
        rows = rows[: self.rows]
        member = np.random.default_rng(seed).permutation(len(rows)) < self.share * len(rows)
        return self.pipeline(seed), rows.drop(columns="y"), rows["y"].to_numpy(), member

    def pipeline(self, seed):
        """The classifier, unfitted, behind an encoder."""
        encoder = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
            remainder=StandardScaler(),
            sparse_threshold=0,
        )
        model = make_pipeline(encoder, clone(self.classifier))
        if "random_state" in model[-1].get_params():
            model[-1].set_params(random_state=seed)
        return model

    def __str__(self):
        rare = f", {self.positives} positives" if self.positives else ""
        return f"{type(self.classifier).__name__} on {self.data}, {self.share:.0%} members{rare}"


def lightgbm(**settings):
    return LGBMClassifier(verbose=-1, n_jobs=1, **settings)


def xgboost(**settings):
    return XGBClassifier(n_jobs=1, **settings)


def logistic(c=1.0):
    return LogisticRegression(C=c, max_iter=500)


LEAKY = [
    Case("adult", 4000, RandomForestClassifier(50)),
    Case("adult", 6000, RandomForestClassifier(50), 0.8),
    Case("adult", 500, ExtraTreesClassifier(30), 0.8),
    Case("adult", 4000, BaggingClassifier(n_estimators=30)),
    Case("adult", 4000, KNeighborsClassifier(15, weights="distance")),
    Case("adult", 3000, xgboost(n_estimators=200, max_depth=8)),
    Case("adult", 8000, xgboost(), positives=100),
    Case("adult", 8000, lightgbm(), 0.7, positives=120),
    Case("bank", 4000, RandomForestClassifier(50)),
    Case("bank", 10_000, ExtraTreesClassifier(30), 0.9),
    Case("bank", 3000, lightgbm()),
    Case("bank", 4000, xgboost(), 0.7),
    Case("bank", 8000, HistGradientBoostingClassifier(), positives=100),
    Case("fraud", 4000, KNeighborsClassifier(10, weights="distance")),
    Case("fraud", 5000, ExtraTreesClassifier(50), 0.7, positives=200),
    Case("location", 3000, RandomForestClassifier(30)),
    Case("location", 3000, logistic()),
    Case("location", 3000, MLPClassifier((32,), max_iter=30), 0.7),
]
HARMLESS = [
    Case("adult", 12_000, logistic()),
    Case("adult", 20_000, logistic(0.1), 0.9),
    Case("adult", 12_000, logistic(0.01), positives=200),
    Case("adult", 12_000, DecisionTreeClassifier(max_depth=3)),
    Case("adult", 15_000, DecisionTreeClassifier(min_samples_leaf=200), 0.8),
    Case("adult", 10_000, RandomForestClassifier(30, max_depth=4)),
    Case("adult", 10_000, lightgbm(n_estimators=30, num_leaves=4), 0.7),
    Case("adult", 10_000, BernoulliNB()),
    Case("adult", 10_000, AdaBoostClassifier(n_estimators=20)),
    Case("bank", 12_000, logistic()),
    Case("bank", 15_000, LinearDiscriminantAnalysis(), 0.8),
    Case("bank", 12_000, xgboost(n_estimators=30, max_depth=2, learning_rate=0.1)),
    Case("bank", 12_000, GradientBoostingClassifier(n_estimators=20, max_depth=2), 0.7),
    Case("bank", 12_000, HistGradientBoostingClassifier(max_iter=15, max_depth=3)),
    Case("bank", 15_000, MLPClassifier((4,), max_iter=10, alpha=0.1)),
    Case("fraud", 5400, logistic(0.01)),
    Case("fraud", 5400, DecisionTreeClassifier(max_depth=2), 0.6),
    Case("fraud", 5400, BernoulliNB(), positives=150),
]


def independent_attack(model, x, y, member, references=16, person=None):
    """
    The TPR at 1% FPR overall, and in the worst class of at least 20 members and 20 non-members.

    The score is the model's probability of the true class, at temperature 2, over its mean under
    reference models that were fitted on random halves (Lassila et al., 2025). With `person`, the
    halves are of people, whose score is the mean logarithm over their rows.
    """
    person = np.arange(len(y)) if person is None else person
    rng = np.random.default_rng(99)

    def confidence(fitted):
        roots = np.sqrt(fitted.predict_proba(x).astype(float))
        return roots[np.arange(len(y)), y] / roots.sum(axis=1) + 1e-12

    def reference(rows):
        return confidence(clone(model).fit(x[rows], y[rows]))

    halves = [rng.permutation(person.max() + 1)[person] % 2 == 0 for _ in range(references // 2)]
    fits = (joblib.delayed(reference)(rows) for half in halves for rows in (half, ~half))
    scores = confidence(model) / np.mean(joblib.Parallel(-1)(fits), axis=0)
    scores = pd.Series(np.log(scores)).groupby(person).transform("mean").to_numpy()

    def found(rows):
        fpr, tpr, _ = roc_curve(member[rows], scores[rows])
        return np.interp(0.01, fpr, tpr)

    classes = [y == label for label in np.unique(y)]
    large = [rows for rows in classes if min(member[rows].sum(), (~member[rows]).sum()) >= 20]
    return found(slice(None)), max(map(found, large), default=0)


def kind_of(overall, worst_class=0):
    """What an independent attack's TPRs make of a model."""
    if overall >= 0.1 or worst_class > 0.5:
        return "leaky"
    return "harmless" if overall <= 0.025 else "between"
