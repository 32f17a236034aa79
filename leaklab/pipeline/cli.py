"""The `leaklab` command. Only Hydra is imported until a job starts, so that help is instant."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

import leaklab.conf  # noqa: F401  (registers a resolver)
from leaklab.errors import LeaklabError
from leaklab.pipeline.arguments import explain, override_value, quote_paths, settings_given
from leaklab.pipeline.output_folder import FAILURE, OutputFolder


@contextmanager
def _quick_imports() -> Iterator[None]:
    """The collector finds nothing among a million new module objects, so keep it off them."""
    first_time = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if first_time:
            gc.freeze()
        gc.enable()


@hydra.main(config_path="pkg://leaklab.conf", config_name="config", version_base="1.3")
def _job(config: DictConfig) -> None:
    try:
        _run(config)
    except LeaklabError as error:
        if HydraConfig.get().mode == RunMode.RUN:
            sys.exit(f"Error: {error}")
        # Exiting would end the sweep, and Hydra reports only the first job that raised.
        print(f"Job {HydraConfig.get().job.num} failed: {error}", file=sys.stderr)
        OutputFolder(Path(HydraConfig.get().runtime.output_dir)).write(FAILURE, f"{error}\n")
        raise


def _run(config: DictConfig) -> None:
    from leaklab.pipeline.build import read_options, resolve
    from leaklab.pipeline.tracking import tracker

    runtime = HydraConfig.get().runtime
    folder = OutputFolder(Path(runtime.output_dir))
    folder.retire_results(sys.argv[1:])
    values = resolve(config)
    options = read_options(values)
    # The store opens in another process while this one imports torch.
    tracker().prepare(options.tracking)
    with _quick_imports():
        from leaklab.pipeline.job import run_job
    run_job(
        values,
        options,
        dict(runtime.choices),
        settings_given(HydraConfig.get().overrides.task),
        folder,
    )


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, and the message is ours to word.
    sys.argv[1:] = arguments = quote_paths(sys.argv[1:])
    try:
        _job()
    except LeaklabError as error:
        sys.exit(f"Error: {error}")
    except (HydraException, OmegaConfBaseException, OSError) as error:
        if output_dir := override_value(arguments, "output_dir"):
            OutputFolder(Path(output_dir)).retire_results(arguments)
        sys.exit(f"Error: {explain(error, arguments)}")
    except KeyboardInterrupt:
        print("Interrupted. Finished models are cached.", file=sys.stderr)
        sys.exit(130)
