import os
import re
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path
from urllib.parse import urlparse

import pytest
from mlflow import MlflowClient

from tests.commands import Command
from tests.helpers import QUICK, command, free_port, wait_until


def runs(uri, experiment):
    client = MlflowClient(uri)
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def artifacts(client, run):
    return {entry.path for entry in client.list_artifacts(run.info.run_id)}


def test_every_stage_is_logged_to_the_default_store(leaklab, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    result = leaklab(*QUICK, "adversary=[lira,rmia]", tracked=True).result
    client, (run,) = runs(f"sqlite:///{tmp_path}/mlflow.db", "leaklab")
    metrics, params = run.data.metrics, run.data.params
    assert run.info.status == "FINISHED"
    assert metrics["attacks/lira/auc"] == result["attacks"]["lira"]["auc"]
    assert metrics["target/test_accuracy"] == result["target"]["test_accuracy"]
    assert all(metrics[f"{stage}/seconds"] > 0 for stage in ("target", "shadows", "attacks/rmia"))
    assert len(client.get_metric_history(run.info.run_id, "target/loss")) == 2
    assert (params["target.epochs"], params["adversary.lira.mode"]) == ("2", "online")
    files = {"result.json", "report.html", "target", "shadows", "attacks"}
    assert artifacts(client, run) == files
    leaklab(*QUICK, "tracking.records=true", "tracking.experiment=records")
    _, (run,) = runs(f"sqlite:///{tmp_path}/mlflow.db", "records")
    assert Path(urlparse(run.info.artifact_uri).path, "scores.csv").stat().st_mode & 0o077 == 0


def test_an_unreachable_store_costs_no_result_and_shows_no_password(leaklab):
    run = leaklab(*QUICK, f"tracking.uri=http://me:hunter2@127.0.0.1:{free_port()}")
    assert "not in MLflow" in run.err
    assert "hunter2" not in run.err + run.out + str(run.result)


def test_without_tracking_there_are_files_and_no_store(leaklab, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("started a process"))
    for sweep in ((), ("-m",)):
        run = leaklab(*sweep, *QUICK, "tracking.enabled=false")
        assert (len(run.results), "MLflow" in run.out + run.err) == (1, False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "job0", "job1"]


@pytest.fixture(scope="module")
def ui(store, tmp_path_factory):
    """`leaklab-ui` on the tests' store. Gives the address that it prints."""
    settings = (f"tracking.uri={store}", "tracking.experiment=browsed")
    with chdir(tmp_path_factory.mktemp("ui")):  # The server keeps uploaded files in its folder.
        server = Command("leaklab-ui", "--no-browser", f"--port={free_port()}", *settings)
    try:
        wait_until(lambda: "Press Ctrl-C" in server.output)
        yield re.search(r"Runs: (\S+)", server.output)[1]
    finally:
        server.terminate()
        server.wait()


def test_a_remote_store_gets_records_only_on_request(leaklab, ui):
    server = ui.split("/#")[0]
    for records in (False, True):
        tracking = (f"tracking.uri={server}", f"tracking.experiment=remote {records}")
        assert leaklab(*QUICK, *tracking, f"tracking.records={records}").status == 0
        client, (run,) = runs(server, f"remote {records}")
        assert "report.html" in artifacts(client, run)
        assert ("scores.csv" in artifacts(client, run)) == records
        report = Path(client.download_artifacts(run.info.run_id, "report.html", ".")).read_text()
        assert ("records.html" in artifacts(client, run), "most exposed" in report) == (
            records,
            False,
        )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_ui_lists_the_run_and_shows_its_report(leaklab, ui):
    from playwright.sync_api import expect, sync_playwright

    assert leaklab(*QUICK, "adversary=default", "tracking.experiment=browsed").status == 0
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.set_default_timeout(60_000)
        page.goto(ui)
        link = page.get_by_role("link", name="digits mlp none").first
        link.wait_for()
        if folder := os.environ.get("LEAKLAB_SCREENSHOTS"):
            page.screenshot(path=Path(folder, "runs.png"))
        link.click()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").first.click()
        report = page.frame_locator("iframe")
        expect(report.locator("h1")).to_contain_text("mlp on digits", timeout=60_000)
        expect(report.locator("svg")).to_have_count(6)
        if folder:
            page.screenshot(path=Path(folder, "report.png"))


def test_the_ui_does_not_invent_a_store(tmp_path):
    words = [command("leaklab-ui"), "tracking.uri=sqlite:///absent.db"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, "There is no store" in done.stderr) == (1, True)
    assert not (tmp_path / "absent.db").exists()
