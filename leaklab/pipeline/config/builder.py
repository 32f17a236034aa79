"""From a composed config to checked objects. Every problem is reported in one message."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, cast, get_args

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from pydantic import ValidationError

from leaklab.addresses import change_texts, public_address, unhide
from leaklab.conf.schema import Options
from leaklab.errors import SettingError, suggest
from leaklab.pipeline.config.arguments import explain
from leaklab.settings import Choice, Settings
from leaklab.sources import import_named

S = TypeVar("S", bound=Settings)


def resolve(config: DictConfig) -> dict[str, Any]:
    """The config as plain values. Raises if a required one is missing."""
    if missing := sorted(OmegaConf.missing_keys(config)):
        example = " ".join(f"{key}=…" for key in missing)
        raise SettingError(f"A required setting is missing. Add {example} to the command.")
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


def read_options(values: Mapping[str, Any]) -> Options:
    """The settings that belong to no group, checked."""
    builder = Builder()
    node = {key: value for key, value in values.items() if key in Options.model_fields}
    options = builder.build(Options, node, "")
    builder.finish()
    return options


class Builder:
    """
    Builds settings from config nodes, and collects what is wrong with them.

    What `build` returns may be used only once `finish` has passed.
    """

    def __init__(self, options: Options | None = None, target: Any = None) -> None:
        """`target` is the config that a shadow with no name of its own starts from."""
        self.shared = options.model_dump(include={"device", "precision"}) if options else {}
        self.target = target or {}
        self.problems: list[str] = []

    def build(self, kind: type[S], node: Any, key: str) -> S:
        """Validate `node` as `kind`, or as the subclass that its `_target_` names."""
        if isinstance(node, kind):
            return node
        earlier = len(self.problems)
        try:
            if not isinstance(node, Mapping):
                raise SettingError(
                    f"{key} holds settings, so it cannot be {change_texts(node, public_address)!r}."
                )
            fields = change_texts(dict(node), unhide)
            if "_target_" in fields:
                kind = _named_class(fields.pop("_target_"), kind, key)
            for name, field in kind.model_fields.items():
                if name in self.shared:
                    fields.setdefault(name, self.shared[name])
                for choice in field.metadata:
                    if isinstance(choice, Choice) and fields.get(name) is not None:
                        fields[name] = self._chosen(choice, fields[name], f"{key}.{name}")
            if len(self.problems) == earlier:
                return kind.model_validate(fields)
        except SettingError as error:
            self.problems.append(str(error))
        except ValidationError as error:
            self.problems += [_describe(problem, kind, key) for problem in error.errors()]
        return cast(S, None)

    def build_each(self, kind: type[S], nodes: Mapping[str, Any], key: str) -> dict[str, S]:
        """Build each named node of a group that takes several, such as `adversary`."""
        built = {}
        for name, node in nodes.items():
            if isinstance(node, kind) or (isinstance(node, Mapping) and "_target_" in node):
                built[name] = self.build(kind, node, f"{key}.{name}")
            elif isinstance(node, Settings):
                self.problems.append(f"{type(node).__name__} is no {kind.__name__}, so no {key}.")
            else:
                self.problems.append(f"{key}.{name} is not a chosen {key}. Add {key}={name}.")
        return built

    def _chosen(self, choice: Choice, node: Any, key: str) -> Any:
        """Build from an option's name, or from `{name: option, setting: value, …}`."""
        if isinstance(node, list):
            return [self._chosen(choice, item, key) for item in node]
        given = node if isinstance(node, Mapping) else {"name": node}
        changes = {name: value for name, value in given.items() if value is not None}
        if "name" in changes:
            start = _group_option(choice.group, str(changes.pop("name")), key)
        else:
            start = self.target if choice.group == "target" else {}
            if not start and not changes:
                return None
        fields = {name: value for name, value in (start | changes).items() if value != "???"}
        return self.build(choice.kind, fields, key)

    def finish(self) -> None:
        """Raise one error with all the problems so far, if there are any."""
        if self.problems:
            raise SettingError("\n".join(self.problems))


@contextmanager
def _hydra() -> Iterator[None]:
    """In a job, its own search path. Otherwise the packaged configs, whatever else runs Hydra."""
    shared = GlobalHydra.instance()
    if HydraConfig.initialized() and shared.hydra and "leaklab" in HydraConfig.get().help.app_name:
        yield
        return
    other, shared.hydra = shared.hydra, None
    try:
        with hydra.initialize_config_module("leaklab.conf", version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = other


def compose(overrides: list[str]) -> DictConfig:
    """The config that the command would have with these arguments."""
    try:
        with _hydra():
            return hydra.compose("config", overrides)
    except HydraException as error:
        raise SettingError(explain(error, overrides)) from error


def _group_option(group: str, name: str, key: str) -> Any:
    with _hydra():
        options = GlobalHydra.instance().config_loader().get_group_options(group)
        if name not in options:
            raise SettingError(f"{key}={name} is not a {group}. {suggest(name, options)}")
        return OmegaConf.to_container(hydra.compose(f"{group}/{name}")[group])


def _named_class(name: str, kind: type[S], key: str) -> type[S]:
    found = import_named(str(name), f"{key}._target_")
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise SettingError(f"{key}._target_={name} must be a subclass of {kind.__name__}.")
    return found


def _describe(problem: Mapping[str, Any], kind: type[Settings], key: str) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    name = ".".join(filter(None, [key, *path]))
    if problem["type"] == "extra_forbidden":
        for part in path[:-1]:
            inner = kind.model_fields[part].annotation
            kind = cast(type[Settings], next(iter(get_args(inner)), inner))
        return f"There is no setting '{name}'. {suggest(path[-1], kind.model_fields)}"
    if problem["type"] == "missing":
        return f"A required setting is missing. Add {name}=… to the command."
    rule = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not path:
        return f"{key}: {rule}"
    return f"{name}={change_texts(problem['input'], public_address)} is not allowed: {rule}."
