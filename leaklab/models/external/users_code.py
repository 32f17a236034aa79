"""Calling a user's own training code."""

import inspect
import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from leaklab.errors import SettingError
from leaklab.hashing import derive_seed, seeded_globals
from leaklab.models.torch_recipe import seeded
from leaklab.sources import source_digest, unknown_digest

IN_A_COMMAND = "In a command, name it with target.train_function=my_module.fit."
GIVE_A_FUNCTION = f"""give the code that trained it as train_function, like this:
    def fit(inputs, labels):
        model = ...  # built as yours was, with any preprocessing
        return model.fit(inputs, labels)
{IN_A_COMMAND}"""
"""Ends every message about a recipe that leaklab cannot recover."""

_FILLED = ("sample_weight", "seed")
_LIBRARIES_WITH_THREADS = ("tensorflow", "jax", "polars")


def required_parameters(function: Callable[..., Any]) -> list[str]:
    """The names of the arguments that the function needs, but for those that are filled by name."""
    if not callable(function):
        raise SettingError(f"target.train_function is no function. Instead, {GIVE_A_FUNCTION}")
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and name not in _FILLED
    ]


def check_takes_weights(function: Callable[..., Any], weights: np.ndarray | None) -> None:
    """Raise if there are weights, and the function would ignore them."""
    if weights is not None and "sample_weight" not in inspect.signature(function).parameters:
        raise SettingError(
            "dataset.weight is set, but the training function has no sample_weight parameter. "
            "Add one, or unset dataset.weight and read the column from the inputs."
        )


def call_to_train(function: Callable[..., Any], *arguments: Any, weights: Any, seed: int) -> Any:
    """Call it with these arguments, and with a `sample_weight` and a `seed` if it takes them."""
    parameters = inspect.signature(function).parameters
    by_name = {"sample_weight": weights, "seed": derive_seed(seed, "function") % 2**31}
    return function(*arguments, **{name: by_name[name] for name in _FILLED if name in parameters})


def code_digest(function: Any, is_from_file: bool) -> str:
    """For the cache key. What a function in memory does can change with no trace in any file."""
    name = getattr(getattr(function, "func", function), "__qualname__", "")
    return f"{source_digest(function) if is_from_file else unknown_digest()} {name}"


@contextmanager
def quietly() -> Iterator[None]:
    """Silence a user's code. Each shadow would repeat its output, which may quote cells."""
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        yield


@contextmanager
def quiet_and_seeded(seed: int, device_type: str = "cpu") -> Iterator[None]:
    """Silence a user's code, and seed the global generators of Python, NumPy and torch for it."""
    with quietly(), seeded(seed, device_type), seeded_globals(seed):
        yield


def has_threads_that_forks_lose() -> bool:
    """Whether a library is loaded that would wait for ever in a forked worker."""
    return any(name in sys.modules for name in _LIBRARIES_WITH_THREADS)
