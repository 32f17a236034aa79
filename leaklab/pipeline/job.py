"""One job: build it from its config, play the game, write the files, log them."""

import platform
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

import leaklab
from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.shadows import ShadowSettings
from leaklab.conf.schema import Options
from leaklab.data.dataset import Dataset
from leaklab.data.split import Splitter
from leaklab.defenses.defense import Defense
from leaklab.models.recipe import Recipe
from leaklab.pipeline import console
from leaklab.pipeline.build import GROUPS, Builder
from leaklab.pipeline.cache import Cache
from leaklab.pipeline.lab import CachedLab
from leaklab.pipeline.membership import Audit, MembershipGame
from leaklab.pipeline.metrics import Roc
from leaklab.pipeline.output_folder import FEATURES, REPORT, RESULT, SCORES, STAGES, OutputFolder
from leaklab.pipeline.report import render_report
from leaklab.pipeline.spreadsheet import to_csv
from leaklab.pipeline.tracking import tracker

RESULT_FORMAT = 1
_LIBRARIES = ("torch", "pytorch-lightning", "scikit-learn", "numpy")


def run_job(
    values: Mapping[str, Any],
    options: Options,
    choices: Mapping[str, Any],
    overrides: Mapping[str, str],
    folder: OutputFolder,
) -> None:
    started = time.time()
    builder = Builder(options, values["target"])
    dataset = builder.build(Dataset, values["dataset"], "dataset")
    game = MembershipGame(
        recipe=builder.build(Recipe, values["target"], "target"),
        attacks=builder.build_each(MembershipAttack, values.get("adversary", {}), "adversary"),
        defenses=list(builder.build_each(Defense, values["defense"], "defense").values()),
        splitter=builder.build(Splitter, values["split"], "split"),
        shadows=builder.build(ShadowSettings, values["shadows"], "shadows"),
        seed=options.seed,
        skip_unfit=choices.get("adversary") == "default",
    )
    builder.finish()
    lab = CachedLab(Cache(options.cache_folder))
    audit = game.play(dataset, options.data_folder, lab)

    result = {
        "format": RESULT_FORMAT,
        "verdict": None,
        "models_trained": len(lab.trained),
        **audit.figures,
        "names": {
            "dataset": choices["dataset"],
            "target": choices["target"],
            "adversary": ",".join(audit.scores),
            "defense": ",".join(values["defense"]) or "none",
        },
        "config": {key: values[key] for key in ("seed", "precision", *GROUPS)},
        "overrides": dict(overrides),
        "experiment": choices.get("experiment"),
        "device": game.recipe.device_type,
        "versions": {"leaklab": leaklab.__version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        "started": started,
        "seconds": time.time() - started,
    }
    _add_published(result, options)
    _write_stages(audit, folder)
    if options.keep_features and audit.features:
        folder.write(FEATURES, _features_table(audit), private=True)
    folder.write(SCORES, _scores_table(audit), private=True)
    folder.write(REPORT, render_report(result, audit))
    # Written last: a folder with a result is complete.
    folder.write_json(RESULT, result)
    print(console.summary(result, folder.path), flush=True)
    if problem := tracker().log(options.tracking, folder.path):
        print(f"Warning: the files are complete, but not in MLflow: {problem}", file=sys.stderr)
    else:
        print(f"MLflow:  {console.ui_command(options.tracking)}")


def _write_stages(audit: Audit, folder: OutputFolder) -> None:
    for stage, trainings in audit.trainings.items():
        folder.write_json(f"{STAGES}/{stage}/training.json", list(map(asdict, trainings)))
    for name, scores in audit.scores.items():
        scored = ~np.isnan(scores)
        roc = Roc.of(scores[scored], audit.is_member[scored]).thinned()
        folder.write(
            f"{STAGES}/attacks/{name}/roc.csv", pd.DataFrame(asdict(roc)).to_csv(index=False)
        )


def _scores_table(audit: Audit) -> str:
    columns = {"id": audit.ids, "is_member": audit.is_member * 1}
    return to_csv(pd.DataFrame(columns | dict(audit.scores)))


def _features_table(audit: Audit) -> str:
    tables = [
        pd.DataFrame(features).assign(adversary=name, is_member=audit.is_member * 1)
        for name, features in audit.features.items()
    ]
    return to_csv(pd.concat(tables))


def _add_published(result: dict[str, Any], options: Options) -> None:
    for name, figures in result["attacks"].items():
        facts = result["names"] | result["overrides"] | {"adversary": name}
        for entry in options.published:
            if entry.where.items() <= facts.items():
                figures.setdefault("published", {}).update(entry.figures)
