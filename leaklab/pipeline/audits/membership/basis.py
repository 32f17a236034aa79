"""What a verdict rests on: the model against its hold-out, or models retrained by its recipe."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from leaklab.attacks.membership.calibration import DEFAULT_COUNT, block_size
from leaklab.errors import SettingError
from leaklab.models.external.users_code import GIVE_A_FUNCTION
from leaklab.models.recipe import COSTLY_COUNT, UnknownRecipe
from leaklab.pipeline.audits.membership.audit_target import AuditTarget
from leaklab.pipeline.audits.membership.verdict import checks, controls
from leaklab.pipeline.audits.membership.verdict.policy import Policy

_LARGEST_BLOCK = 10
"""A retrained model leaves out at least one person in so many."""
_BLOCKS = 4
"""With so many, each retrained model is compared with three others that lack a given person."""
_ENOUGH_SCORES, _MOST_SHADOWS = 4000, 60
"""A small study gets more shadows, until they give so many scores of non-members."""
_LEAST_PEOPLE = 2 * _LARGEST_BLOCK


@dataclass(frozen=True)
class Basis:
    """
    The basis of the verdict, and the shadows that it takes.

    Attributes:
        reason: Why it is not the model, as a sentence.
        has_hold_out: If not, the candidates are the training rows alone.
        shadow_size: How many people a shadow trains on, if not as many as the target did.
        shadow_count: How many shadows there are by default.
    """

    kind: Literal["model", "recipe"] = "model"
    reason: str = ""
    has_hold_out: bool = True
    shadow_size: int | None = None
    shadow_count: int = DEFAULT_COUNT


def choose_basis(
    policy: Policy | None, target: AuditTarget, usable: np.ndarray, is_random_split: bool
) -> Basis:
    """The basis that the policy asks for or, by default, the one that the records allow."""
    basis = _basis_for(policy, target, usable, is_random_split)
    if not target.recipe.is_costly:
        return basis
    # The members that are left out train every shadow, which brings those near to the real size.
    split = target.split
    people = (
        len(split.people) if basis.has_hold_out else int(split.people.having(split.is_member).sum())
    )
    size = basis.shadow_size if split.people_on_both_sides else people // 2
    return replace(basis, shadow_size=size, shadow_count=COSTLY_COUNT)


def _basis_for(
    policy: Policy | None, target: AuditTarget, usable: np.ndarray, is_random_split: bool
) -> Basis:
    split, wanted = target.split, policy.basis if policy else None
    people, is_member = split.people, split.people.having(split.is_member)
    members = int(is_member.sum())
    if flaw := _flaw_of_the_hold_out(policy, target, usable, is_random_split):
        _refuse_without_a_recipe(flaw, target, wanted, members)
        return _with_shadows(Basis("recipe", flaw, has_hold_out=False), members, members)
    if wanted == "recipe":
        asked = "policy.basis asks for retrained models."
        _refuse_without_a_recipe(asked, target, wanted, members)
        return _with_shadows(Basis("recipe", asked), members, len(people))
    scored = is_member[people.having(usable)]
    if (
        wanted
        or not (policy and target.own_recipe)
        or policy.can_judge(scored.sum(), (~scored).sum())
    ):
        return Basis()
    reason = (
        f"{members:,} members and {len(people) - members:,} held-out {people.plural} are too few "
        "to judge the model by."
    )
    # In a sweep over the pipeline's own targets, all sizes of data keep the same shadows.
    basis = Basis("recipe", reason)
    return basis if target.request else _with_shadows(basis, members, len(people))


def _flaw_of_the_hold_out(
    policy: Policy | None, target: AuditTarget, usable: np.ndarray, is_random_split: bool
) -> str | None:
    """Why the rows that were held out cannot serve at all."""
    split = target.split
    if split.is_member.all():
        return "No rows are marked as held out, so every row counts as a member."
    if count := split.people_on_both_sides:
        return (
            f"{count:,} of the {len(split.people):,} people have rows both among the members and "
            "among the held-out rows, so those rows are set aside."
        )
    if policy and policy.basis == "recipe" and not is_random_split:
        blind = controls.blind_attack(split.candidates, split.is_member, usable, policy.fpr)
        if not checks.same_population(blind, policy).passed:
            return "The held-out rows differ from the members, so they are set aside."
    return None


def _refuse_without_a_recipe(
    reason: str, target: AuditTarget, wanted: str | None, members: int
) -> None:
    hold_out = (
        "say which rows it was trained on, and hold out others at random, by person if people "
        "have several: give them as dataset.test_path, or name a column of 1 and 0, as "
        "dataset.member=<column>."
    )
    if wanted == "model":
        raise SettingError(f"{reason} Unset policy.basis, or {hold_out}")
    if isinstance(target.recipe, UnknownRecipe):
        raise SettingError(f"{reason} {target.recipe.reason} Or else {hold_out}")
    if not target.own_recipe:
        raise SettingError(
            f"{reason} The verdict must then rest on models that are trained as yours was, and "
            f"leaklab cannot see how that was. Either {hold_out} Or {GIVE_A_FUNCTION}"
        )
    if members < _LEAST_PEOPLE:
        raise SettingError(
            f"{reason} Models cannot be retrained on only {members} "
            f"{target.split.people.plural}. An audit needs at least {_LEAST_PEOPLE}."
        )


def _with_shadows(basis: Basis, members: int, people: int) -> Basis:
    """Shadows as near to the real size as leaves them non-members, and enough of them."""
    size = min(members, people - math.ceil(people / _LARGEST_BLOCK))
    block = block_size(people, size)
    blocks = max(_BLOCKS, math.ceil(_ENOUGH_SCORES / people))
    count = max(DEFAULT_COUNT, block * min(blocks, _MOST_SHADOWS // block))
    return replace(basis, shadow_size=size, shadow_count=count)
