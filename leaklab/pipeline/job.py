"""One job: build it from its config, play its game, and write the files."""

import platform
import shlex
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import leaklab
from leaklab.addresses import change_texts, public_address
from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.shadows import ShadowSettings
from leaklab.attacks.property.attack import PropertyAttack
from leaklab.attacks.property.view import PoisonSettings
from leaklab.conf.schema import Options
from leaklab.data.dataset import Dataset
from leaklab.data.splits.membership import Splitter
from leaklab.data.splits.shift import Shift
from leaklab.data.splits.worlds import Property
from leaklab.defenses.defense import Defense
from leaklab.errors import SettingError
from leaklab.hashing import digest
from leaklab.models.external.base import ExternalSource
from leaklab.models.recipe import Recipe
from leaklab.models.store.cache import Cache
from leaklab.models.store.cached_store import CachedStore
from leaklab.pipeline.audits.base import Outcome, PreparedAudit
from leaklab.pipeline.audits.membership.audit import MembershipAudit
from leaklab.pipeline.audits.membership.prepared import Rules
from leaklab.pipeline.audits.membership.verdict.groups import ReportSettings
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.property.audit import GameSettings, PropertyAudit
from leaklab.pipeline.config.builder import GROUPS, MEMBERSHIP_GROUPS, PROPERTY_GROUPS, Builder
from leaklab.pipeline.runs.output_folder import RESULT, STAGES, File, OutputFolder
from leaklab.pipeline.tracking.models import load_mlflow_model
from leaklab.settings import Settings
from leaklab.sources import package_digest, source_digest

RESULT_FORMAT = 1
_UNCACHED = (
    "The cache is off for these models, as some of the code that trains them is in no file that "
    "leaklab can check for changes."
)
_LIBRARIES = ("torch", "pytorch-lightning", "scikit-learn", "numpy")


@dataclass(frozen=True, eq=False)
class Job:
    """
    Attributes:
        values: The resolved config.
        names: The chosen option of each config group.
        overrides: What the user set.
        live: Nodes that hold objects in memory, in place of those in `values`.
    """

    values: Mapping[str, Any]
    options: Options
    names: Mapping[str, Any]
    overrides: Mapping[str, str]
    started: float
    live: Mapping[str, Any] = field(default_factory=dict)

    def prepare(self) -> "Prepared":
        """Check everything that can be checked before training."""
        values, options = {**self.values, **self.live}, self.options
        builder = Builder(options, values["target"])
        dataset = builder.build(Dataset, values["dataset"], "dataset")
        game = self._game(builder, values)
        builder.finish()
        store = CachedStore(Cache(options.cache_folder))
        match = game.prepare(dataset, options.data_folder, store)
        code = [package_digest(), _versions(), *map(source_digest, builder.classes)]
        return Prepared(self, match, store, match.inputs and digest(match.inputs, code))

    def _game(self, builder: Builder, values: Mapping[str, Any]) -> MembershipAudit | PropertyAudit:
        attacks: Any = builder.build_each(Settings, values.get("adversary", {}), "adversary")
        target: Any = builder.build(Settings, values["target"], "target")
        if not isinstance(target, Recipe | ExternalSource | None):
            raise SettingError("target._target_ must be a subclass of Recipe or of Supplied.")
        common: dict[str, Any] = {
            "attacks": attacks,
            "defenses": list(builder.build_each(Defense, values["defense"], "defense").values()),
            "shadows": builder.build(ShadowSettings, values["shadows"], "shadows"),
            "seed": self.options.seed,
        }
        for_property = _plays_for_a_property(attacks, values)
        self._refuse_unused(for_property)
        if self.options.gate and (for_property or not values["policy"]):
            raise SettingError("gate=true needs a membership audit with a policy. Unset gate.")
        if not for_property:
            policy = builder.build(Policy, values["policy"], "policy") if values["policy"] else None
            return MembershipAudit(
                target=target,  # type: ignore[arg-type]
                splitter=builder.build(Splitter, values["split"], "split"),
                shift=builder.build(Shift, values["shift"], "shift"),
                rules=Rules(policy, builder.build(ReportSettings, values["report"], "report")),
                default_attacks=self.overrides.get("adversary", "default") == "default",
                load_mlflow=partial(load_mlflow_model, self.options.tracking),
                **common,
            )
        if isinstance(target, ExternalSource):
            raise SettingError("The property game trains its own targets. Use target=snap_2nn.")
        given = {key: value for key, value in values["property"].items() if value is not None}
        return PropertyAudit(
            recipe=target,  # type: ignore[arg-type]
            property=builder.build(Property, given, "property"),
            poison=builder.build(PoisonSettings, values["poison"], "poison"),
            settings=builder.build(GameSettings, values["game"], "game"),
            **common,
        )

    def _refuse_unused(self, for_property: bool) -> None:
        """A setting of the other kind of audit would otherwise be ignored."""
        unused = MEMBERSHIP_GROUPS if for_property else PROPERTY_GROUPS
        for key, value in self.overrides.items():
            if key.partition(".")[0] in unused and "." in key and value not in ("null", "None"):
                kind = "a property game" if for_property else "a membership audit"
                raise SettingError(f"{key} has no use in {kind}. Unset it.")

    @property
    def config(self) -> dict[str, Any]:
        keys = ("seed", "precision", "keep_features", "gate", *GROUPS)
        unused = MEMBERSHIP_GROUPS if self.values["property"]["where"] else PROPERTY_GROUPS
        used = {key: self.values[key] for key in keys if key in self.values and key not in unused}
        return change_texts(used, public_address)


