"""The `leaklab` command. Only Hydra is imported until a job starts, so that help is instant."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

import leaklab.conf  # noqa: F401  (registers a resolver)
from leaklab.errors import SettingError
from leaklab.pipeline.cli.command import command
from leaklab.pipeline.config.arguments import (
    config_dirs,
    explain,
    normalise_argv,
    override_value,
    refuse_clashes,
)


@hydra.main(config_path="pkg://leaklab.conf", config_name="config", version_base="1.3")
def _job(config: DictConfig) -> None:
    from leaklab.pipeline.cli.hydra_job import run_hydra_job

    run_hydra_job(config)


@command
def main() -> None:
    """Run `leaklab`: one job, or a sweep."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, and the message is ours to word.
    sys.argv[1:] = arguments = normalise_argv(sys.argv[1:])
    refuse_clashes(config_dirs(arguments))
    try:
        _job()
    except Exception as error:
        from leaklab.pipeline.cli.sweep import end_sweep

        end_sweep(error)
        if not isinstance(error, HydraException | OmegaConfBaseException | OSError):
            raise
        if output_dir := override_value(arguments, "output_dir"):
            _retire_older_result(Path(output_dir), arguments)
        raise SettingError(explain(error, arguments)) from error
    if sweep := sys.modules.get("leaklab.pipeline.cli.sweep"):
        sweep.end_sweep(None)


def _retire_older_result(path: Path, arguments: list[str]) -> None:
    """After a command that could not start, a script must not find the result of an earlier one."""
    from leaklab.pipeline.runs.output_folder import OutputFolder

    folder = OutputFolder(path)
    if folder.metadata() and not folder.is_in_use():
        with suppress(SettingError), folder.held():
            folder.retire_results(arguments)
