"""Smoothing Hydra's command line: paths that need quotes, and errors that need a cure."""

import argparse
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf

import leaklab.conf
from leaklab.addresses import has_secret, hide
from leaklab.errors import SettingError, suggest

_PACKAGED = Path(leaklab.conf.__file__).parent
_INTERPOLATION = re.compile(r"\$\{[\w.:,]+\}")
_TEXT_KEY = re.compile(
    r"\+*[\w.]*(path|_dir|\.uri|\.label|\.member|\.id|\.person|\.experiment|\.url|\.version|\.revision|\.text|\.prompt|\.completion|target\.base|\.module|_function|target\.name|\.where|\.sub)"
)


def normalise_argv(arguments: Sequence[str]) -> list[str]:
    """The arguments in Hydra's grammar: paths quoted, secrets hidden and sweeps declared."""
    if any(re.match(r"\+*target\.(token|password|api_key|headers)\b", word) for word in arguments):
        raise SettingError("A secret must not be a setting. Put the token in $LEAKLAB_TOKEN.")
    words, sweeps = [], False
    for argument in _quote_paths([with_hidden_addresses(word) for word in arguments]):
        with suppress(HydraException):
            if re.match(r"[+~]*[\w./@]+=.*[,(]", argument):
                (override,) = OverridesParser.create().parse_overrides([argument])
                sweeps |= override.is_sweep_override()
                if override.is_sweep_override() and override.key_or_group == "output_dir":
                    raise SettingError(f"output_dir is one folder. {_quoting_of(argument)}")
                if override.is_choice_sweep() and (_PACKAGED / override.key_or_group).is_dir():
                    # Hydra first checks the other settings against the group's default option.
                    first = next(override.sweep_string_iterator())
                    words.append(f"{override.get_key_element()}={first}")
        words.append(argument)
    # Hydra sees that an experiment is a sweep only while no argument lists several values.
    experiment = any(word.startswith("experiment=") for word in words)
    if sweeps and experiment and not {"-m", "--multirun"} & {*words}:
        return ["--multirun", *words]
    return words


def with_hidden_addresses(argument: str) -> str:
    """The argument, with a placeholder for each address that holds a password or a token."""
    key, _, value = argument.partition("=")
    if "://" not in value or _INTERPOLATION.search(value):
        return argument
    texts = [value.strip("'\"")]
    with suppress(HydraException):
        (override,) = OverridesParser.create().parse_overrides([argument])
        if override.is_choice_sweep():
            choices = [str(choice).strip("'\"") for choice in override.sweep_string_iterator()]
            # A comma may be part of a password.
            texts = choices if all("://" in choice for choice in choices) else texts
    if not any(map(has_secret, texts)):
        return argument
    return f"{key}={','.join(_quoted(hide(text)) for text in texts)}"


def config_dirs(arguments: Sequence[str]) -> list[Path]:
    """The folder that `--config-dir` names, if it is given."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--config-dir", "-cd")
    with suppress(argparse.ArgumentError):
        without_cfg = [word for word in arguments if word != "-c"]
        if folder := parser.parse_known_args(without_cfg)[0].config_dir:
            return [Path(folder)]
    return []


def refuse_clashes(folders: Iterable[Path]) -> None:
    """Raise if a user's YAML file is named like a packaged one, as Hydra would ignore it."""
    packaged = [file.relative_to(_PACKAGED) for file in _PACKAGED.rglob("*.yaml")]
    for folder in folders:
        if clash := next((name for name in packaged if (folder / name).is_file()), None):
            raise SettingError(
                f"{folder / clash} has the name of a packaged config, and would be ignored. "
                f"Rename it, for example to my_{clash.name}."
            )


def _quote_paths(arguments: Sequence[str]) -> list[str]:
    """Quote paths and column names that Hydra's grammar would reject or read as something else."""
    quoted = []
    for argument in arguments:
        key, _, value = argument.partition("=")
        if _TEXT_KEY.fullmatch(key) and value and not _reads_as_text(argument, value):
            argument = f"{key}={_quoted(os.path.expanduser(value))}"
        quoted.append(argument)
    return quoted


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _quoting_of(argument: str) -> str:
    key, _, value = argument.partition("=")
    return f"""If the comma is part of the name, quote it twice: "{key}={_quoted(value)}"."""


