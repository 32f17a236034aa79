"""A folder of images, with a folder for each class."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from tqdm import tqdm

from leaklab.data.user.table import Table
from leaklab.errors import SettingError, data_error, wrap_user_errors
from leaklab.memory import require_memory

CLASS_COLUMN = "class"
_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm")
_COPIES = 5
"""As read, joined, encoded, shuffled for the audit, and as one model's training rows."""
_LARGEST_16_BIT = 2**16 - 1


def image_files(folder: Path) -> list[Path]:
    """The images below the folder's own folders, in order. Hidden ones are left out."""
    return [
        file
        for class_folder in sorted(folder.glob("[!.]*/"))
        for file in sorted(class_folder.rglob("*"))
        if file.suffix.lower() in _ENDINGS
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]


def read_images(folder: Path, files: list[Path], transform: Callable[[Any], Any] | None) -> Table:
    """
    The images as one array, beside their classes. Their paths are the index.

    Without a `transform`, they are as torchvision's `ToTensor` gives them: channels first, and
    from 0 to 1. They have one channel if all are grey, and otherwise three.
    """
    is_grey = all(_is_grey(file) for file in files)
    first = _pixels(files[0], is_grey, transform)
    cure = "Make the images smaller with dataset.transform, or give a torch Dataset in Python."
    require_memory(_COPIES * first.nbytes * len(files), f"Reading {folder}", cure)
    images = np.empty((len(files), *first.shape), first.dtype)
    for place, file in enumerate(tqdm(files, "Reading", delay=2, unit="image")):
        if (pixels := _pixels(file, is_grey, transform)).shape != first.shape:
            raise data_error(
                f"{file} is shaped {pixels.shape}, and {files[0]} is {first.shape}.",
                "The images must be of one size. Name a function that resizes one as your model "
                "expects, with dataset.transform=my_module.prepare.",
            )
        images[place] = pixels
    classes = [file.relative_to(folder).parts[0] for file in files]
    names = [f"{folder.name}/{file.relative_to(folder).as_posix()}" for file in files]
    table = pd.DataFrame({CLASS_COLUMN: classes}, names)
    return Table(folder, table, images, label=CLASS_COLUMN)


def _is_grey(file: Path) -> bool:
    with _open(file) as image:
        return image.mode != "P" and Image.getmodebase(image.mode) == "L"


def _open(file: Path) -> Image.Image:
    try:
        return Image.open(file)
    except (OSError, Image.DecompressionBombError) as error:
        raise _unreadable(file) from error


def _pixels(file: Path, is_grey: bool, transform: Callable[[Any], Any] | None) -> np.ndarray:
    with _open(file) as stored:
        is_deep = stored.mode.startswith("I")
        try:
            image = stored.copy() if is_deep else stored.convert("L" if is_grey else "RGB")
        except OSError as error:
            raise _unreadable(file) from error
    if transform is None:
        pixels = np.atleast_3d(np.asarray(image, np.float32)).transpose(2, 0, 1)
        pixels = pixels / np.float32(_LARGEST_16_BIT if is_deep else 255)
        return np.broadcast_to(pixels, (1 if is_grey else 3, *pixels.shape[1:]))
    with wrap_user_errors("dataset.transform fails", "It is called with one PIL image."):
        pixels = np.asarray(transform(image))
    if pixels.dtype.kind not in "buif" or not 1 <= pixels.ndim <= 3:
        raise SettingError("dataset.transform must return an array or a tensor of 1 to 3 axes.")
    return pixels


def _unreadable(file: Path) -> Exception:
    return data_error(f"Cannot read {file}.", "An image is damaged or too large. Replace it.")
