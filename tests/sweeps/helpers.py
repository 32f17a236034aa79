from mlflow import MlflowClient

SMALL = ("target.epochs=4", "shadows.count=4", "adversary=lira")


def leaklab_in(spawn, name, *arguments, **options):
    """A process with its own output folder, cache and store, all under `name`."""
    places = (
        f"output_dir={name}/out",
        f"cache_dir={name}/cache",
        f"tracking.uri=sqlite:///{name}/mlflow.db",
    )
    return spawn("leaklab", "-m", *places, *arguments, **options)


def finish(process, status=0):
    assert process.wait() == status, process.output
    return process.output


def scores_under(folder):
    return {file.parent.name: file.read_text() for file in folder.glob("*/scores.csv")}


def statuses(uri, experiment="leaklab"):
    """Of the parents, and of the jobs."""
    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return [
        sorted(run.info.status for run in runs if ("leaklab.sweep" in run.data.tags) == parent)
        for parent in (True, False)
    ]
