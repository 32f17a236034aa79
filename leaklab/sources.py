"""Digests of the code that shapes a model, and importing the code that a user names."""

import ast
import inspect
import os
import site
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from leaklab.errors import SettingError
from leaklab.hashing import digest

UNKNOWN = "unknown-source-"
"""Starts the digest of code that cannot be read. Such a digest never recurs."""

_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
)


def unknown_digest() -> str:
    """A digest for code that cannot be read. It never recurs."""
    return UNKNOWN + uuid.uuid4().hex


def source_digest(thing: Any) -> str:
    """
    A digest of the code behind a class or function.

    For a user's code it covers their modules that it imports, however indirectly: their files,
    and also their functions and constants as loaded, which an edit or an assignment may have set
    apart from the files. Installed libraries count by their versions.
    """
    if isinstance(thing, partial):
        return digest(source_digest(thing.func), repr(thing.args), repr(thing.keywords))
    module = _home(thing)
    try:
        if module and is_users(module):
            return digest(_described_with_imports(module))
        if module:
            return _file_digest(module.__name__)
    except (OSError, TypeError, SyntaxError):
        pass
    return unknown_digest()


def is_users(module: ModuleType) -> bool:
    """Whether the module is neither installed nor leaklab's."""
    return module.__name__ == "__main__" or _is_users_file(module.__name__, _file_of(module))


def libraries_of(thing: Any) -> list[str]:
    """The top-level packages that define an object's class and its bases, its own first."""
    return list(dict.fromkeys(kind.__module__.partition(".")[0] for kind in type(thing).__mro__))


def comes_from(thing: Any, library: str) -> bool:
    """Whether an object's class is, or derives from, one of a library's. Nothing is imported."""
    return library in libraries_of(thing)


def library_version(module_name: str) -> str:
    """The name and version of the library that a loaded module belongs to."""
    name = module_name.partition(".")[0]
    return f"{name} {getattr(sys.modules.get(name), '__version__', None)}"


@cache
def package_digest(part: str = "") -> str:
    """A digest of leaklab's own code, or of one of its folders."""
    files = sorted((Path(__file__).parent / part).rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files])


@cache
def _file_digest(module_name: str) -> str:
    file = _file_of(sys.modules[module_name])
    return digest(Path(file).read_text("utf-8") if file.endswith(".py") else module_name)


def _file_of(module: ModuleType) -> str:
    return vars(module).get("__file__") or ""


def _is_users_file(module_name: str, file: str) -> bool:
    is_leaklabs = module_name.partition(".")[0] == "leaklab"
    return file.endswith(".py") and not (is_leaklabs or file.startswith(_INSTALLED))


def _home(value: Any) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return value
    owner = value if inspect.isclass(value) or inspect.isroutine(value) else type(value)
    return sys.modules.get(getattr(owner, "__module__", None) or "")


def _described_with_imports(start: ModuleType) -> dict[str, Any]:
    sources: dict[str, str] = {}
    libraries: set[str] = set()
    waiting = [(start.__name__, _file_of(start))]
    while waiting:
        name, file = waiting.pop()
        if name in sources:
            continue
        sources[name] = Path(file).read_bytes().decode(errors="replace")
        package = name if file.endswith("__init__.py") else name.rpartition(".")[0]
        used = {*_imported_names(sources[name], package), package}
        if module := sys.modules.get(name):
            used |= {home.__name__ for home in map(_home, list(vars(module).values())) if home}
        for other in filter(None, used):
            if _is_users_file(other, other_file := _locate(other)):
                waiting.append((other, other_file))
            elif module and other.partition(".")[0] in vars(module):
                libraries.add(library_version(other))
    read = {word for source in sources.values() for word in _names_read_in_functions(source)}
    loaded = {name: _as_loaded(sys.modules[name], read) for name in sources if name in sys.modules}
    return {"sources": sources, "loaded": loaded, "libraries": sorted(libraries)}


_parsed = lru_cache(maxsize=256)(ast.parse)


def _imported_names(source: str, package: str) -> Iterator[str]:
    """Of every import, those inside functions too. `from a import b` may import `a.b`."""
    for node in ast.walk(_parsed(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                yield origin
                yield from (f"{origin}.{alias.name}" for alias in node.names)


def _locate(name: str) -> str:
    """The file of a module, loaded or not, without running any code. Empty if there is none."""
    if module := sys.modules.get(name):
        return _file_of(module)
    folders, file = sys.path, ""
    for part in name.split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            return ""
        folders, file = list(spec.submodule_search_locations or ()), spec.origin or ""
    return file


def _names_read_in_functions(source: str) -> Iterator[str]:
    for function in ast.walk(_parsed(source)):
        if isinstance(function, ast.FunctionDef | ast.Lambda):
            for node in ast.walk(function):
                if isinstance(node, ast.Name | ast.Attribute):
                    yield node.id if isinstance(node, ast.Name) else node.attr


def _as_loaded(module: ModuleType, read: set[str]) -> dict[str, Any]:
    """The code of the module's functions and methods, and the plain values that some code reads."""
    described: dict[str, Any] = {}
    owners = {"": module} | {
        name: value
        for name, value in vars(module).items()
        if inspect.isclass(value) and value.__module__ == module.__name__
    }
    for prefix, owner in owners.items():
        for name, value in vars(owner).items():
            if inspect.isfunction(value) and value.__module__ == module.__name__:
                described[f"{prefix}.{name}"] = _instructions(value.__code__)
            elif name in read and not name.startswith("__") and _is_plain(value):
                described[f"{prefix}.{name}"] = repr(value)
    return described


def _instructions(code: CodeType) -> list[Any]:
    constants = [
        _instructions(constant) if isinstance(constant, CodeType) else repr(constant)
        for constant in code.co_consts
        if isinstance(constant, CodeType) or _is_plain(constant)
    ]
    return [code.co_code.hex(), code.co_names, constants]


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | None)


def allow_imports_from(folder: str | Path) -> None:
    """Put the folder last on Python's path, where it cannot hide an installed library."""
    if (path := os.path.abspath(folder)) not in sys.path:
        sys.path.append(path)


def import_named(name: str, key: str) -> Any:
    """Import `module.Name` or `path/file.py:Name`. The working folder is searched too."""
    place, _, attribute = name.rpartition(":" if ":" in name else ".")
    allow_imports_from(".")
    if place.endswith(".py"):
        allow_imports_from(Path(place).expanduser().parent)
        place = Path(place).stem
    try:
        return getattr(import_module(place), attribute)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise SettingError(
            f"Cannot import {key}={name}: {error}. Write module.Name for a module in the working "
            "folder or on PYTHONPATH, or path/file.py:Name."
        ) from error
