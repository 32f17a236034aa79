"""What every kind of audit is. An attack's base class says which kind it belongs to."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from leaklab.attacks.base import Attack
from leaklab.data.dataset import Dataset
from leaklab.defenses.defense import Defense
from leaklab.errors import SettingError, UnmetNeedError
from leaklab.models.external.base import ExternalSource
from leaklab.models.recipe import Recipe
from leaklab.models.store.cached_store import CachedStore
from leaklab.pipeline.audits.result import AuditResult
from leaklab.settings import Settings, subclasses_of

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class AuditSetup:
    """
    What every audit is given.

    Attributes:
        target: A recipe for leaklab to train, or a user's own model.
        skips_unfit: Whether an attack that cannot run is listed in the result, or is an error.
    """

    dataset: Dataset
    target: Recipe | ExternalSource
    attacks: Mapping[str, Any]
    defenses: Sequence[Defense]
    store: CachedStore
    seed: int
    data_dir: Path
    skips_unfit: bool
    load_mlflow: Callable[[str], Any]


class PreparedAudit(ABC):
    """An audit whose input is read and checked. Nothing has been trained yet."""

    @abstractmethod
    def run(self) -> AuditResult:
        """Train what is missing, run the attacks and judge them."""

    def fingerprint(self) -> str | None:
        """A digest of what shapes the result beside the config. With None, a job always reruns."""
        return None


class Audit(Settings, ABC):
    """
    A kind of audit. Each of its fields is a group of the config, such as `split` or `policy`.

    Attributes:
        name: What it infers, as in "a membership audit".
        attack_type: The base class of its attacks.
    """

    name: ClassVar[str]
    attack_type: ClassVar[type[Attack]]

    @property
    def gives_verdict(self) -> bool:
        """Whether its result has a verdict, which `gate=true` needs."""
        return False

    @abstractmethod
    def prepare(self, setup: AuditSetup) -> PreparedAudit:
        """Read the data, and refuse all bad input before any training."""


def audit_types() -> list[type[Audit]]:
    """The packaged kinds of audit, and any other whose module has been imported."""
    _import_packaged_audits()
    return [kind for kind in subclasses_of(Audit) if hasattr(kind, "attack_type")]


def audit_type_for(attacks: Mapping[str, Attack]) -> type[Audit]:
    """The one kind of audit that runs these attacks."""
    kinds: dict[type[Audit], str] = {}
    for name, attack in attacks.items():
        fitting = [kind for kind in audit_types() if isinstance(attack, kind.attack_type)]
        if not fitting:
            bases = " or a ".join(kind.attack_type.__name__ for kind in audit_types())
            raise SettingError(f"adversary.{name} must be a {bases}.")
        nearest = min(fitting, key=lambda kind: type(attack).__mro__.index(kind.attack_type))
        kinds.setdefault(nearest, name)
    if not kinds:
        raise SettingError("No adversary is chosen. Try adversary=lira.")
    if len(kinds) > 1:
        each = " and ".join(f"adversary={name} infers {kind.name}" for kind, name in kinds.items())
        raise SettingError(f"{each}. Run each in a job of its own.")
    return next(iter(kinds))


def plan_attacks(
    attacks: Mapping[str, Any], plan: Callable[[Any], T], skips_unfit: bool = False
) -> tuple[dict[str, T], dict[str, str]]:
    """Each attack's plan, and why each of those cannot run whose `plan` raised `UnmetNeedError`."""
    plans, unfit = {}, {}
    for name, attack in attacks.items():
        try:
            plans[name] = plan(attack)
        except UnmetNeedError as error:
            unfit[name] = str(error)
    if unfit and not (skips_unfit and plans):
        lines = (f"adversary={name} cannot run: {why}" for name, why in unfit.items())
        raise SettingError("\n".join(lines))
    return plans, unfit


@cache
def _import_packaged_audits() -> None:
    for package in pkgutil.iter_modules([str(Path(__file__).parent)], f"{__package__}."):
        if package.ispkg:
            import_module(f"{package.name}.audit")
