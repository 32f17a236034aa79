"""Writing files so that a reader sees all of the content or none of it."""

import json
import os
import uuid
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from leaklab.errors import SettingError, StorageError, suggest


def write_atomically(path: Path, content: bytes | str, *, private: bool = False) -> None:
    """Replace `path` in one step. A private file is readable by its owner only."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    mode = 0o600 if private else 0o666
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. Make room there or choose another folder."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def read_json(path: Path) -> Any:
    """The file's content, or None if it is missing or is not JSON."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        return None


def shown(path: Path) -> Path:
    """The path for a message: relative to the working folder, if it lies within."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def require_file(path: Path) -> None:
    """Raise unless the file exists, and suggest any with a name like it."""
    if not path.is_file():
        nearby = get_close_matches(path.name, [file.name for file in path.parent.glob("*.*")])
        hint = suggest(path.name, nearby) if nearby else "Check the path."
        raise SettingError(f"There is no file {path}. {hint}")
