"""The base of everything that a config file describes."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict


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
    """Lets an option that takes a list be given a single value."""
    return value if isinstance(value, list | tuple) else [value]
