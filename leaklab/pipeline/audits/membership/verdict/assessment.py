"""The figures and self-checks behind a verdict, as `result.json` holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

from leaklab.pipeline.audits.membership.verdict.checks import Check
from leaklab.pipeline.audits.membership.verdict.file_evidence import HeldData
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.reporting.wording import percent
from leaklab.pipeline.stats.estimate import Estimate
from leaklab.pipeline.stats.flatten import IF_SET, NOT_STORED


@dataclass(frozen=True)
class MembersFound:
    """One attack's TPR at the policy's FPR."""

    tpr: Estimate | None


@dataclass(frozen=True)
class GroupRisk:
    """
    What the headline attack finds in one class or group, against that group's own non-members.

    Attributes:
        shadows_tpr: The same, pooled over the shadows.
        pooled_groups: For the pool of small groups, how many it holds. `pooled` names those of
            them that have enough rows to be named.
    """

    group: str
    members: int
    non_members: int
    shadows_tpr: float | None
    tpr: Estimate | None
    pooled_groups: Annotated[int | None, IF_SET] = None
    pooled: Annotated[Sequence[str] | None, IF_SET] = None


@dataclass(frozen=True)
class OtherRelease:
    """What the other choice of `policy.release` would give. `verdict` is None if not known."""

    release: str
    verdict: str | None
    summary: str


@dataclass(frozen=True)
class Assessment:
    """
    What the attacks' scores mean for the model's owner.

    Attributes:
        reasons: Why the verdict is not a pass.
        basis: `model` if it rests on the hold-out, or `recipe` if on retrained models, which
            `basis_in_words` explains.
        release: Whether the `file` was judged, or only the `answers`.
        unit: What the rates count: each `record`, or each `person`.
        stored: The attributes of the file that hold members' data.
        unexamined: What the file holds beside, and no attack reads.
        strongest: The headline attack, whose `tpr` and `precision` these are.
        withheld: Why the target's figures are None, if they are.
        bounds: By attack, the TPR with the bounds that the verdict uses.
        risk: By grouping, its groups, the most exposed first.
        shadows: By attack, the TPR pooled over the shadows.
    """

    policy: Annotated[Policy, NOT_STORED]
    reasons: Sequence[str]
    basis: str
    basis_in_words: str
    release: str
    other_release: OtherRelease
    unit: str
    stored: Sequence[HeldData]
    unexamined: Sequence[str]
    strongest: str
    withheld: str | None
    tpr: Estimate | None
    precision: Estimate | None
    epsilon_lower_bound: float | None
    delta: float
    bounds: Mapping[str, MembersFound]
    risk: Mapping[str, Sequence[GroupRisk]]
    max_group_tpr: float
    shadows: Mapping[str, MembersFound]
    checks: Mapping[str, Check]

    def withholding_figures(self, why: str) -> Self:
        """The same, with None for every figure that was measured on the target."""
        return replace(
            self,
            withheld=why,
            tpr=None,
            precision=None,
            epsilon_lower_bound=None,
            bounds=dict.fromkeys(self.bounds, MembersFound(None)),
            risk={
                title: [replace(row, tpr=None) for row in rows] for title, rows in self.risk.items()
            },
        )

    def achievement(self) -> str:
        """What the headline attack achieves, in plain words. A better attack may find more."""
        fpr, tpr = percent(self.policy.fpr), self.tpr
        if self.withheld:
            return self.withheld
        if tpr is None:
            return f"There are too few non-members to measure a false-alarm rate as low as {fpr}."
        if tpr.high is None:
            span = (
                f"{percent(tpr.low)} or more with 95% confidence, and this audit can set no "
                "upper limit"
            )
        else:
            span = f"with a 95% interval of {percent(tpr.low)} to {percent(tpr.high)}"
        whom = "people in the training data" if self.unit == "person" else "training records"
        who = "On retrained models, an attacker" if self.basis == "recipe" else "An attacker"
        return (
            f"{who} can pick out at least {percent(tpr.value)} of the {whom} while wrongly "
            f"accusing {fpr} of the others. That is what {self.strongest} found, {span}."
        )

    def scope(self) -> list[str]:
        """What was judged, against which attacker and on what basis, and what was not."""
        candidates = "a list of candidates that includes every member, with their records"
        if self.release == "file":
            judged = f"The model's file was judged. The attacker holds it, and {candidates}."
        else:
            judged = (
                "Only the model's answers were judged. The attacker can query it, knows how it "
                f"was trained, and holds {candidates}."
            )
        lines = [f"{judged} {self.other_release.summary}"]
        if self.unexamined:
            lines.append(f"Not examined in the file: {'; '.join(self.unexamined)}.")
        return [*lines, self.basis_in_words]