def _reads_as_text(argument: str, value: str) -> bool:
    try:
        override = OverridesParser.create().parse_overrides([argument])[0]
    except HydraException:
        return False
    if override.is_sweep_override():
        return not os.path.exists(value)
    return isinstance(override.value(), str | dict | None)


def override_value(arguments: Sequence[str], key: str) -> str | None:
    """The text that the arguments last give to this key, or None."""
    given = [argument for argument in arguments if argument.startswith(f"{key}=")]
    with suppress(HydraException):
        for override in OverridesParser.create().parse_overrides(given[-1:]):
            if isinstance(value := override.value(), str):
                return value
    return None


def settings_given(overrides: Sequence[str]) -> dict[str, str]:
    """A job's overrides by key, without those that only say where things are kept."""
    pairs = (override.lstrip("+").partition("=") for override in overrides)
    place = re.compile(r"tracking\..*|hydra[./].*|(output|data|cache)_dir")
    return {key: value for key, _, value in pairs if not place.fullmatch(key)}


def explain(error: Exception, arguments: Sequence[str]) -> str:
    """One message for a command line from which no job could start."""
    text = str(error)
    if isinstance(error, OSError) and not isinstance(error, MissingConfigException):
        return f"{text}. Check that output_dir and cache_dir are folders that you can write to."
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read the argument {error.override!r}. Write key=value, and quote a value "
            """with special characters twice: "key='a (b)'"."""
        )
    if isinstance(error, MissingConfigException):
        group, _, option = str(error.missing_cfg_file).partition("/")
        folder = _PACKAGED / group
        packaged = [
            f.relative_to(folder).with_suffix("").as_posix() for f in folder.rglob("*.yaml")
        ]
        options = sorted({*packaged, *(error.options or [] if "/" not in option else [])})
        return f"There is no {group}={option}. {suggest(option, options)}"
    if unknown := re.search(r"Could not override '([^']+)'", text):
        return no_such_setting(unknown[1], arguments)
    if ambiguous := re.match(r"Ambiguous value for argument '(.*)'", text):
        given = next((word for word in arguments if word == ambiguous[1]), ambiguous[1])
        return (
            f"{given} lists several values. {_quoting_of(given)} Add -m to sweep over them, or "
            "write a list as 'key=[a,b]'."
        )
    return text.split("\n\n")[0].strip()


def no_such_setting(key: str, arguments: Sequence[str]) -> str:
    """The message for a key that the config, as the arguments choose its groups, does not have."""
    keys = [name for name in _known_keys(arguments) if name != key]
    return f"There is no setting '{key}' in this configuration. {_cure(key, keys)}"


def _cure(key: str, keys: list[str]) -> str:
    group, *rest = key.split(".")
    if group in ("adversary", "defense") and rest[1:] and f"{group}.{rest[0]}" not in keys:
        return f"Its owner is not chosen: add {group}={rest[0]}."
    keys = [name for name in keys if not name.endswith("_target_")]
    siblings = [name for name in keys if name.rpartition(".")[0] == key.rpartition(".")[0]]
    return suggest(key, siblings or keys)


def _known_keys(arguments: Sequence[str]) -> list[str]:
    """The keys of the config that the group choices among `arguments` compose."""
    chosen: list[str] = []
    with hydra.initialize_config_module("leaklab.conf", version_base="1.3"):
        config = hydra.compose("config")
        for argument in arguments:
            if re.match(r"\w+=", argument):
                for attempt in (argument, argument.split(",")[0]):
                    with suppress(HydraException):
                        config = hydra.compose("config", [*chosen, attempt])
                        chosen.append(attempt)
                        break
    return list(_keys(OmegaConf.to_container(config)))


def _keys(node: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(node, Mapping):
        for name, child in node.items():
            yield f"{prefix}{name}"
            yield from _keys(child, f"{prefix}{name}.")
