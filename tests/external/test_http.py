import time

import pytest
from sklearn.linear_model import LogisticRegression

from leaklab.errors import InputError
from leaklab.models.external.endpoint import Endpoint
from tests.helpers import OWN, fitted, pipeline

JOB = (*OWN, "adversary=loss", "policy=none", "target.batch_size=100")


def test_an_interrupted_audit_pays_nothing_twice(leaklab, service):
    job = (*service.target, *JOB, "target.version=1", "target.retries=1")
    service.script = {3: (503, {}), 4: (503, {})}
    assert "the answers so far are saved" in leaklab(*job).err
    assert service.rows == 200
    assert "200 saved answers were reused" in leaklab(*job, "target.budget=232").out
    assert service.rows == 400 + 32


def test_old_answers_never_meet_another_model(leaklab, service, table):
    job = (*service.target, *JOB)
    first = leaklab(*job, "target.version=1").scores
    for version in ("2", "null", "null"):
        service.rows = 0
        leaklab(*job, f"target.version={version}")
        assert service.rows == 400
    service.model = fitted(pipeline(LogisticRegression(C=0.01)), table)
    redeployed = leaklab(*job, "target.version=1")
    assert "none was reused" in redeployed.out
    assert (redeployed.scores["loss"] != first["loss"]).all()


def test_a_budget_is_checked_before_the_first_query(leaklab, service):
    assert "needs 400 queries" in leaklab(*service.target, *JOB, "target.budget=399").err
    assert service.requests == []


def test_retry_after_is_honoured(leaklab, service, monkeypatch):
    waits, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda s: waits.append(s) if s > 5 else sleep(s))
    service.script = {1: (429, {"Retry-After": "7"}), 3: (429, {"Retry-After": "99999"})}
    assert leaklab(*service.target, *JOB).status == 0
    assert waits == [7, 300]


def test_the_token_is_sent_and_kept_nowhere(leaklab, service, tmp_path, monkeypatch):
    monkeypatch.setenv("LEAKLAB_TOKEN", "hunter2")
    job = (*service.target, *JOB, "target.version=1")
    service.script = {1: (401, {}), 2: (307, {"Location": service.url})}
    runs = [leaklab(*job), leaklab(*job)]
    assert ("Check $LEAKLAB_TOKEN" in runs[0].err, "never followed" in runs[1].err) == (True, True)
    assert service.requests == ["Bearer hunter2"] * 2
    runs += [leaklab(*job), leaklab(*job, "+target.token=hunter2")]
    runs.append(leaklab(*job, "target.url=" + service.url.replace("//", "//me:hunter2@")))
    assert [run.status for run in runs] == [1, 1, 0, 1, 1]
    assert not any("hunter2" in run.out + run.err for run in runs)
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]


def test_no_session_is_made_that_would_send_a_token_in_the_clear(monkeypatch):
    monkeypatch.setenv("LEAKLAB_TOKEN", "hunter2")
    with pytest.raises(InputError, match="only over HTTPS"):
        Endpoint(url="http://model.invalid/score").session()


def test_an_unfit_adversary_is_refused_before_the_answers_are_bought(leaklab, service):
    for unfit in ("adversary=ml_leaks_3", "adversary=ml_leaks_1", "shadows.count=1"):
        assert leaklab(*service.target, *JOB, "adversary=lira", unfit).status == 1
    assert service.rows == 0
    service.reply = lambda rows: service.model.predict(rows).tolist()
    assert "offers only labels" in leaklab(*service.target, *JOB).err
    assert service.rows == 100


def test_a_reply_with_one_object_per_row(leaklab, service):
    expected = leaklab(*service.target, *JOB).scores
    service.reply = lambda rows: [
        {"label": "high", "probabilities": own}
        for own in service.model.predict_proba(rows).tolist()
    ]
    assert leaklab(*service.target, *JOB).scores.equals(expected)


def test_a_damaged_file_of_saved_answers_is_bought_again(leaklab, service, tmp_path):
    job = (*service.target, *JOB, "target.version=1")
    expected = leaklab(*job).scores
    file = next(tmp_path.glob("cache/*/answers-*.json"))
    file.write_text(file.read_text().replace("[0.1", "[0.2"))
    assert (leaklab(*job).scores.equals(expected), service.rows) == (True, 400 + 32 + 100)
