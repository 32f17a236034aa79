"""A recipe around another."""

from collections.abc import Sequence
from typing import Any

from pydantic import SerializeAsAny

from leaklab.data.records import Records
from leaklab.models.plan import Plan
from leaklab.models.recipe import Guarantee, Model, Recipe
from leaklab.models.target import Access


class Wrapped(Recipe):
    """Behaves as `inner` does, wherever a subclass does not say otherwise."""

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

    def guarantee(self, records: Records, rows: int) -> Guarantee | None:
        return self.inner.guarantee(records, rows)

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        return self.inner.divide(records, plans)

    def memory_needed(self, records: Records) -> int:
        return self.inner.memory_needed(records)

    def cheap_to_store(self, records: Records) -> bool:
        return self.inner.cheap_to_store(records)

    def load(self, content: bytes, records: Records) -> Model:
        return self.inner.load(content, records)
