"""Libraries that are imported only when a feature needs them."""

from importlib import import_module
from typing import Any

from leaklab.errors import SettingError


def require(module: str, feature: str, extra: str) -> Any:
    """Import an optional library, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SettingError(
            f"{feature} needs {module} ({error}). In leaklab's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
