"""From a resolved config to a `Job` of checked objects."""

from collections.abc import Mapping
from typing import Any, get_args

from leaklab.attacks.base import Attack
from leaklab.conf.schema import Options
from leaklab.data.dataset import Dataset
from leaklab.defenses.defense import Defense
from leaklab.errors import SettingError, suggest
from leaklab.models.external.base import ExternalSource
from leaklab.models.recipe import Recipe
from leaklab.pipeline.audits.base import Audit, audit_type_for, audit_types
from leaklab.pipeline.config.builder import Builder
from leaklab.pipeline.job import Job
from leaklab.settings import Settings, described

_COMMON_GROUPS = ("dataset", "target", "adversary", "defense")


def build_job(
    values: Mapping[str, Any],
    options: Options,
    overrides: Mapping[str, str],
    in_memory: Mapping[str, Any] | None = None,
    **description: Any,
) -> Job:
    """
    The job that the config describes. All that is wrong with it is reported in one message.

    Args:
        values: The config. An attack or a defense in it may already be an object.
        in_memory: Groups that hold a user's data or model, to be built in place of the config's.
        description: The job's `names`, `command` and `started`.
    """
    nodes = {**values, **(in_memory or {})}
    builder = Builder(options, nodes["target"])
    dataset = builder.build(Dataset, nodes["dataset"], "dataset")
    target: Any = builder.build(Settings, nodes["target"], "target")
    attacks = builder.build_each(Attack, nodes.get("adversary", {}), "adversary")
    defenses = builder.build_each(Defense, nodes["defense"], "defense")
    if target and not isinstance(target, Recipe | ExternalSource):
        raise SettingError("target._target_ must be a subclass of Recipe or of ExternalSource.")
    if None in attacks.values() or (builder.problems and not attacks):
        builder.finish()
    kind = audit_type_for(attacks)
    _refuse_other_groups(kind, values, next(iter(attacks)))
    groups = {
        name: _build_group(builder, kind, name, values[name], next(iter(attacks)))
        for name in kind.model_fields
        if name in values
    }
    builder.finish()
    audit = builder.build(kind, groups, "")
    builder.finish()
    return Job(
        dataset=dataset,
        target=target,
        attacks=attacks,
        defenses=defenses,
        audit=audit,
        options=options,
        skips_unfit=overrides.get("adversary", "default") == "default",
        overrides=overrides,
        config=described(values),
        **description,
    )


def _settings_type(kind: type[Audit], group: str) -> tuple[type[Settings], bool]:
    """The class of one of an audit's groups, and whether the group may be left empty."""
    annotation: Any = kind.model_fields[group].annotation
    return (get_args(annotation)[0], True) if get_args(annotation) else (annotation, False)


def _build_group(builder: Builder, kind: type[Audit], group: str, node: Any, attack: str) -> Any:
    settings_type, is_optional = _settings_type(kind, group)
    if node == {} and is_optional:
        return None
    field, given = kind.model_fields[group], _without_nulls(node)
    required = [name for name, inner in settings_type.model_fields.items() if inner.is_required()]
    if field.description and required and isinstance(given, dict) and required[0] not in given:
        builder.problems.append(f"adversary={attack} needs {field.description}")
        return None
    return builder.build(settings_type, given, group)


def _refuse_other_groups(kind: type[Audit], values: Mapping[str, Any], attack: str) -> None:
    """A setting of another kind of audit, or of none, would otherwise be ignored."""
    used = [*Options.model_fields, *_COMMON_GROUPS, *kind.model_fields]
    for group in [name for name in values if name not in used]:
        owner = next((other for other in audit_types() if group in other.model_fields), None)
        if owner is None:
            raise SettingError(f"There is no setting '{group}'. {suggest(group, used)}")
        given = _without_nulls(values[group])
        defaults = _settings_type(owner, group)[0].model_fields
        changed = [
            f"{group}.{name}"
            for name, value in (given if isinstance(given, dict) else {}).items()
            if name not in defaults or value != described(defaults[name].default)
        ]
        if changed:
            raise SettingError(
                f"{changed[0]} has no use in a {kind.name} audit, and adversary={attack} infers "
                f"{kind.name}. Unset it, or choose an adversary that infers {owner.name}."
            )


def _without_nulls(node: Any) -> Any:
    """The YAML files show each setting that has no default as null."""
    if not isinstance(node, dict):
        return node
    values = {name: _without_nulls(value) for name, value in node.items()}
    return {name: value for name, value in values.items() if value is not None and value != {}}
