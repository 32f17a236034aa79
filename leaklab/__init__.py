"""Measure what a trained model gives away about its training data."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leaklab.pipeline.api import audit

__all__ = ["audit"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """`audit` brings in torch, which the command's help should not wait for."""
    if name != "audit":
        raise AttributeError(f"module 'leaklab' has no attribute '{name}'")
    from leaklab.pipeline.api import audit

    return audit
