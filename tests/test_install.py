import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import QUICK, ROOT


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_it_runs_beside_a_users_own_modules(tmp_path, origin, all_cores):
    if origin == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("needs a git checkout")
        package = f"git+{ROOT.as_uri()}"
    else:
        source = tmp_path / "source"
        shutil.copytree(ROOT / "leaklab", source / "leaklab")
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, source)
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
        (package,) = source.glob("dist/*.whl")
    site, project = tmp_path / "site", tmp_path / "project"
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, package)
    (project / "data").mkdir(parents=True)
    for name in ("models.py", "data/__init__.py", "pipeline.py"):
        (project / name).write_text("raise ImportError('this belongs to the user')")
    options = {"cwd": project, "env": os.environ | {"PYTHONPATH": f"{project}{os.pathsep}{site}"}}
    where = run(sys.executable, "-c", "import leaklab; print(leaklab.__file__)", **options)
    assert where.startswith(str(site))
    assert "MLflow:" in run(site / "bin/leaklab", *QUICK, **options)
    (result,) = project.glob("outputs/*/*/result.json")
    assert json.loads(result.read_text())["models_trained"] == 5
