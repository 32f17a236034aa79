"""The core: one job, described by objects, from its checks to its result."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from leaklab.addresses import change_texts, public_address
from leaklab.attacks.base import Attack
from leaklab.conf.schema import Options
from leaklab.data.dataset import Dataset
from leaklab.defenses.defense import Defense
from leaklab.errors import SettingError
from leaklab.hashing import digest
from leaklab.models.external.base import ExternalSource
from leaklab.models.recipe import Recipe
from leaklab.models.store.cache import Cache
from leaklab.models.store.cached_store import CachedStore
from leaklab.pipeline.audits.base import Audit, AuditSetup, PreparedAudit, audit_type_for
from leaklab.pipeline.job_result import JobResult, library_versions
from leaklab.pipeline.tracking.models import load_mlflow_model
from leaklab.settings import Settings, described
from leaklab.sources import package_digest, source_digest

_UNCACHED = (
    "The cache is off for these models, as some of the code that trains them is in no file that "
    "leaklab can check for changes."
)


@dataclass(frozen=True, eq=False)
class Job:
    """
    One audit of one target. Hydra's jobs and `leaklab.audit` both build one of these, and run it.

    Attributes:
        attacks: By the names that the result gives them.
        audit: Its settings. By default, those of the kind of audit that the attacks belong to.
        skips_unfit: Whether an attack that cannot run is listed in the result, or is an error.
        names: The chosen option of each config group. By default, the names of the classes.
        overrides: What the user set, by key.
        config: The values that it was built from, where they say more than the objects do.
        command: The command that repeats it, if there is one.
    """

    dataset: Dataset
    target: Recipe | ExternalSource
    attacks: Mapping[str, Attack]
    defenses: Mapping[str, Defense] = field(default_factory=dict)
    audit: Audit | None = None
    options: Options = field(default_factory=Options)
    skips_unfit: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    overrides: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)
    command: str | None = None
    started: float = field(default_factory=time.time)

    def run(self) -> JobResult:
        """Check the job, train what the cache lacks, and run the attacks. No file is written."""
        return self.prepare().run()

    def prepare(self) -> "PreparedJob":
        """Read the data, and check everything that can be checked before training."""
        audit = self.audit or audit_type_for(self.attacks)()
        if self.options.gate and not audit.gives_verdict:
            raise SettingError(
                "gate=true needs a verdict, such as that of a membership audit with a policy. "
                "Unset gate."
            )
        setup = AuditSetup(
            dataset=self.dataset,
            target=self.target,
            attacks=self.attacks,
            defenses=list(self.defenses.values()),
            store=CachedStore(Cache(self.options.cache_folder)),
            seed=self.options.seed,
            data_dir=self.options.data_folder,
            skips_unfit=self.skips_unfit,
            load_mlflow=partial(load_mlflow_model, self.options.tracking),
        )
        return PreparedJob(self, audit, audit.prepare(setup), setup.store)


@dataclass(frozen=True, eq=False)
class PreparedJob:
    """A job that has passed its checks. With the same `inputs` and `config`, it repeats itself."""

    job: Job
    audit: Audit
    prepared: PreparedAudit
    store: CachedStore

    @cached_property
    def inputs(self) -> str | None:
        """A digest of the data, the target and the code, or None if one could change unseen."""
        if (fingerprint := self.prepared.fingerprint()) is None:
            return None
        job = self.job
        parts = [job.dataset, job.target, self.audit, *job.attacks.values(), *job.defenses.values()]
        code = [source_digest(type(part)) for part in parts]
        return digest(fingerprint, package_digest(), library_versions(), code)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The settings that shape the result, as JSON values and without any secret."""
        job = self.job
        parts: dict[str, Settings | Mapping[str, Settings]] = {
            "dataset": job.dataset,
            "target": job.target,
            "adversary": job.attacks,
            "defense": job.defenses,
            **dict(self.audit),
        }
        config = job.options.model_dump(include={"seed", "precision", "keep_features", "gate"})
        for group, part in parts.items():
            config[group] = job.config[group] if group in job.config else described(part)
        return change_texts(config, public_address)

    def run(self) -> JobResult:
        """Train what the cache lacks, and run the attacks."""
        job, result = self.job, self.prepared.run()
        if not self.store.reuses_all:
            result = replace(
                result, data=replace(result.data, notes=[*result.data.notes, _UNCACHED])
            )
        names = {
            "dataset": type(job.dataset).__name__,
            "target": type(job.target).__name__,
            "defense": ",".join(job.defenses) or "none",
        }
        return JobResult(
            audit=self.audit.name,
            result=result,
            models_trained=len(self.store.trained),
            training_seconds=self.store.seconds,
            names={**names, **job.names, "adversary": ",".join(result.attacks)},
            config=self.config,
            overrides=dict(job.overrides),
            command=job.command,
            inputs=self.inputs,
            started=job.started,
            seconds=time.time() - job.started,
            published=job.options.published,
        )
