"""What is released, and so is judged: the model's file, or only its answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from leaklab.attacks.membership.files.attack import FileAttack
from leaklab.attacks.membership.files.leaf_statistics.attack import LeafStatistics, has_trees
from leaklab.attacks.membership.files.stored_data.attack import StoredData
from leaklab.defenses.output import OutputDefense
from leaklab.errors import SettingError
from leaklab.pipeline.audits.base import AuditSetup
from leaklab.pipeline.audits.membership.audit_target import AuditTarget
from leaklab.pipeline.audits.membership.verdict.policy import Policy


@dataclass(frozen=True)
class Release:
    """
    What the attacker is given.

    Attributes:
        file_attacks: Those that a pass of the file needs. Where only the answers are judged,
            they show what the file of a user's model would give.
    """

    kind: Literal["file", "answers"]
    file_attacks: Mapping[str, FileAttack] = field(default_factory=dict)


def choose_release(policy: Policy | None, target: AuditTarget, setup: AuditSetup) -> Release:
    """What the policy says or, by default, the file if the user gave one or attacks one."""
    wanted, open_file = policy.release if policy else None, target.target.open_file
    is_defended = any(isinstance(defense, OutputDefense) for defense in setup.defenses)
    if wanted == "file" and open_file is None:
        raise SettingError(
            "policy.release=file needs the model itself, and this target gives only its answers. "
            "Audit the model's file or object, or unset policy.release."
        )
    if wanted == "file" and is_defended:
        raise SettingError(
            "A defense of the output does not protect the model's file. Unset defense, or "
            "policy.release."
        )
    is_users = target.request is None
    is_attacked = any(isinstance(attack, FileAttack) for attack in setup.attacks.values())
    by_default = open_file and not is_defended and (is_users or is_attacked)
    kind = wanted or ("file" if by_default else "answers")
    if not (open_file and policy and (is_users or kind == "file")):
        return Release(kind)
    attacks: dict[str, FileAttack] = {"stored_data": StoredData()}
    # The pipeline's own target is not trained yet, so there is nothing to look into.
    if not is_users or has_trees(open_file(target.split.candidates)):
        attacks["leaf_statistics"] = LeafStatistics()
    return Release(kind, attacks)
