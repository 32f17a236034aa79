"""Digests of the code that shapes a model, and importing the code that a user names."""

import inspect
import os
import sys
import sysconfig
import uuid
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from leaklab.errors import InputError
from leaklab.hashing import digest

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def source_digest(thing: Any) -> str:
    """
    Of the file that defines a class or function, and of the user's own files that it imports.

    With no file, as in a notebook, it is a value that never recurs.
    """
    return _source_digest(thing)


@cache
def _source_digest(thing: Any) -> str:
    try:
        modules = [sys.modules[thing.__module__]]
        for module in modules:
            if is_users(module):
                used = (
                    v if isinstance(v, ModuleType) else _home(v) for v in [*vars(module).values()]
                )
                modules += [
                    m for m in dict.fromkeys(used) if m and is_users(m) and m not in modules
                ]
        return digest([inspect.getsource(module) for module in modules])
    except (OSError, TypeError, KeyError, AttributeError):
        return uuid.uuid4().hex


def is_users(module: ModuleType) -> bool:
    file = vars(module).get("__file__") or ""
    if module.__name__ == "__main__":
        return True
    own = module.__name__.partition(".")[0] == "leaklab"
    return os.path.isabs(file) and file.endswith(".py") and not (own or file.startswith(_INSTALLED))


def _home(value: Any) -> ModuleType | None:
    owner = value if inspect.isclass(value) or inspect.isroutine(value) else type(value)
    return sys.modules.get(getattr(owner, "__module__", None) or "")


@cache
def package_digest(part: str = "") -> str:
    files = sorted((Path(__file__).parent / part).rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files])


def allow_imports_from(folder: str | Path) -> None:
    """Last on the path, so that nothing there can stand in for an installed library."""
    if (path := os.path.abspath(folder)) not in sys.path:
        sys.path.append(path)


def import_named(name: str, key: str) -> Any:
    """From `module.Name` or `path/file.py:Name`. The working folder is searched too."""
    place, _, attribute = name.rpartition(":" if ":" in name else ".")
    allow_imports_from(".")
    if place.endswith(".py"):
        allow_imports_from(Path(place).expanduser().parent)
        place = Path(place).stem
    try:
        return getattr(import_module(place), attribute)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"Cannot import {key}={name}: {error}. Write module.Name for a module in the working "
            "folder or on PYTHONPATH, or path/file.py:Name."
        ) from error
