"""The result says which model was audited, and when."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

import mlflow
import pytest
import sklearn

from tests.helpers import OWN


def test_of_a_file(leaklab, model):
    before = datetime.now(UTC).replace(microsecond=0)
    run = leaklab(
        *OWN, "target=file", "target.path=model.joblib", "target.trusted=true", "adversary=loss"
    )
    found, sha256 = run.result["provenance"], hashlib.sha256(Path("model.joblib").read_bytes())
    assert before <= datetime.fromisoformat(found.pop("date")) <= datetime.now(UTC)
    assert found == {
        "model_type": "Pipeline",
        "model_sha256": sha256.hexdigest(),
        "registry_version": None,
        "libraries": {"sklearn": sklearn.__version__},
    }
    assert sha256.hexdigest() in (run.folder / "report.html").read_text()


@pytest.fixture
def registry(model, new_store, monkeypatch):
    """Version 1 is the champion. Version 2 is another model."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", new_store("registry.db"))
    client = mlflow.MlflowClient()
    client.create_registered_model("income")
    for number in (1, 2):
        mlflow.sklearn.save_model(
            model, f"v{number}", serialization_format="cloudpickle", pip_requirements=[]
        )
        client.create_model_version("income", str(Path(f"v{number}").absolute()))
        model[-1].coef_ *= 2
    client.set_registered_model_alias("income", "champion", "1")


def test_a_name_in_the_registry_is_resolved_to_its_version(leaklab, registry):
    def provenance(path):
        words = "target=file", f"target.path={path}", "target.trusted=true", "adversary=loss"
        found = leaklab(*OWN, *words).result["provenance"]
        return found["registry_version"], found["model_sha256"]

    first, second = provenance("v1")[1], provenance("v2")[1]
    assert first != second
    assert provenance("models:/income@champion") == ("1", first)
    assert provenance("models:/income/latest") == ("2", second)
