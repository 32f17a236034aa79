"""The README's commands, run as they are written."""

import re
import shlex
from pathlib import Path

import joblib
from sklearn.ensemble import RandomForestClassifier

from tests.helpers import ROOT, fitted, people, pipeline

README = (ROOT / "README.md").read_text()


def test_its_commands_and_its_python_run(leaklab, real_data, monkeypatch):
    monkeypatch.setenv("LEAKLAB_DATA", str(real_data))
    table = people(3000).drop(columns="joined").rename(columns={"person": "id"})
    table.to_csv("people.csv", index=False)
    model = fitted(pipeline(RandomForestClassifier(20, random_state=0)), table)
    joblib.dump(model, "model.joblib")
    blocks = "".join(re.findall(r"```sh\n(.*?)```", README, re.DOTALL)).replace("\\\n", "")
    lines = [line.removeprefix("leaklab") for line in blocks.splitlines()]
    runs = [leaklab(*shlex.split(line, comments=True)) for line in lines]
    assert [run.status for run in runs] == [3, *[0] * (len(runs) - 1)], [run.err for run in runs]
    assert len(runs) > 3
    names = {"model": model, "table": table}
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], names)
    assert names["report"].verdict == "fail"


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", ROOT / "multirun/README.md", *(ROOT / "docs").glob("*.md")]
    for page in pages:
        for link in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert Path(page.parent, link).exists(), (page, link)


def test_every_ready_sweep_is_listed():
    listed = (ROOT / "multirun/README.md").read_text()
    for file in (ROOT / "leaklab/conf/experiment").glob("*/*.yaml"):
        assert f"`{file.parent.name}/{file.stem}`" in listed