@dataclass(frozen=True, eq=False)
class Prepared:
    """With the same `inputs` and config, a job would give the same result again."""

    job: Job
    match: PreparedAudit
    store: CachedStore
    inputs: str | None

    def run(self) -> tuple[dict[str, Any], Outcome]:
        job, outcome = self.job, self.match.play()
        result = {
            "format": RESULT_FORMAT,
            "id": uuid.uuid4().hex,
            "verdict": None,
            "models_trained": len(self.store.trained),
            **outcome.figures,
            "names": {**job.names, "adversary": ",".join(outcome.figures["attacks"])},
            "config": job.config,
            "overrides": dict(job.overrides),
            "command": None
            if job.live
            else shlex.join(["leaklab", *map("=".join, job.overrides.items())]),
            "inputs": self.inputs,
            "versions": _versions(),
            "started": job.started,
            "seconds": time.time() - job.started,
        }
        if not self.store.reuses_all:
            result["data"]["notes"].append(_UNCACHED)
        for name, figures in result["attacks"].items():
            facts = result["names"] | result["overrides"] | {"adversary": name}
            for entry in job.options.published:
                if entry.where.items() <= facts.items():
                    figures.setdefault("published", {}).update(entry.figures)
        return result, outcome


def _plays_for_a_property(
    attacks: Mapping[str, Settings | None], values: Mapping[str, Any]
) -> bool:
    """Refuses adversaries of both games together, and settings that the game would ignore."""
    built = {name: attack for name, attack in attacks.items() if attack is not None}
    infer = [name for name, attack in built.items() if isinstance(attack, PropertyAttack)]
    others = [name for name in built if name not in infer]
    if strangers := [name for name in others if not isinstance(built[name], MembershipAttack)]:
        raise SettingError(
            f"adversary.{strangers[0]} must be a MembershipAttack or a PropertyAttack."
        )
    where = values["property"]["where"]
    if infer and not where:
        raise SettingError(
            f"adversary={infer[0]} needs a property. Add property=adult/female_sales, or "
            "property.where, property.t0 and property.t1."
        )
    if others and (infer or where or any(values["poison"].values())):
        raise SettingError(
            f"adversary={others[0]} infers membership, so it takes no property and no poison. "
            "Use adversary=snap, in a job of its own."
        )
    if infer and (values["split"]["members"] or values["split"]["non_members"]):
        raise SettingError("The property game has no member split. Set game.rows instead.")
    return bool(where)


def write_files(result: Mapping[str, Any], outcome: Outcome, folder: OutputFolder) -> None:
    """`result.json` is written last, so a folder with a result is complete."""
    stages = [
        File.of_json(f"{STAGES}/{stage}/training.json", [own.shareable for own in trainings])
        for stage, trainings in outcome.trainings.items()
    ]
    folder.write(*stages, *outcome.files(result), File.of_json(RESULT, result))


@cache
def _versions() -> dict[str, str]:
    own = {"leaklab": leaklab.__version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}
