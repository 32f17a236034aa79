"""Defenses that change only what a model shows. They share its cached weights and answers."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from leaklab.access import Access
from leaklab.data.tasks import Signals
from leaklab.data.tasks.classification import softmax
from leaklab.defenses.defense import Defense, Stage, require_classifier
from leaklab.models.recipe import Model, Recipe
from leaklab.models.store.request import ModelStore, Request
from leaklab.models.target import Target


class OutputDefense(Defense):
    """A defense that changes a classifier's probabilities, and `hides` some kinds of access."""

    stage = Stage.OUTPUT
    hides: ClassVar[Access] = Access.WEIGHTS

    @abstractmethod
    def show(self, probabilities: np.ndarray) -> np.ndarray:
        """All that an attacker can work out from the answers, shaped (records, classes)."""

    def apply(self, recipe: Recipe) -> Recipe:
        """Training stays as it is. `OutputFilter` applies the defense to the answers."""
        require_classifier(recipe, "A defense of the output")
        return recipe


@dataclass(frozen=True)
class OutputFilter:
    """A job's output defenses, in order. They wrap its target and its store of shadows alike."""

    defenses: tuple[OutputDefense, ...] = ()

    @classmethod
    def of(cls, defenses: Iterable[Defense]) -> Self:
        """The filter of those defenses that act on the output."""
        return cls(tuple(one for one in defenses if isinstance(one, OutputDefense)))

    def leaves(self, offers: Access) -> Access:
        """What remains of this access behind the filter."""
        for defense in self.defenses:
            offers &= ~defense.hides
        return offers

    def shown(self, signals: Signals) -> Signals:
        """What the public sees of one model's answers, or of several."""
        if not self.defenses:
            return signals
        if signals.outputs.ndim > 2:
            models = (self.shown(signals.model(i)) for i in range(len(signals.outputs)))
            return replace(signals, outputs=np.stack([model.outputs for model in models]))
        logits = signals.outputs
        for defense in self.defenses:
            with np.errstate(divide="ignore"):
                logits = np.log(defense.show(softmax(logits)))
        return replace(signals, outputs=logits)

    def around_target(self, target: Target) -> Target:
        """The target as the public gets it."""
        return replace(
            target,
            offers=self.leaves(target.offers),
            query=lambda records: self.shown(target.query(records)),
        )

    def around_store(self, store: ModelStore) -> ModelStore:
        """The store, with every model's answers as the public would get them."""
        return _FilteredStore(store, self) if self.defenses else store


@dataclass(frozen=True, eq=False)
class _FilteredStore:
    inner: ModelStore
    output_filter: OutputFilter
    shown: dict[Signals, Signals] = field(default_factory=dict)

    def run(self, requests: Sequence[Request]) -> None:
        self.inner.run(requests)

    def models(self, request: Request) -> list[Model]:
        return self.inner.models(request)

    def measurements(self, request: Request) -> np.ndarray:
        return self.inner.measurements(request)

    def signals(self, request: Request) -> Signals:
        if (signals := self.inner.signals(request)) not in self.shown:
            self.shown[signals] = self.output_filter.shown(signals)
        return self.shown[signals]
