"""The base of everything that a config file describes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")


class Settings(BaseModel):
    """Typed, range-checked and immutable options. The fields are the config's schema."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


@dataclass(frozen=True)
class Choice:
    """Annotates a field that a config fills by naming an option of another group."""

    group: str
    kind: type[Settings]


def listed(value: Any) -> Any:
    """The value as a list, so that an option that takes several can be given one."""
    return value if isinstance(value, list | tuple) else [value]


def described(part: Any) -> Any:
    """Settings, or any tree that holds some, as a config would write them."""
    if isinstance(part, Settings):
        kind = type(part)
        values = part.model_dump(mode="json", fallback=lambda value: type(value).__name__)
        return {"_target_": f"{kind.__module__}.{kind.__qualname__}", **values}
    if isinstance(part, Mapping):
        return {name: described(value) for name, value in part.items()}
    return [described(value) for value in part] if isinstance(part, list | tuple) else part


def subclasses_of(base: type[T]) -> Iterator[type[T]]:
    """All imported subclasses, the latest first, so that a user's precedes a packaged one."""
    for kind in reversed(base.__subclasses__()):
        yield from subclasses_of(kind)
        yield kind
