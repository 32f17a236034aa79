"""Opening an MLflow store and experiment, however many processes do so at once."""

import os
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

from filelock import FileLock

from leaklab.addresses import escaped, has_secret, public_address
from leaklab.errors import LeaklabError, StorageError
from leaklab.files import write_atomically

SQLITE = "sqlite:///"
_CREDENTIALS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN")
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


def mlflow_environment() -> dict[str, str]:
    """The environment in which MLflow, once imported, neither calls home nor waits long."""
    patience = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
    private = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    return patience | dict(os.environ) | private


def describe_failure(error: Exception, store: str) -> str:
    """What went wrong with a store. Libraries and servers may repeat a secret in their messages."""
    uses_secret = has_secret(store) or any(map(os.environ.get, _CREDENTIALS))
    if isinstance(error, LeaklabError) or not uses_secret:
        return f"{public_address(store)}: {str(error).strip()[:600]}"
    return (
        f"{public_address(store)}: {type(error).__name__}. Its message is not shown, as it could "
        "repeat your credentials. Check them, and that the store is up"
    )


def absolute(uri: str) -> str:
    """The address as MLflow needs it, from whichever folder it is used."""
    if uri.startswith(SQLITE):
        return SQLITE + str(Path(uri.removeprefix(SQLITE)).expanduser().absolute())
    return escaped(uri)


def open_experiment(uri: str, name: str) -> tuple[Any, str]:
    """A client and the experiment's id. Both the store and the experiment are made if need be."""
    if not uri.startswith(SQLITE):
        refuse_migration(uri)
        return _connect(uri, name, None)
    database = Path(uri.removeprefix(SQLITE))
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):
        if not database.exists():
            _create_database(database)
        refuse_migration(uri)
        return _connect(uri, name, (database.parent / "mlruns").as_uri())


def refuse_migration(uri: str) -> None:
    """Raise unless a database is empty or current. MLflow would change any other on opening."""
    if not uri.startswith(_DATABASES):
        return
    import sqlalchemy
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory

    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as connection:
        tables = sqlalchemy.inspect(connection).get_table_names()
        versions = MigrationContext.configure(connection).get_current_heads()
    current = ScriptDirectory(str(files("mlflow.store.db_migrations"))).get_current_head()
    if "experiments" in tables and current not in versions:
        raise StorageError(
            "another version of MLflow made this store, and leaklab does not migrate it. Back it "
            f"up and run `mlflow db upgrade {public_address(uri)}`, or set tracking.uri to another."
        )
    if tables and "experiments" not in tables and uri.startswith(SQLITE):
        raise StorageError("this database is not an MLflow store. Set tracking.uri to another.")


def _create_database(database: Path) -> None:
    """Migrations that are cut short leave a broken store, so they run on a draft."""
    from mlflow import MlflowClient

    # Without a pool no connection stays open, and Windows deletes no file that is open.
    os.environ.setdefault("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "mlflow.db")
        MlflowClient(f"{SQLITE}{draft}").search_experiments(max_results=1)
        # Programs other than leaklab do not take its lock.
        if not database.exists():
            write_atomically(database, draft.read_bytes())


def _connect(uri: str, name: str, artifacts: str | None) -> tuple[Any, str]:
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    client = MlflowClient(uri)
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return client, client.create_experiment(name, artifacts, tags)
        except MlflowException:
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage == "deleted":
        raise StorageError(f"the experiment '{name}' was deleted. Set tracking.experiment.")
    return client, experiment.experiment_id
