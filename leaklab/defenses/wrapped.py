"""A recipe around another."""

from collections.abc import Sequence
from typing import Any

from pydantic import SerializeAsAny

from leaklab.access import Access
from leaklab.data.records import Records
from leaklab.models.plan import Plan
from leaklab.models.recipe import EncodedModel, Recipe, Storable, plan_stacks


class Wrapped(Recipe):
    """A recipe that behaves as `inner` does, wherever a subclass does not say otherwise."""

    inner: SerializeAsAny[Recipe]

    @property
    def offers(self) -> Access:
        return self.inner.offers

    @property
    def device_type(self) -> str:
        return self.inner.device_type

    def check(self, records: Records) -> None:
        self.inner.check(records)

    def fingerprint(self, records: Records) -> dict[str, Any]:
        fingerprint = super().fingerprint(records)
        fingerprint["settings"]["inner"] = self.inner.fingerprint(records)
        return fingerprint

    def memory_needed(self, records: Records) -> int:
        return self.inner.memory_needed(records)

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        """Stack the plans as the inner recipe would."""
        return plan_stacks(self.inner, records, plans)

    def is_cheap_to_store(self, records: Records) -> bool:
        """As for the inner recipe, and never if that cannot store its models."""
        return isinstance(self.inner, Storable) and self.inner.is_cheap_to_store(records)

    def load(self, content: bytes, records: Records) -> EncodedModel:
        """Load a model as the inner recipe does."""
        assert isinstance(self.inner, Storable)
        return self.inner.load(content, records)
