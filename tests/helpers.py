import socket
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from leaklab.data.records import Records
from leaklab.models.target import Access, Target

ROOT = Path(__file__).parent.parent
QUICK = ("target.epochs=2", "shadows.count=4", "adversary=lira")


def command(name):
    return str(Path(sys.executable).with_name(name))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def noise(count=200, shape=(12,), classes=3, seed=0, continuous=False):
    """Labels are independent of the inputs, so a model can only memorise them."""
    rng = np.random.default_rng(seed)
    return Records(
        np.arange(count),
        rng.normal(size=(count, *shape)).astype(np.float32),
        rng.integers(classes, size=count),
        tuple(map(str, range(classes))),
        continuous=np.ones(shape, bool) if continuous else None,
    )


def as_target(network):
    """A trained classifier network, as an attack gets it."""
    return Target(
        ~(Access.TOKEN_LOSSES | Access.BASE_MODEL | Access.FILE), network.query, lambda: network
    )


def people(count=240, seed=0):
    """A synthetic table with every kind of column."""
    rng = np.random.default_rng(seed)
    pay = rng.normal(2500, 900, count).round(2)
    days = pd.to_timedelta(rng.integers(3000, size=count), unit="D")
    return pd.DataFrame(
        {
            "person": [f"{number:05d}" for number in rng.permutation(count)],
            "age": rng.integers(18, 80, count),
            "monthly pay": pay,
            "city": rng.choice(["Oslo", "São Paulo", "New York"], count),
            "joined": (pd.Timestamp("2010-01-01") + days).strftime("%Y-%m-%d"),
            "income": np.where(pay + rng.normal(0, 600, count) > 2500, "high", "low"),
            "in_train": rng.permutation(count) % 2,
        }
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def pipeline(classifier):
    text = make_column_selector(dtype_exclude="number")
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
        sparse_threshold=0,
    )
    return make_pipeline(encoder, classifier)


FEATURES = ["age", "monthly pay", "city"]
OWN = (
    *("dataset=file", "dataset.path=people.csv", "dataset.label=income"),
    *("dataset.member=in_train", "dataset.id=person"),
)


def fitted(model, table, features=FEATURES, labels="income"):
    members = table[table["in_train"] == 1]
    return model.fit(members[features], members[labels])


def measurements(count, share=0.5, seed=0):
    """Six synthetic columns of numbers, and a noisy label that is 1 for `share` of the rows."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(count, 6))).add_prefix("x")
    risk = table["x0"] + table["x1"] / 2 + rng.logistic(size=count)
    return table, (risk > risk.quantile(1 - share)).to_numpy(int)


def halves(count, share=0.5, seed=0):
    """Marks a random share of the rows as members."""
    return np.random.default_rng([7, seed]).permutation(count) < share * count


def visits(people, each=10, seed=0):
    """Synthetic visits of people with traits and a risk of their own: rows, labels and people."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), each)
    traits = rng.normal(size=(people, 8))[person]
    table = pd.DataFrame(traits + 0.15 * rng.normal(size=traits.shape)).add_prefix("x")
    risk = traits[:, 0] + 1.5 * rng.normal(size=people)[person] + rng.logistic(size=len(person))
    return table, (risk > 0).astype(int), person
