"""No id, cell, password or token reaches anything that is meant to be shared."""

from pathlib import Path

import joblib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier

from leaklab.addresses import escaped, public_address
from tests.helpers import (
    OWN,
    QUICK,
    fitted,
    free_port,
    listening,
    people,
    pipeline,
    wait_until,
)
from tests.sweeps.helpers import statuses

ID, CELL, PASSWORD, TOKEN = "markedid", "markedcell", "marked/pass", "marked/token"
PRIVATE = ("scores.csv", "records.html", "failure.txt")


@pytest.fixture
def server(start_mlflow, new_store, tmp_path):
    """A real MLflow server on loopback, with its files under `server/`."""
    port, backend = free_port(), f"--backend-store-uri={new_store('server/server.db')}"
    start_mlflow("server", "--workers=1", backend, port=port, cwd=tmp_path / "server")
    wait_until(lambda: listening(port))
    return f"127.0.0.1:{port}"


def test_marks_stay_out_of_every_shareable_output(
    leaklab, server, service, tmp_path, monkeypatch, all_cores
):
    table = people(400).drop(columns="joined")
    table["person"] = ID + table["person"]
    table.loc[:2, "city"] = CELL
    table.to_csv("people.csv", index=False)
    table.to_csv("headless.csv", index=False, header=False)
    table.assign(age=[CELL, *table["age"][1:]]).to_csv("word.csv", index=False)
    table.assign(person=ID).to_csv("twice.csv", index=False)
    joblib.dump(fitted(pipeline(RandomForestClassifier(5)), table), "model.joblib")
    strict = pipeline(RandomForestClassifier(5)).set_params(
        columntransformer__onehotencoder__handle_unknown="error"
    )
    joblib.dump(fitted(strict, table[3:]), "strict.joblib")
    Path("mine/adversary").mkdir(parents=True)
    Path("mine/adversary/clumsy.yaml").write_text("clumsy: {_target_: clumsy.Clumsy}")
    Path("mine/clumsy.py").write_text(
        "from leaklab.attacks.membership.loss import Loss\n"
        "class Clumsy(Loss):\n    def score(self, view): raise KeyError(view.candidates.ids[0])"
    )
    inputs = {file for file in tmp_path.rglob("*") if file.is_file() and "server" not in file.parts}
    monkeypatch.setenv("LEAKLAB_TOKEN", TOKEN)
    service.script = {number: (401, {}) for number in range(9)}

    store = f"tracking.uri=http://bob:{PASSWORD}@{server}"
    own = (*OWN, "target=file", "target.trusted=true", *QUICK[1:], "report.by=city", store)
    closed = f"127.0.0.1:{free_port()}"
    runs = [
        leaklab(*own, "target.path=model.joblib"),
        leaklab(*own, "target.path=strict.joblib"),
        leaklab("-m", *own, "target.path=model.joblib,strict.joblib", "adversary=loss"),
        leaklab("-m", *OWN, *QUICK, store, "dataset.path=headless.csv,word.csv,twice.csv"),
        leaklab("--config-dir=mine", "-m", *OWN, *QUICK, store, "adversary=clumsy,loss"),
        leaklab("-m", *OWN, *service.target, store),
        leaklab("-m", *OWN, *service.target, f"target.url={service.url}?key={TOKEN}", store),
        leaklab("-m", *QUICK, f"tracking.uri=postgresql://{closed}/runs?password={PASSWORD}"),
        leaklab(*QUICK, f"tracking.uri=http://bob:{PASSWORD},@{closed}"),
        leaklab(*QUICK, f"+tracking.url=http://bob:{PASSWORD}@{closed}"),
    ]
    assert [run.status for run in runs] == [0, 1, 1, 1, 1, 1, 1, 0, 0, 1]
    assert statuses(f"http://{server}")[1] == ["FAILED"] * 7 + ["FINISHED"] * 3

    written = {
        f: f.read_bytes().lower() for f in tmp_path.rglob("*") if f.is_file() and f not in inputs
    }
    for secret in ("marked/", "marked%2f", r"marked\/"):
        assert not [run for run in runs if secret in (run.out + run.err).lower()]
        assert not [file for file, content in written.items() if secret.encode() in content]
    holders = {
        file for file, text in written.items() if ID.encode() in text or CELL.encode() in text
    }
    assert {file.name for file in holders} == set(PRIVATE)
    assert not [file for file in holders if "server" in file.parts or file.stat().st_mode & 0o077]
    assert any(file.name == "report.html" and "server" in file.parts for file in written)


def test_a_password_in_a_users_own_config_is_not_copied(leaklab, tmp_path):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/own.yaml").write_text(
        f"# @package _global_\ntracking:\n  uri: http://bob:{PASSWORD}@127.0.0.1:{free_port()}"
    )
    sweep = ("--config-dir=mine", "-m", "experiment=own", *QUICK, "adversary=correctness")
    run = leaklab(*sweep, tracked=True)
    assert (len(run.results), PASSWORD in run.out + run.err) == (1, False)
    assert not [f for f in run.folder.rglob("*") if f.is_file() and b"marked/" in f.read_bytes()]


@given(st.text("xyz:/@?=&#%, ", min_size=1))
def test_no_part_of_any_password_is_public(password):
    address = f"https://bob:x{password}@host:5000/path"
    assert not set("xyz") & set(public_address(address))
    assert not set("xyz") & set(public_address(f"mssql://host/db?charset=utf8&pwd=x{password}"))


def test_addresses_without_secrets_are_unchanged():
    for address in ("sqlite:////home/a@b/runs.db", "postgresql://h/d?sslmode=require", "a.csv"):
        assert public_address(address) == escaped(address) == address
    assert escaped("http://bob:a/b@c@host") == "http://bob:a%2Fb%40c@host"
