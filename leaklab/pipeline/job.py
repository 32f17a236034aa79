"""One job: build it from its config, play its game, and write the files."""

import platform
import time
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import leaklab
from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.shadows import ShadowSettings
from leaklab.conf.schema import Options
from leaklab.data.dataset import Dataset
from leaklab.data.split import Splitter
from leaklab.defenses.defense import Defense
from leaklab.hashing import digest
from leaklab.models.recipe import Recipe, source_digest
from leaklab.pipeline.build import GROUPS, Builder
from leaklab.pipeline.cache import Cache
from leaklab.pipeline.game import Match, Outcome
from leaklab.pipeline.lab import CachedLab
from leaklab.pipeline.membership.game import MembershipGame
from leaklab.pipeline.output_folder import RESULT, STAGES, OutputFolder

RESULT_FORMAT = 1
_LIBRARIES = ("torch", "pytorch-lightning", "scikit-learn", "numpy")


@dataclass(frozen=True, eq=False)
class Job:
    """
    Attributes:
        values: The resolved config.
        names: The chosen option of each config group.
        overrides: What the user set.
    """

    values: Mapping[str, Any]
    options: Options
    names: Mapping[str, Any]
    overrides: Mapping[str, str]
    started: float

    def prepare(self) -> "Prepared":
        """Check everything that can be checked before training."""
        values, options = self.values, self.options
        builder = Builder(options, values["target"])
        dataset = builder.build(Dataset, values["dataset"], "dataset")
        game = MembershipGame(
            recipe=builder.build(Recipe, values["target"], "target"),
            attacks=builder.build_each(MembershipAttack, values.get("adversary", {}), "adversary"),
            defenses=list(builder.build_each(Defense, values["defense"], "defense").values()),
            splitter=builder.build(Splitter, values["split"], "split"),
            shadows=builder.build(ShadowSettings, values["shadows"], "shadows"),
            seed=options.seed,
            skip_unfit=self.overrides.get("adversary", "default") == "default",
        )
        builder.finish()
        lab = CachedLab(Cache(options.cache_folder))
        match = game.prepare(dataset, options.data_folder, lab)
        code = [_package_digest(), _versions(), *map(source_digest, builder.classes)]
        return Prepared(self, match, lab, match.inputs and digest(match.inputs, code))

    @property
    def config(self) -> dict[str, Any]:
        keys = ("seed", "precision", "keep_features", *GROUPS)
        return {key: self.values[key] for key in keys if key in self.values}


@dataclass(frozen=True, eq=False)
class Prepared:
    """With the same `inputs` and config, a job would give the same result again."""

    job: Job
    match: Match
    lab: CachedLab
    inputs: str | None

    def run(self) -> tuple[dict[str, Any], Outcome]:
        job, outcome = self.job, self.match.play()
        result = {
            "format": RESULT_FORMAT,
            "id": uuid.uuid4().hex,
            "verdict": None,
            "models_trained": len(self.lab.trained),
            **outcome.figures,
            "names": {**job.names, "adversary": ",".join(outcome.figures["attacks"])},
            "config": job.config,
            "overrides": dict(job.overrides),
            "inputs": self.inputs,
            "versions": _versions(),
            "started": job.started,
            "seconds": time.time() - job.started,
        }
        for name, figures in result["attacks"].items():
            facts = result["names"] | result["overrides"] | {"adversary": name}
            for entry in job.options.published:
                if entry.where.items() <= facts.items():
                    figures.setdefault("published", {}).update(entry.figures)
        return result, outcome


def write_files(result: Mapping[str, Any], outcome: Outcome, folder: OutputFolder) -> None:
    for stage, trainings in outcome.trainings.items():
        folder.write_json(f"{STAGES}/{stage}/training.json", list(map(asdict, trainings)))
    for file in outcome.files(result):
        folder.write(file.name, file.content, private=file.private)
    # Written last: a folder with a result is complete.
    folder.write_json(RESULT, result)


@cache
def _versions() -> dict[str, str]:
    own = {"leaklab": leaklab.__version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


@cache
def _package_digest() -> str:
    files = sorted(Path(leaklab.__file__).parent.rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files])
