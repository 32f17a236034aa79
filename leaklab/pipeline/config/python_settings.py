"""The settings of `leaklab.audit` as a config, and its errors in the words of Python."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from leaklab.errors import LeaklabError, SettingError
from leaklab.models.external.users_code import IN_A_COMMAND
from leaklab.pipeline.config.arguments import no_such_setting, settings_given
from leaklab.pipeline.config.builder import compose, resolve
from leaklab.settings import Settings, listed

_ARGUMENTS = {
    "dataset.path": "data",
    "dataset.label": "label",
    "dataset.member": "member",
    "dataset.test_path": "test",
    "target.path": "model",
    "dataset.id": "id",
    "dataset.person": "person",
    "dataset.weight": "weight",
    "target.train_function": "train_function",
}
"""The command's settings that are arguments in Python. The last four work as settings too."""
_ONLY_ARGUMENTS = list(_ARGUMENTS)[:5]
_FOR_FILES = (
    *("target.trusted", "target.module", "target.arguments"),
    *("dataset.sheet", "dataset.test_sheet", "dataset.transform"),
)
_LISTS = ("adversary", "defense")
_SETTING = re.compile(
    r"(?<![\w./'])(?P<quote>'?)"
    r"(?P<key>(?:dataset|target|adversary|defense|shadows|split|shift|policy|report|tracking)"
    r"(?:\.\w+)*|gate|seed)=(?P<value>\[[^\]]*\]|[\w.…<>/-]*[\w…>])(?P=quote)"
)


def config_from(
    settings: Mapping[str, Any], adversary: Any, output_dir: str | Path | None
) -> tuple[dict[str, Any], dict[str, str]]:
    """The resolved config, in which attacks and defenses may be objects, and the user's changes."""
    given = dict(settings)
    for name, value in {"adversary": adversary, "output_dir": output_dir}.items():
        if value is not None and given.setdefault(name, value) is not value:
            raise SettingError(f"Give {name} once: as an argument, or in settings.")
    _refuse_unused(given)
    chosen = {group: _listed_choices(given.pop(group)) for group in _LISTS if group in given}
    words = ["dataset=file", "target=file"]
    for group, choices in chosen.items():
        words.append(f"{group}=[{','.join(one for one in choices if isinstance(one, str))}]")
    policy = [f"policy={given.pop('policy')}"] if isinstance(given.get("policy"), str) else []
    config = compose(words + policy)
    for key, value in {"dataset.path": None, "target.path": None, **given}.items():
        try:
            OmegaConf.update(config, key, str(value) if isinstance(value, Path) else value)
        except OmegaConfBaseException as error:
            raise SettingError(no_such_setting(key, words + policy)) from error
    values = resolve(config)
    overrides = settings_given([*policy, *(f"{key}={value}" for key, value in given.items())])
    for group, choices in chosen.items():
        values[group] = _with_objects(values.get(group, {}), choices)
        names = ",".join(values[group])
        overrides[group] = choices[0] if choices == ["default"] else f"[{names}]"
    return values, overrides


@contextmanager
def worded_for_python() -> Iterator[None]:
    """Reword leaklab's errors, which speak of a command line, for a caller of `leaklab.audit`."""
    try:
        yield
    except LeaklabError as error:
        message = str(error).replace(" to the command", "").replace(f"\n{IN_A_COMMAND}", "")
        message = _SETTING.sub(_as_python, message)
        for key, argument in _ARGUMENTS.items():
            message = re.sub(rf"(?<![\w.]){re.escape(key)}\b", f"the {argument} argument", message)
        error.args = (message,)
        raise


def _as_python(setting: re.Match[str]) -> str:
    """`shadows.count=8` becomes `settings={"shadows.count": 8}`."""
    key, text = setting["key"], setting["value"]
    value = {"true": "True", "false": "False", "null": "None"}.get(text, text)
    if value == text and not re.fullmatch(r"-?[\d.e]+|…|\[.*", text):
        value = f'"{text}"'
    if key in _ARGUMENTS or key == "adversary":
        return f"{_ARGUMENTS.get(key, key)}={value}"
    return f'settings={{"{key}": {value}}}'


def _listed_choices(given: Any) -> list[Any]:
    """One choice or several. Text may also be a list as the command takes it, `[a,b]`."""
    choices = re.findall(r"[^\[\], ]+", given) if isinstance(given, str) else list(listed(given))
    for choice in choices:
        if isinstance(choice, type) and issubclass(choice, Settings):
            raise SettingError(f"Give an object, as in {choice.__name__}(), and not its class.")
        if not isinstance(choice, str | Settings):
            raise SettingError(
                f"{type(choice).__name__} is neither a name nor one of leaklab's kinds of object."
            )
    return choices


def _with_objects(named: Mapping[str, Any], choices: list[Any]) -> dict[str, Any]:
    """Each object is named after its class, as `my_attack`, with a number if that is taken."""
    nodes = dict(named)
    for choice in (one for one in choices if not isinstance(one, str)):
        name = stem = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", "_", type(choice).__name__).lower()
        number = 1
        while name in nodes:
            number += 1
            name = f"{stem}_{number}"
        nodes[name] = choice
    return nodes


def _refuse_unused(settings: Mapping[str, Any]) -> None:
    """Settings of the command's that have no meaning for a model and data in memory."""
    groups = {group: node for group, node in settings.items() if isinstance(node, Mapping)}
    for key in [*settings, *(f"{group}.{name}" for group in groups for name in groups[group])]:
        if key in _ONLY_ARGUMENTS:
            raise SettingError(f"Give {_ARGUMENTS[key]} as an argument, and not in settings.")
        if key in _FOR_FILES:
            raise SettingError(f"'{key}' is for a file, and these are in memory. Unset it.")
        needs_files = key.startswith(("tracking.", "keep_features")) and key != "tracking.enabled"
        if needs_files and settings.get("output_dir") is None:
            raise SettingError(f"'{key}' has no use without output_dir. Give one, or unset it.")
